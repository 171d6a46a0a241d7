/* 3x3 convolution with 2.25 or 4 times fewer multiplies.
 *
 * A block of image tiles is transformed. Then, for one panel of outputs at a time, each position takes
 * one small matrix product, and the results are transformed back before they leave the cache.
 */
#include "kernels/conv/winograd_f32.h"

#include <string.h>

#include "runtime/ops/conv/conv.h"

enum { MAX_POINTS = 6, TERMS_AHEAD = 128, LINE_FLOATS = CACHE_LINE / sizeof(float) };

struct job {
  const struct conv_plan *plan;
  const struct images *images;
  const struct winograd_kernels *kernels;
  size_t across, down;
};

/* A thread's scratch space, in floats. Odd strides spread the positions over the sets of L1. */
struct workspace {
  size_t block, positions, row_stride, input_stride, product_stride;
  size_t inputs, products, zeros, end;
};

static const struct winograd_kernels *kernels_of(const struct conv_plan *plan) {
  return plan->base.context.isa->winograd[plan->base.choice.variant->algorithm == ALGORITHM_WINOGRAD4];
}

static struct workspace workspace_of(const struct conv_plan *plan) {
  const struct blocking *b = &plan->blocking;
  const size_t points = kernels_of(plan)->side + 2;
  struct workspace workspace = {
      .block = b->block_tiles * b->mr, .positions = points * points, .row_stride = copy_stride(b->depth)};
  workspace.input_stride = copy_stride(workspace.block * workspace.row_stride);
  workspace.product_stride = copy_stride(workspace.block * round_up(b->nr, LINE_FLOATS));
  workspace.inputs = round_up(workspace.block * sizeof(float *) / sizeof(float), LINE_FLOATS);
  workspace.products = workspace.inputs + workspace.positions * workspace.input_stride;
  workspace.zeros = workspace.products + workspace.positions * workspace.product_stride;
  workspace.end = workspace.zeros + workspace.row_stride;
  return workspace;
}

struct place {
  int64_t image, y, x;
};

static struct place place_of(const struct job *job, size_t tile) {
  const size_t side = job->kernels->side, row = tile / job->across;
  return (struct place){row / job->down, row % job->down * side, tile % job->across * side};
}

static void advance(const struct job *job, struct place *place) {
  const struct geometry *g = &job->images->geometry;
  if ((place->x += job->kernels->side) < g->x.out) return;
  place->x = 0;
  if ((place->y += job->kernels->side) >= g->y.out) place->y = 0, place->image++;
}

static void transform_inputs(const struct job *job, const struct workspace *workspace, struct range tiles, float *scratch) {
  const struct geometry *g = &job->images->geometry;
  const int64_t points = job->kernels->side + 2;
  struct place place = place_of(job, tiles.begin);
  for (size_t tile = 0; tile < tiles.end - tiles.begin; tile++, advance(job, &place)) {
    const float *pixels[MAX_POINTS * MAX_POINTS], **pixel = pixels;
    const int64_t top = place.y - g->y.before, left = place.x - g->x.before;
    for (int64_t y = top; y < top + points; y++) {
      const int64_t line = (place.image * g->y.in + y) * g->x.in, width = y >= 0 && y < g->y.in ? g->x.in : 0;
      for (int64_t x = left; x < left + points; x++)
        *pixel++ = x >= 0 && x < width ? job->images->input + (line + x) * g->in_channels : scratch + workspace->zeros;
    }
    job->kernels->input(scratch + workspace->inputs + tile * workspace->row_stride, workspace->input_stride, pixels, g->in_channels);
  }
}

/* Sums are taken in short pieces. The rounding errors of like terms add up along a sum instead of
 * cancelling, and the output's transform magnifies them: forty times over in F(4, 3). */
static void multiply(const struct job *job, const struct workspace *workspace, size_t count, size_t panel, float *scratch) {
  const struct blocking *b = &job->plan->blocking;
  const struct microkernels *kernels = panel + 1 == b->panels ? b->last_kernels : b->kernels;
  const size_t row_tiles = divide_up(count, b->mr), height = divide_up(count, row_tiles);
  const size_t piece = even_block(b->depth, job->kernels->side == 4 ? 24 : 128);
  const float **rows = (const float **)scratch;
  struct microkernel_args args = {
      .taps = 1,
      .b = job->plan->weights + panel * b->nr * workspace->positions * b->depth,
      .b_stride = kernels->columns,
      .bias = no_bias,
      .c_stride = round_up(b->nr, LINE_FLOATS),
      .last_lanes = kernels->lanes,
      .ahead_step = divide_up(kernels->columns * sizeof(float), row_tiles),
  };
  for (size_t position = 0; position < workspace->positions; position++)
    for (size_t term = 0; term == 0 || term < b->depth; term += piece, args.b += args.depth * args.b_stride) {
      point_at_rows(rows, count, scratch + workspace->inputs + position * workspace->input_stride + term, workspace->row_stride);
      args.depth = min_size(piece, b->depth - term);
      args.ahead = (const char *)(args.b + TERMS_AHEAD * args.b_stride);
      for (size_t row = 0; row < count; row += height, args.ahead += args.ahead_step * args.depth) {
        args.a = rows + row;
        args.c = scratch + workspace->products + position * workspace->product_stride + row * args.c_stride;
        args.addend = term ? args.c : NULL;
        kernels->with_rows[min_size(height, count - row)](&args);
      }
    }
}

static void transform_outputs(const struct job *job, const struct workspace *workspace, struct range tiles, size_t panel,
                              const float *scratch) {
  const struct geometry *g = &job->images->geometry;
  const struct epilogue *epilogue = &job->plan->epilogue;
  const size_t nr = job->plan->blocking.nr, channel = panel * nr, channels = min_size(nr, g->out_channels - channel);
  struct winograd_output out = {
      .bias = epilogue->bias + channel,
      .line_stride = g->x.out * g->out_stride,
      .pixel_stride = g->out_stride,
      .low = epilogue->low,
      .high = epilogue->high,
  };
  struct place place = place_of(job, tiles.begin);
  for (size_t tile = 0; tile < tiles.end - tiles.begin; tile++, advance(job, &place)) {
    const size_t offset = (place.image * g->y.out + place.y) * out.line_stride + place.x * out.pixel_stride + channel;
    out.corner = job->images->output + offset;
    out.residual = job->images->residual ? job->images->residual + offset : NULL;
    out.rows = min_size(job->kernels->side, g->y.out - place.y);
    out.columns = min_size(job->kernels->side, g->x.out - place.x);
    job->kernels->output(&out, scratch + workspace->products + tile * round_up(nr, LINE_FLOATS), workspace->product_stride,
                         channels);
    for (size_t row = 0; has_unfused_steps(epilogue) && row < out.rows; row++)
      epilogue_finish(epilogue, out.corner + row * out.line_stride, out.columns, channels, out.pixel_stride, NULL);
  }
}

static void run_part(const void *context, size_t member, struct range all, struct range panels, char *space) {
  (void)member;
  float *scratch = (float *)space;
  const struct job *job = context;
  const struct workspace workspace = workspace_of(job->plan);
  const size_t step = even_block(all.end - all.begin, workspace.block);
  memset(scratch + workspace.zeros, 0, workspace.row_stride * sizeof(float));
  for (size_t first = all.begin; first < all.end; first += step) {
    const struct range tiles = {first, min_size(first + step, all.end)};
    transform_inputs(job, &workspace, tiles, scratch);
    for (size_t panel = panels.begin; panel < panels.end; panel++) {
      multiply(job, &workspace, tiles.end - tiles.begin, panel, scratch);
      transform_outputs(job, &workspace, tiles, panel, scratch);
    }
  }
}

static void run(const struct conv_plan *plan, const struct images *images, const struct team *team) {
  const struct geometry *g = &images->geometry;
  const struct winograd_kernels *kernels = kernels_of(plan);
  const struct job job = {plan, images, kernels, divide_up(g->x.out, kernels->side),
                          divide_up(g->y.out, kernels->side)};
  const struct blocking *b = &plan->blocking;
  const size_t tiles = g->batch * job.down * job.across;
  /* Sharing out tiles repeats the reading of the weights, and sharing out panels the input's transform. */
  const struct grid grid = {1, tiles, b->mr, b->panels, b->split, tiles > 2 * workspace_of(plan).block};
  parallel_grid(&grid, team, plan_tasks(&plan->base), run_part, &job);
}

static void pack(const struct isa *isa, const at_layer *layer, struct packing packing, void *packed) {
  const struct winograd_kernels *kernels = isa->winograd[packing.form == FORM_WINOGRAD4];
  const size_t outputs = layer->options.out_channels, channels = layer->options.in_channels;
  const size_t positions = (kernels->side + 2) * (kernels->side + 2);
  for (size_t first = 0; first < outputs; first += packing.width) {
    const size_t width = panel_width(packing, outputs - first);
    float *panel = (float *)packed + first * positions * channels;
    isa->reorder->pack_filters(panel, width, layer->weight + first * channels * 9, min_size(width, outputs - first),
                                channels, 9);
    kernels->filters(panel, channels * width);
  }
}

static at_status prepare(struct conv_plan *plan) {
  const struct geometry *g = &plan->geometry;
  const size_t side = kernels_of(plan)->side, tiles = g->batch * divide_up(g->y.out, side) * divide_up(g->x.out, side);
  struct variant variant = *plan->base.choice.variant;
  variant.kc = variant.nc = 1; /* neither is used: multiply() cuts the sums itself, and panels go one by one */
  variant.mc = (int)min_size(variant.mc, max_size(1, divide_up(tiles, variant.mr)));
  blocking_init(&plan->blocking, plan->base.context.isa, &variant, tiles, g->out_channels, 1, g->in_channels, 0);
  const struct workspace workspace = workspace_of(plan);
  plan->base.scratch_bytes = workspace.end * sizeof(float);
  struct packing packing = panel_packing(&plan->blocking);
  packing.form = side == 4 ? FORM_WINOGRAD4 : FORM_WINOGRAD2;
  return layer_packed(&plan->base, packing,
                      panel_floats(packing, g->out_channels, workspace.positions * g->in_channels), pack, &plan->weights);
}

const struct conv_algorithm conv_winograd = {prepare, run};
