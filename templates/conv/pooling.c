/* Maximum and average pooling. Padding holds no values, but may count towards an average's divisor. */
#include "conv/pooling.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "conv/conv.h"

struct job {
  const struct conv_plan *plan;
  const struct images *images;
  size_t parts;
};

struct clipped {
  int64_t first, count, divisor;
};

static struct clipped clip_window(const struct axis *axis, int64_t output, bool counts_padding) {
  const int64_t begin = output * axis->stride - axis->before, end = begin + axis->kernel;
  const int64_t first = begin < 0 ? 0 : begin, count = clamp_index(end, 0, axis->in) - first;
  return (struct clipped){first, count, counts_padding ? clamp_index(end, 0, axis->in + axis->after) - begin : count};
}

static void pool_rows(const void *context, size_t part, void *scratch) {
  (void)scratch;
  const struct job *job = context;
  const struct geometry *g = &job->images->geometry;
  const struct pooling_kernel *kernel = job->plan->base.choice.variant->kernel;
  const struct range rows = share_of(g->batch * g->y.out, job->parts, part);
  struct pooling_args args = {.line_stride = g->x.in * g->in_channels, .channels = g->in_channels};
  args.output = job->images->output + rows.begin * g->x.out * args.channels;
  for (size_t row = rows.begin; row < rows.end; row++) {
    const struct clipped y = clip_window(&g->y, row % g->y.out, job->plan->counts_padding);
    const float *line = job->images->input + (row / g->y.out * g->y.in + y.first) * args.line_stride;
    args.rows = y.count;
    for (int64_t column = 0; column < g->x.out; column++, args.output += args.channels) {
      const struct clipped x = clip_window(&g->x, column, job->plan->counts_padding);
      args.corner = line + x.first * args.channels;
      args.columns = x.count;
      args.share = 1.0 / (double)(y.divisor * x.divisor);
      kernel->pixel(&args);
    }
  }
}

static void run(const struct conv_plan *plan, const struct images *images, const struct team *team) {
  const struct job job = {plan, images, plan_tasks(&plan->base)};
  parallel_for(team, job.parts, pool_rows, &job);
}

static at_status read_options(struct layer_options *options, const at_max_pool2d_desc *desc) {
  TRY(check_layout(desc->layout));
  TRY(check_range("kernel", desc->kernel, 2, 1));
  TRY(check_range("stride", desc->stride, 2, 1));
  TRY(check_range("padding", desc->padding, 4, 0));
  for (size_t side = 0; side < 4; side++)
    if (desc->padding[side] >= desc->kernel[side % 2])
      return invalid("padding is %" PRId64 ", expected less than the kernel's %" PRId64, desc->padding[side],
                     desc->kernel[side % 2]);
  TRY(shape_check(&desc->input, "x"));
  const bool planar = desc->layout == AT_NCHW;
  if (desc->input.rank != 4 || !desc->input.dims[1 + planar] || !desc->input.dims[2 + planar])
    return invalid("x has shape %s, expected 4 dimensions, with at least one pixel", SHAPE_TEXT(&desc->input));
  const int64_t channels = desc->input.dims[planar ? 1 : 3];
  *options = (struct layer_options){
      .layout = desc->layout, .in_channels = channels, .out_channels = channels, .groups = 1, .dilation = {1, 1},
  };
  memcpy(options->kernel, desc->kernel, sizeof desc->kernel);
  memcpy(options->stride, desc->stride, sizeof desc->stride);
  memcpy(options->padding, desc->padding, sizeof desc->padding);
  return AT_OK;
}

static at_status build_plan(struct conv_plan *plan, const at_max_pool2d_desc *desc, const char *op, bool counts_padding) {
  static const struct conv_algorithm pooling = {.name = "pooling", .run = run};
  const struct geometry *g = &plan->geometry;
  struct layer_options options;
  at_shape output;
  TRY(read_options(&options, desc));
  TRY(geometry_init(&plan->geometry, &options, desc->ceil_mode, &desc->input, &output));
  TRY(plan_set_output(&plan->base, &output));
  plan_add_input(&plan->base, &desc->input, false);

  char details[8];
  snprintf(details, sizeof details, "%d %d", desc->ceil_mode, counts_padding);
  const struct signature signature = geometry_signature(g, &options, op, details);
  const double loads = (double)shape_elements(&output) / build.lanes * g->y.kernel * g->x.kernel;
  TRY(plan_choose(&plan->base, &signature, NULL, 4 * loads));
  plan->algorithm = &pooling;
  plan->counts_padding = counts_padding;
  plan_layout(plan, desc->layout);
  return AT_OK;
}

static at_status build_maximum(at_plan *plan, const void *desc) {
  return build_plan((struct conv_plan *)plan, desc, "max_pool2d", true);
}

static at_status build_average(at_plan *plan, const void *descriptor) {
  const at_avg_pool2d_desc *desc = descriptor;
  return build_plan((struct conv_plan *)plan, desc, "avg_pool2d", !desc->exclude_padding);
}

at_status at_max_pool2d_plan(const at_max_pool2d_desc *desc, at_plan **plan) {
  return plan_create(build_maximum, sizeof(struct conv_plan), desc, sizeof *desc, plan);
}

at_status at_avg_pool2d_plan(const at_avg_pool2d_desc *desc, at_plan **plan) {
  return plan_create(build_average, sizeof(struct conv_plan), desc, sizeof *desc, plan);
}
