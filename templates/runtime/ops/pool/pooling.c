/* Maximum and average pooling. Padding holds no values, but may count towards an average's divisor. */
#include "kernels/pool/pooling.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/ops/conv/conv.h"
#include "runtime/ops/elementwise/bytes.h"
#include "runtime/ops/elementwise/lookup.h"

struct pooling_plan {
  struct conv_plan window;
  bool counts_padding;
  /* What a line of quantized outputs needs after the kernel. */
  enum { NOTHING, QUANTIZING, TABLE } finish;
  struct requantization requantization;
  uint8_t table[256];
};

struct job {
  const struct pooling_plan *plan;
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
  const struct job *job = context;
  const struct pooling_plan *plan = job->plan;
  const struct geometry *g = &job->images->geometry;
  const struct pooling_kernel *kernel = plan->window.base.choice.variant->kernel;
  const size_t bytes = plan->window.base.output.element_bytes, channels = g->in_channels, count = g->x.out * channels;
  const uint8_t *input = job->images->input_bytes;
  const struct range rows = share_of(g->batch * g->y.out, job->parts, part);
  struct pooling_args args = {
      .end = input + input_elements(g) * bytes,
      .line_stride = g->x.in * channels,
      .channels = channels,
      .zero_point = plan->requantization.zero_point,
  };
  for (size_t row = rows.begin; row < rows.end; row++) {
    const struct clipped y = clip_window(&g->y, row % g->y.out, plan->counts_padding);
    const uint8_t *line = input + (row / g->y.out * g->y.in + y.first) * args.line_stride * bytes;
    uint8_t *output = job->images->output_bytes + row * count * bytes;
    args.rows = y.count;
    for (int64_t column = 0; column < g->x.out; column++) {
      const struct clipped x = clip_window(&g->x, column, plan->counts_padding);
      args.corner = line + x.first * channels * bytes;
      args.columns = x.count;
      args.share = 1.0 / (double)(y.divisor * x.divisor);
      args.output = plan->finish == QUANTIZING ? (void *)((float *)scratch + column * channels)
                                               : output + column * channels * bytes;
      kernel->pixel(&args);
    }
    if (plan->finish == QUANTIZING) quantize_floats(output, scratch, count, &plan->requantization.steps);
    if (plan->finish == TABLE) look_up_bytes(output, output, count, plan->table);
  }
}

static void run(const struct conv_plan *plan, const struct images *images, const struct team *team) {
  const struct job job = {(const struct pooling_plan *)plan, images, plan_tasks(&plan->base)};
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

static void plan_finish(struct pooling_plan *plan, const at_max_pool2d_desc *desc, bool averages) {
  const struct geometry *g = &plan->window.geometry;
  if (!is_byte(desc->input_quant.dtype)) return;
  if (averages) {
    plan->finish = QUANTIZING;
    plan->window.base.scratch_bytes = g->x.out * g->in_channels * sizeof(float);
  } else if (memcmp(&desc->input_quant, &desc->output_quant, sizeof(at_quant))) {
    plan->finish = TABLE;
    fill_identity_table(plan->table, &desc->input_quant, &desc->output_quant);
  }
}

static at_status build_plan(at_plan *base, const at_max_pool2d_desc *desc, bool averages) {
  static const struct conv_algorithm pooling = {.name = "pooling", .run = run};
  struct pooling_plan *plan = (struct pooling_plan *)base;
  struct geometry *g = &plan->window.geometry;
  struct layer_options options;
  at_shape output;
  TRY(read_options(&options, desc));
  TRY(requantization_init(&plan->requantization, &desc->input_quant, &desc->output_quant));
  TRY(geometry_init(g, &options, desc->ceil_mode, &desc->input, &output));
  TRY(plan_set_output(base, &output, desc->output_quant.dtype));
  plan_add_input(base, &desc->input, desc->input_quant.dtype, false);
  plan->counts_padding = !averages || !desc->exclude_padding;
  plan_finish(plan, desc, averages);

  char details[8];
  snprintf(details, sizeof details, "%d %d", desc->ceil_mode, plan->counts_padding);
  const struct signature signature =
      geometry_signature(base, g, &options, averages ? "avg_pool2d" : "max_pool2d", details);
  const double loads = (double)shape_elements(&output) / build.lanes * g->y.kernel * g->x.kernel;
  TRY(plan_choose(base, &signature, NULL, 4 * loads));
  plan->window.algorithm = &pooling;
  plan_layout(&plan->window, desc->layout);
  return AT_OK;
}

static at_status build_maximum(at_plan *plan, const void *desc) { return build_plan(plan, desc, false); }
static at_status build_average(at_plan *plan, const void *desc) { return build_plan(plan, desc, true); }

at_status at_max_pool2d_plan(const at_max_pool2d_desc *desc, at_plan **plan) {
  return plan_create(build_maximum, sizeof(struct pooling_plan), desc, sizeof *desc, plan);
}

at_status at_avg_pool2d_plan(const at_avg_pool2d_desc *desc, at_plan **plan) {
  return plan_create(build_average, sizeof(struct pooling_plan), desc, sizeof *desc, plan);
}
