/* Maximum and average pooling. Padding holds no values, but may count towards an average's divisor. */
#include "kernels/pool/pooling.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/ops/common/bytes.h"
#include "runtime/ops/common/lookup.h"
#include "runtime/ops/conv/window.h"

struct pooling_plan {
  struct window_plan window;
  struct epilogue epilogue;
  bool counts_padding;
  float zero_point;
  uint8_t table[256];
};

struct job {
  const struct pooling_plan *plan;
  const struct images *images;
};

struct clipped {
  int64_t first, count, divisor;
};

static struct clipped clip_window(const struct axis *axis, int64_t output, bool counts_padding) {
  const int64_t begin = output * axis->stride - axis->before, end = begin + axis->kernel;
  const int64_t first = begin < 0 ? 0 : begin, count = clamp_index(end, 0, axis->in) - first;
  return (struct clipped){first, count, counts_padding ? clamp_index(end, 0, axis->in + axis->after) - begin : count};
}

static void pool_rows(const void *context, size_t member, struct range rows, struct range panels, char *scratch) {
  (void)member, (void)panels;
  const struct job *job = context;
  const struct pooling_plan *plan = job->plan;
  const struct geometry *g = &job->images->geometry;
  const struct pooling_kernel *kernel = plan->window.base.choice.variant->kernel;
  const size_t bytes = plan->window.base.outputs[0].element_bytes, channels = g->in_channels;
  const uint8_t *input = job->images->input_bytes;
  struct pooling_args args = {
      .end = input + ((g->batch * g->y.in * g->x.in - 1) * g->in_stride + channels) * bytes,
      .line_stride = g->x.in * g->in_stride,
      .pixel_stride = g->in_stride,
      .channels = channels,
      .zero_point = plan->zero_point,
  };
  /* A line with an epilogue goes to scratch space first: as floats for an average, and as bytes for a maximum. */
  const bool staged = has_unfused_steps(&plan->epilogue);
  const size_t step = !staged ? g->out_stride * bytes : channels * (plan->window.base.op == &avg_pool2d_op ? sizeof(float) : 1);
  for (size_t row = rows.begin; row < rows.end; row++) {
    const struct clipped y = clip_window(&g->y, row % g->y.out, plan->counts_padding);
    const uint8_t *line = input + (row / g->y.out * g->y.in + y.first) * args.line_stride * bytes;
    char *output = (char *)job->images->output_bytes + row * g->x.out * g->out_stride * bytes;
    args.rows = y.count;
    for (int64_t column = 0; column < g->x.out; column++) {
      const struct clipped x = clip_window(&g->x, column, plan->counts_padding);
      args.corner = line + x.first * g->in_stride * bytes;
      args.columns = x.count;
      args.share = 1.0 / (double)(y.divisor * x.divisor);
      args.output = (staged ? scratch : output) + column * step;
      kernel->pixel(&args);
    }
    if (!staged) continue;
    epilogue_finish(&plan->epilogue, scratch, g->x.out, channels, channels, g->out_stride == channels ? output : scratch);
    if (g->out_stride != channels) copy_rows(output, g->out_stride, scratch, channels, g->x.out, channels);
  }
}

static void run(const struct window_plan *plan, const struct images *images, const struct team *team) {
  const struct grid grid = {1, images->geometry.batch * images->geometry.y.out, 1, 1, SPLIT_ROWS, true};
  parallel_grid(&grid, team, plan_tasks(&plan->base), pool_rows, &(struct job){(const struct pooling_plan *)plan, images});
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

static at_status plan_pooling(at_plan *base, const void *descriptor) {
  struct pooling_plan *plan = (struct pooling_plan *)base;
  const at_max_pool2d_desc *desc = descriptor;
  const at_quant *in = &desc->input_quant, *out = &desc->output_quant;
  const bool averages = base->op == &avg_pool2d_op;
  struct geometry *g = &plan->window.geometry;
  struct layer_options options;
  struct requantization requantization;
  at_shape output;
  TRY(read_options(&options, desc));
  TRY(requantization_init(&requantization, in, out));
  TRY(geometry_init(g, &options, desc->ceil_mode, &desc->input, &output));
  TRY(plan_add_output(base, &output, out->dtype));
  TRY(plan_add_input(base, &desc->input, in->dtype, false));
  plan->counts_padding = !averages || !desc->exclude_padding;
  plan->zero_point = requantization.zero_point;

  plan->epilogue = epilogue_new(base->context.isa);
  if (is_byte(in->dtype) && averages) {
    epilogue_append(&plan->epilogue, (struct epilogue_step){REQUANTIZE, .quant = requantization.steps});
  } else if (is_byte(in->dtype) && memcmp(in, out, sizeof *in)) {
    fill_identity_table(plan->table, in, out);
    epilogue_append(&plan->epilogue, (struct epilogue_step){LOOK_UP, .table = plan->table});
  }
  if (has_unfused_steps(&plan->epilogue)) base->scratch_bytes = g->x.out * g->in_channels * sizeof(float);

  const struct pool_key key = {
      .shape = dims_of(&desc->input),
      .ceil_mode = desc->ceil_mode,
      .count_include_pad = plan->counts_padding,
      .dtype = in->dtype,
      .out_dtype = out->dtype,
      WINDOW_KEY(&options),
  };
  const double loads = (double)shape_elements(&output) / base->context.isa->lanes * g->y.kernel * g->x.kernel;
  TRY(plan_choose(base, &key, 4 * loads));
  plan->window.run = run;
  return plan_layout(&plan->window, desc->layout);
}

const struct planner pool_planner = {sizeof(struct pooling_plan), plan_pooling};
