/* Depthwise convolution: each output channel reads one input channel, so vectors run across channels. */
#include "kernels/conv/depthwise_f32.h"

#include "runtime/ops/conv/conv.h"

struct job {
  const struct conv_plan *plan;
  const struct images *images;
  size_t block; /* of channels */
};

static size_t multiplier(const struct geometry *g) { return g->out_channels / g->in_channels; }

/* With a channel multiplier, the lines under the window are kept with each channel repeated. */
struct repeated_lines {
  const float **sources; /* of each slot */
  float *slots;
};

static size_t pointer_bytes(const struct geometry *g) {
  return round_up(2 * g->y.kernel * sizeof(float *), CACHE_LINE);
}

static const float *repeated(const struct repeated_lines *lines, const struct geometry *g, const float *line,
                             int64_t y) {
  const size_t slot = y / g->y.dilation % g->y.kernel, times = multiplier(g);
  float *copy = lines->slots + slot * g->x.in * g->out_channels;
  if (lines->sources[slot] != line)
    for (size_t time = 0; time < times; time++)
      for (size_t i = 0; i < g->x.in * g->in_channels; i++) copy[i * times + time] = line[i];
  lines->sources[slot] = line;
  return copy;
}

static void convolve_rows(const struct job *job, struct range rows, size_t channel, void *scratch) {
  const struct geometry *g = &job->images->geometry;
  const struct depthwise_kernel *kernel = job->plan->base.choice.variant->kernel;
  const struct epilogue *epilogue = &job->plan->epilogue;
  const size_t line_floats = g->x.in * g->in_channels, taps = g->y.kernel * g->x.kernel;
  const float **lines = scratch;
  const struct repeated_lines kept = {lines + g->y.kernel, (float *)((char *)scratch + pointer_bytes(g))};
  for (int64_t slot = 0; slot < g->y.kernel; slot++) kept.sources[slot] = NULL;
  struct depthwise_args args = {
      .lines = lines,
      .x = g->x,
      .channels = min_size(job->block, g->out_channels - channel),
      .pixel_stride = g->out_channels,
      .output_stride = g->out_stride,
      .weight_stride = taps * kernel->lanes,
      .bias = epilogue->bias + channel,
      .low = epilogue->low,
      .high = epilogue->high,
  };
  /* Tiles cut across the lines of a large image, which hides their order from the hardware's prefetcher. */
  const size_t new_bytes = min_size(g->y.stride, g->y.kernel) * line_floats * sizeof(float);
  if (job->plan->base.choice.variant->fetches && job->block >= g->out_channels)
    args.ahead_lines = divide_up(new_bytes / CACHE_LINE,
                                 divide_up(g->x.out, kernel->pixels) * divide_up(args.channels, kernel->lanes));
  const float *image = job->images->input + rows.begin / g->y.out * g->y.in * line_floats;
  int64_t row_in_image = rows.begin % g->y.out;
  for (size_t row = rows.begin; row < rows.end; row++) {
    int64_t y = row_in_image * g->y.stride - g->y.before, tap = 0;
    for (; y < 0 && tap < g->y.kernel; tap++) y += g->y.dilation;
    args.weights = job->plan->weights + channel * taps + tap * g->x.kernel * kernel->lanes;
    for (args.line_count = 0; y < g->y.in && tap < g->y.kernel; tap++, y += g->y.dilation) {
      const float *line = image + y * line_floats;
      lines[args.line_count++] = (g->out_channels > g->in_channels ? repeated(&kept, g, line, y) : line) + channel;
    }
    args.ahead = (const char *)(image + (y - g->y.dilation + 1) * (int64_t)line_floats);
    const size_t offset = row * g->x.out * g->out_stride + channel;
    args.output = job->images->output + offset;
    args.residual = job->images->residual ? job->images->residual + offset : NULL;
    kernel->row(&args);
    if (has_unfused_steps(epilogue)) epilogue_finish(epilogue, args.output, g->x.out, args.channels, g->out_stride, NULL);
    if (++row_in_image == g->y.out) row_in_image = 0, image += g->y.in * line_floats;
  }
}

static void run_part(const void *context, size_t member, struct range rows, struct range blocks, char *scratch) {
  (void)member;
  const struct job *job = context;
  for (size_t block = blocks.begin; block < blocks.end; block++) convolve_rows(job, rows, block * job->block, scratch);
}

static void run(const struct conv_plan *plan, const struct images *images, const struct team *team) {
  const struct geometry *g = &images->geometry;
  const size_t limit = multiplier(g) > 1 ? g->out_channels : (size_t)plan->base.choice.variant->kc;
  const struct job job = {plan, images, round_up(even_block(g->out_channels, limit), CACHE_LINE / sizeof(float))};
  const struct grid grid = {1, g->batch * g->y.out, 1, divide_up(g->out_channels, job.block), SPLIT_ROWS, true};
  parallel_grid(&grid, team, plan_tasks(&plan->base), run_part, &job);
}

static void pack(const struct isa *isa, const at_layer *layer, struct packing packing, void *packed) {
  const size_t taps = layer->options.kernel[0] * layer->options.kernel[1], channels = layer->options.out_channels;
  for (size_t first = 0; first < channels; first += packing.width)
    isa->reorder->transpose((float *)packed + first * taps, packing.width, layer->weight + first * taps, taps,
                             min_size(packing.width, channels - first), taps, packing.width);
}

static at_status prepare(struct conv_plan *plan) {
  const struct geometry *g = &plan->geometry;
  const uint32_t lanes = ((const struct depthwise_kernel *)plan->base.choice.variant->kernel)->lanes;
  plan->base.scratch_bytes = pointer_bytes(g);
  if (multiplier(g) > 1) plan->base.scratch_bytes += g->y.kernel * g->x.in * g->out_channels * sizeof(float);
  const size_t floats = round_up(g->out_channels, lanes) * g->y.kernel * g->x.kernel;
  return layer_packed(&plan->base, (struct packing){FORM_DEPTHWISE, lanes, lanes, 0}, floats, pack,
                      &plan->weights);
}

const struct conv_algorithm conv_depthwise = {prepare, run};
