/* Plans a convolution, ordinary or transposed, and hands it to the variant's algorithm. */
#include "runtime/ops/conv/conv.h"

#include "runtime/ops/gemm/whole_layer.h"

/* For float32, then for integers. The schema says which problems each algorithm applies to. */
static const struct conv_algorithm *const algorithms[][2] = {
    [ALGORITHM_GEMM] = {&conv_dense, &conv_dense_i8},
    [ALGORITHM_INDIRECT] = {&conv_dense},
    [ALGORITHM_DIRECT] = {&conv_dense},
    [ALGORITHM_DEPTHWISE] = {&conv_depthwise, &conv_depthwise_i8},
    [ALGORITHM_WINOGRAD2] = {&conv_winograd, &conv_winograd_i8},
    [ALGORITHM_WINOGRAD4] = {&conv_winograd},
    [ALGORITHM_PLANES] = {&conv_planes},
    [ALGORITHM_PHASES] = {&conv_phases},
    [ALGORITHM_SCATTER] = {&conv_scatter},
};

static void run_algorithm(const struct window_plan *window, const struct images *images, const struct team *team) {
  const struct conv_plan *plan = (const struct conv_plan *)window;
  plan->algorithm->run(plan, images, team);
}

static at_status plan_conv(at_plan *base, const void *descriptor) {
  struct conv_plan *plan = (struct conv_plan *)base;
  const at_conv2d_desc *desc = descriptor;
  const struct geometry *g = &plan->geometry;
  at_shape output;
  TRY(plan_use_layer(base, desc, base->op == &conv2d_op ? AT_CONV2D : AT_CONV_TRANSPOSE2D));
  const struct layer_options *o = &base->layer->options;
  TRY(geometry_init(&plan->geometry, o, false, &desc->input, &output));
  TRY(plan_add_layer_operands(base, desc, &output));
  plan->epilogue = layer_epilogue(base);
  TRY(tail_append(&plan->tail, desc, &base->context, &plan->epilogue));

  const struct conv_key key = {
      .shape = dims_of(&desc->input),
      .out_channels = o->out_channels,
      .dilation = {o->dilation[0], o->dilation[1]},
      .output_padding = {o->output_padding[0], o->output_padding[1]},
      .groups = o->groups,
      .winograd = !o->forbid_winograd || is_quantized(o),
      WINDOW_KEY(o),
      LAYER_KEY(base),
  };
  const double taps = (double)g->y.kernel * g->x.kernel / (g->transposed ? g->y.stride * g->x.stride : 1);
  TRY(plan_choose(base, &key,
                  gemm_work(base->context.isa, output_pixels(g), g->out_channels, taps * (g->in_channels / g->groups))));
  if (takes_whole_layer(base)) return plan_whole_layer(base, g->batch);
  plan->algorithm = algorithms[base->choice.variant->algorithm][is_quantized(o) || has_integer_sums(o)];
  TRY(plan->algorithm->prepare(plan));
  if (has_integer_sums(o) && !plan->blocking_i8.quantizes_rows) return plan_scaled(plan);
  plan->window.run = run_algorithm;
  return plan_layout(&plan->window, o->layout);
}

const struct planner conv_planner = {sizeof(struct conv_plan), plan_conv};
