/* Quantized depthwise convolution. Each width of channels goes down a band of rows that stays in L2. */
#include "kernels/conv/depthwise_i8.h"

#include <string.h>

#include "runtime/ops/conv/conv.h"

/* A thread's scratch space. */
struct workspace {
  struct spreading spreading;
  size_t band_rows, band_lines, copy_bytes;
  size_t kgroups, copies, ring, stage, end;
};

struct job {
  const struct conv_plan *plan;
  const struct images *images;
  struct workspace workspace;
  struct output_i8 output;
};

static const struct integer_depthwise_kernel *kernel_of(const struct conv_plan *plan) {
  return plan->base.choice.variant->kernel;
}

static struct spreading spreading_of(const struct geometry *g, const struct integer_depthwise_kernel *kernel) {
  const size_t across = divide_up(g->x.kernel, kernel->taps), apart = kernel->taps * g->x.dilation, pixels = g->x.out;
  struct spreading s = {.across = across, .step = pixels, .runs = across, .run_kgroups = pixels};
  if (apart % g->x.stride == 0 && apart / g->x.stride < pixels) {
    s.step = apart / g->x.stride;
    s.runs = 1;
    s.run_kgroups += (across - 1) * s.step;
  }
  /* The last tile of a line may overhang it. */
  s.line_bytes = round_up((s.runs * s.run_kgroups + kernel->pixels) * kernel->channels * KGROUP_BYTES, CACHE_LINE);
  s.ring_lines = min_size(axis_span(&g->y), g->y.in);
  return s;
}

static struct workspace workspace_of(const struct conv_plan *plan) {
  const struct geometry *g = &plan->geometry;
  const struct integer_depthwise_kernel *kernel = kernel_of(plan);
  struct workspace r = {.spreading = spreading_of(g, kernel)};
  r.band_rows = min_size(plan->base.choice.variant->mc, g->y.out);
  r.band_lines = min_size((r.band_rows - 1) * g->y.stride + axis_span(&g->y), g->y.in);
  r.copy_bytes = round_up(g->x.in * g->out_channels + kernel->channels, CACHE_LINE);
  r.kgroups = r.band_lines * sizeof(void *);
  r.copies = round_up(r.kgroups + g->y.kernel * r.spreading.across * sizeof(void *), CACHE_LINE);
  r.ring = r.copies + r.band_lines * r.copy_bytes;
  r.stage = r.ring + r.spreading.ring_lines * r.spreading.line_bytes;
  r.end = r.stage + stage_bytes(r.band_rows * g->x.out, kernel->channels);
  return r;
}

/* A line is copied to repeat each channel for a multiplier, or if a last width would read beyond the array. */
static void find_lines(const struct job *job, size_t image, struct range lines, char *scratch) {
  const struct geometry *g = &job->images->geometry;
  const size_t bytes = g->x.in * g->in_channels, times = g->out_channels / g->in_channels;
  const size_t width = kernel_of(job->plan)->channels, overhang = round_up(g->out_channels, width) - g->out_channels;
  const uint8_t **found = (const uint8_t **)scratch;
  uint8_t *copy = (uint8_t *)scratch + job->workspace.copies;
  for (size_t y = lines.begin; y < lines.end; y++) {
    const size_t offset = (image * g->y.in + y) * bytes;
    const uint8_t *line = job->images->input_bytes + offset;
    const bool in_place = times == 1 && offset + bytes + overhang <= input_elements(g);
    *found++ = in_place ? line : copy;
    if (in_place) continue;
    if (times == 1) memcpy(copy, line, bytes);
    for (size_t time = 0; times > 1 && time < times; time++)
      for (size_t i = 0; i < bytes; i++) copy[i * times + time] = line[i];
    copy += job->workspace.copy_bytes;
  }
}

static void convolve_band(const struct job *job, struct range rows, struct range widths, char *scratch) {
  const struct geometry *g = &job->images->geometry;
  const struct integer_depthwise_kernel *kernel = kernel_of(job->plan);
  const at_quant *input = &job->plan->base.layer->options.input;
  struct integer_depthwise_args args = {
      .lines = (const uint8_t **)scratch,
      .first_row = rows.begin % g->y.out,
      .rows = rows.end - rows.begin,
      .y = g->y,
      .x = g->x,
      .pixel_stride = g->out_channels,
      .is_signed = input->dtype == AT_INT8,
      .zero_point = (uint8_t)input->zero_point,
      .spreading = job->workspace.spreading,
      .ring = scratch + job->workspace.ring,
      .kgroups = (const char **)(scratch + job->workspace.kgroups),
  };
  const int64_t lines = geometry_band(g, args.first_row, args.rows, &args.first_line).y.in;
  find_lines(job, rows.begin / g->y.out, (struct range){args.first_line, args.first_line + lines}, scratch);
  struct patch patch = {rows.begin * g->x.out, args.rows * g->x.out, .width = kernel->channels, .stage = scratch + job->workspace.stage};
  for (size_t width = widths.begin; width < widths.end; width++) {
    args.channel = patch.column = width * kernel->channels;
    patch.columns = min_size(kernel->channels, g->out_channels - patch.column);
    args.weights = job->plan->weight_kgroups + args.channel * g->y.kernel * args.spreading.across * KGROUP_BYTES;
    begin_patch(&args.epilogue, &job->output, &patch);
    kernel->rows(&args);
    end_patch(&job->output, &patch);
  }
}

static void run_part(const void *context, size_t member, struct range rows, struct range widths, char *scratch) {
  (void)member;
  const struct job *job = context;
  const size_t height = job->images->geometry.y.out;
  for (size_t row = rows.begin, count; row < rows.end; row += count) {
    count = even_block(min_size(rows.end - row, height - row % height), job->workspace.band_rows);
    convolve_band(job, (struct range){row, row + count}, widths, scratch);
  }
}

static void run(const struct conv_plan *plan, const struct images *images, const struct team *team) {
  const struct geometry *g = &images->geometry;
  struct job job = {plan, images, workspace_of(plan), plan->blocking_i8.output};
  output_i8_point(&job.output, images->output_bytes, images->residual_bytes, g->out_stride);
  const size_t widths = divide_up(g->out_channels, kernel_of(plan)->channels);
  const struct grid grid = {1, g->batch * g->y.out, 1, widths, plan->base.choice.variant->split, true};
  parallel_grid(&grid, team, plan_tasks(&plan->base), run_part, &job);
}

static size_t packed_bytes(const struct layer_options *o, const struct integer_depthwise_kernel *kernel) {
  return round_up(o->out_channels, kernel->channels) * o->kernel[0] * divide_up(o->kernel[1], kernel->taps) * KGROUP_BYTES;
}

static size_t pack(const at_layer *layer, const void *context, void *packed) {
  const struct layer_options *o = &layer->options;
  const struct integer_depthwise_kernel *kernel = context;
  const size_t width = kernel->channels, across = divide_up(o->kernel[1], kernel->taps);
  const int8_t *weight = (const int8_t *)layer->weight_bytes;
  char *kgroups = memset(packed, 0, packed_bytes(o, kernel));
  for (size_t channel = 0; channel < (size_t)o->out_channels; channel++) {
    char *row = kgroups + (channel / width * o->kernel[0] * across * width + channel % width) * KGROUP_BYTES;
    for (int64_t ky = 0; ky < o->kernel[0]; ky++, row += across * width * KGROUP_BYTES)
      for (size_t kx = 0; kx < (size_t)o->kernel[1]; kx++)
        if (kernel->taps == 2)
          ((int16_t *)(row + kx / 2 * width * KGROUP_BYTES))[kx % 2] = *weight++;
        else
          ((int8_t *)(row + kx / 4 * width * KGROUP_BYTES))[3 - kx % 4] = *weight++;
  }
  return packed_bytes(o, kernel);
}

static at_status prepare(struct conv_plan *plan) {
  at_layer *layer = plan->base.layer;
  const struct integer_depthwise_kernel *kernel = kernel_of(plan);
  const uint32_t width = (uint32_t)kernel->channels;
  const struct packing packing = {kernel->taps == 2 ? FORM_DEPTHWISE_PAIRS : FORM_DEPTHWISE_QUADS, width, width, 0};
  const struct pack_request request = {packing, packed_bytes(&layer->options, kernel), pack, kernel, NULL};
  const void *packed;
  TRY(layer_pack(&plan->base, &request, &packed));
  plan->weight_kgroups = packed;
  plan->blocking_i8.output = output_i8_of(&plan->epilogue, layer->options.output.dtype);
  plan->base.scratch_bytes = workspace_of(plan).end;
  return AT_OK;
}

const struct conv_algorithm conv_depthwise_i8 = {prepare, run};
