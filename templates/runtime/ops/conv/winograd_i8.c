/* Quantized 3x3 convolution with 2.25 times fewer multiplies, and the same bytes as any other way.
 *
 * With the filters' transform doubled on both sides, every value of F(2, 3) is an integer that fits
 * int16, which is what the dot step on pairs takes anyway. The sums come out four times too large.
 */
#include "kernels/conv/winograd_i8.h"

#include <string.h>

#include "runtime/ops/conv/conv.h"

/* A thread's scratch space. It holds whole lines of tiles, so that their pixels lie together. */
struct workspace {
  size_t across, lines, input_stride, sum_stride;
  size_t sums, padding, stage, end;
};

struct job {
  const struct blocking_i8 *blocking;
  const struct images *images;
  struct workspace workspace;
  struct output_i8 output;
};

static size_t tiles_down(const struct geometry *g) { return divide_up(g->y.out, 2); }

static struct workspace workspace_of(const struct conv_plan *plan) {
  const struct blocking_i8 *b = &plan->blocking_i8;
  struct workspace r = {.across = divide_up(plan->geometry.x.out, 2)};
  r.lines = divide_up(b->block_rows, r.across);
  r.input_stride = odd_lines(r.lines * r.across * b->a_stride);
  r.sum_stride = odd_lines(r.lines * r.across * b->nr * sizeof(int32_t));
  r.sums = POSITIONS * r.input_stride;
  r.padding = r.sums + POSITIONS * r.sum_stride;
  r.stage = r.padding + round_up(b->k * b->input_bytes, CACHE_LINE);
  r.end = r.stage + stage_bytes(4 * r.lines * r.across, b->isa->lanes);
  return r;
}

static void transform_inputs(const struct job *job, struct range lines, char *scratch) {
  const struct geometry *g = &job->images->geometry;
  const struct blocking_i8 *b = job->blocking;
  const uint8_t *padding = (uint8_t *)scratch + job->workspace.padding;
  const enum integer_form form = b->input_bytes == 2 ? AS_INT16 : b->a.dtype == AT_INT8 ? AS_INT8 : AS_UINT8;
  char *to = scratch;
  for (size_t line = lines.begin; line < lines.end; line++) {
    const int64_t image = line / tiles_down(g), top = line % tiles_down(g) * 2 - g->y.before;
    for (int64_t left = -g->x.before; left + g->x.before < g->x.out; left += 2, to += b->a_stride) {
      const uint8_t *pixels[POSITIONS], **pixel = pixels;
      for (int64_t y = top; y < top + POINTS; y++) {
        const int64_t first = (image * g->y.in + y) * g->x.in, width = y >= 0 && y < g->y.in ? g->x.in : 0;
        for (int64_t x = left; x < left + POINTS; x++)
          *pixel++ = x >= 0 && x < width ? job->images->input_bytes + (first + x) * g->in_channels : padding;
      }
      b->isa->winograd_i8->input(to, job->workspace.input_stride, pixels, b->k, form, b->a.zero_point);
    }
  }
}

static size_t position_bytes(const struct blocking_i8 *b, size_t columns) {
  return columns * (1 + b->kgroups) * KGROUP_BYTES;
}

static void multiply(const struct job *job, size_t tiles, size_t panel, char *scratch) {
  const struct blocking_i8 *b = job->blocking;
  const struct microkernels_i8 *kernels = kernels_of_panel(b, panel);
  struct microkernel_i8_args args = {.epilogue.stride = b->nr * sizeof(int32_t)};
  args.panel = (const uint8_t *)b->packed + panel * POSITIONS * position_bytes(b, b->nr);
  for (size_t position = 0; position < POSITIONS; position++, args.panel += position_bytes(b, kernels->columns)) {
    args.a = scratch + position * job->workspace.input_stride;
    args.epilogue.to = scratch + job->workspace.sums + position * job->workspace.sum_stride;
    args.ahead = args.panel + position_bytes(b, kernels->columns);
    multiply_panel(b, kernels, &args, tiles);
  }
}

/* The output line at which a line of tiles starts, counted through the batch. */
static size_t line_under(const struct geometry *g, size_t line) {
  return line / tiles_down(g) * g->y.out + line % tiles_down(g) * 2;
}

static void transform_outputs(const struct job *job, struct range lines, size_t panel, char *scratch) {
  const struct geometry *g = &job->images->geometry;
  const struct blocking_i8 *b = job->blocking;
  const size_t top = line_under(g, lines.begin), tile_stride = b->nr * sizeof(int32_t);
  struct patch patch = {.row = top * g->x.out,
                        .rows = (line_under(g, lines.end) - top) * g->x.out,
                        .width = b->isa->lanes,
                        .stage = scratch + job->workspace.stage};
  for (size_t column = 0; column < b->nr && panel * b->nr + column < b->columns; column += b->isa->lanes) {
    patch.column = panel * b->nr + column;
    patch.columns = min_size(b->isa->lanes, b->columns - patch.column);
    struct tile_epilogue epilogue;
    begin_patch(&epilogue, &job->output, &patch);
    const char *sums = scratch + job->workspace.sums + column * sizeof(int32_t);
    for (size_t line = lines.begin, y = top; line < lines.end; line++, sums += job->workspace.across * tile_stride) {
      const size_t next = line_under(g, line + 1);
      b->isa->winograd_i8->output(&epilogue, (y - top) * g->x.out, next - y, g->x.out, sums, tile_stride,
                                     job->workspace.sum_stride);
      y = next;
    }
    end_patch(&job->output, &patch);
  }
}

static void run_part(const void *context, size_t member, struct range all, struct range panels, char *scratch) {
  (void)member;
  const struct job *job = context;
  memset(scratch + job->workspace.padding, job->blocking->a.zero_point, job->images->geometry.in_channels);
  const size_t step = even_block(all.end - all.begin, job->workspace.lines);
  for (size_t first = all.begin; first < all.end; first += step) {
    const struct range lines = {first, min_size(first + step, all.end)};
    transform_inputs(job, lines, scratch);
    for (size_t panel = panels.begin; panel < panels.end; panel++) {
      multiply(job, (lines.end - lines.begin) * job->workspace.across, panel, scratch);
      transform_outputs(job, lines, panel, scratch);
    }
  }
}

static void run(const struct conv_plan *plan, const struct images *images, const struct team *team) {
  const struct geometry *g = &images->geometry;
  const struct blocking_i8 *b = &plan->blocking_i8;
  struct job job = {b, images, workspace_of(plan), b->output};
  output_i8_point(&job.output, images->output_bytes, images->residual_bytes, g->out_stride);
  const size_t lines = g->batch * tiles_down(g);
  const struct grid grid = {1, lines, 1, b->panels, b->split, lines > 2 * job.workspace.lines};
  parallel_grid(&grid, team, plan_tasks(&plan->base), run_part, &job);
}

/* Three taps, `step` apart, become four points in the same places and one more. */
static void transform_taps(int16_t *taps, size_t step) {
  const int first = taps[0], middle = taps[step], last = taps[2 * step];
  const int points[POINTS] = {2 * first, first + middle + last, first - middle + last, 2 * last};
  for (size_t i = 0; i < POINTS; i++) taps[i * step] = (int16_t)points[i];
}

static size_t packed_bytes(const struct blocking_i8 *b) {
  return POSITIONS * position_bytes(b, (b->panels - 1) * b->nr + b->last_kernels->columns);
}

static inline int16_t weight_at(const at_layer *layer, size_t output, size_t channel, size_t tap) {
  const struct layer_options *o = &layer->options;
  const void *row = layer->weight_bytes + output * layer_row_bytes(o);
  if (!o->precision) return ((const int8_t *)row)[channel * 9 + tap];
  if (o->precision == AT_PRECISION_INT16) return ((const int16_t *)row)[tap * o->in_channels + channel];
  const int32_t *zero_points = layer_zero_points(layer);
  return (int16_t)(((const int8_t *)row)[tap * o->in_channels + channel] - (zero_points ? zero_points[output] : 0));
}

/* [panel][position], each a panel of wide pairs that starts from zero. */
static size_t pack(const at_layer *layer, const void *blocking, void *packed) {
  const struct blocking_i8 *b = blocking;
  memset(packed, 0, packed_bytes(b));
  for (size_t panel = 0; panel < b->panels; panel++) {
    const size_t width = kernels_of_panel(b, panel)->columns, stride = position_bytes(b, width) / sizeof(int16_t);
    int16_t *kgroups = (int16_t *)((char *)packed + panel * POSITIONS * position_bytes(b, b->nr)) + 2 * width;
    for (size_t channel = 0; channel < b->k; channel++)
      for (size_t column = 0; column < min_size(width, b->columns - panel * b->nr); column++) {
        const size_t output = panel * b->nr + column;
        int16_t points[POSITIONS], *to = kgroups + (channel / 2 * width + column) * 2 + channel % 2;
#pragma GCC unroll 9
        for (size_t tap = 0; tap < 9; tap++) points[tap / 3 * POINTS + tap % 3] = weight_at(layer, output, channel, tap);
#pragma GCC unroll 3
        for (size_t y = 0; y < 3; y++) transform_taps(points + y * POINTS, 1);
#pragma GCC unroll 4
        for (size_t x = 0; x < POINTS; x++) transform_taps(points + x, POINTS);
#pragma GCC unroll 16
        for (size_t position = 0; position < POSITIONS; position++) to[position * stride] = points[position];
      }
  }
  return packed_bytes(b);
}

static at_status prepare(struct conv_plan *plan) {
  const struct geometry *g = &plan->geometry;
  struct blocking_i8 *b = &plan->blocking_i8;
  const size_t tiles = g->batch * tiles_down(g) * divide_up(g->x.out, 2);
  blocking_i8_of_layer(b, &plan->base, &plan->epilogue, tiles, g->in_channels);
  plan->base.scratch_bytes = workspace_of(plan).end;
  const struct packing packing = {FORM_INTEGER_WINOGRAD, (uint32_t)b->nr, (uint32_t)b->isa->lanes, 0};
  const void *packed;
  TRY(layer_pack(&plan->base, &(struct pack_request){packing, packed_bytes(b), pack, b, NULL}, &packed));
  b->packed = packed;
  return AT_OK;
}

const struct conv_algorithm conv_winograd_i8 = {prepare, run};
