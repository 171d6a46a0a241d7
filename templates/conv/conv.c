/* Plans a convolution: works out its geometry, and hands it to the variant's algorithm. */
#include "conv/conv.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct conv_algorithm *algorithm_of(const struct variant *variant) {
  static const struct conv_algorithm *const algorithms[] = {&conv_gemm, &conv_indirect, &conv_direct};
  for (size_t i = 0; i < sizeof algorithms / sizeof *algorithms; i++)
    if (!strcmp(algorithms[i]->name, variant->algorithm)) return algorithms[i];
  return NULL;
}

static bool applies(const struct variant *variant, const void *plan) {
  const struct conv_algorithm *algorithm = algorithm_of(variant);
  return algorithm && (!algorithm->applies || algorithm->applies(plan));
}

static at_status measure_axis(struct axis *axis, const struct layer_options *options, size_t index, int64_t size) {
  *axis = (struct axis){size, 0, options->kernel[index], options->stride[index], options->dilation[index],
                        options->padding[index]};
  const int64_t padded = size + options->padding[index] + options->padding[index + 2];
  if (padded < axis_span(axis))
    return invalid("x has a %s of %" PRId64 " with its padding, expected at least the kernel's %" PRId64,
                   index ? "width" : "height", padded, axis_span(axis));
  axis->out = (padded - axis_span(axis)) / axis->stride + 1;
  return AT_OK;
}

static at_status measure(struct geometry *g, const struct layer_options *options, const at_shape *input) {
  const bool planar = options->layout == AT_NCHW;
  if (input->rank != 4 || input->dims[planar ? 1 : 3] != options->in_channels)
    return invalid(planar ? "x has shape %s, expected (batch, %" PRId64 ", height, width)"
                          : "x has shape %s, expected (batch, height, width, %" PRId64 ")",
                   SHAPE_TEXT(input), options->in_channels);
  g->batch = input->dims[0];
  g->in_channels = options->in_channels;
  g->out_channels = options->out_channels;
  g->groups = options->groups;
  TRY(measure_axis(&g->y, options, 0, input->dims[1 + planar]));
  return measure_axis(&g->x, options, 1, input->dims[2 + planar]);
}

static struct signature signature_of(const struct conv_plan *plan, bool residual) {
  const struct geometry *g = &plan->geometry;
  const struct layer_options *o = &plan->base.layer->options;
  struct signature signature = {.dims = {g->batch, g->y.in, g->x.in, g->in_channels / g->groups,
                                         g->out_channels / g->groups, g->y.kernel, g->x.kernel, g->groups}};
  snprintf(signature.kind, sizeof signature.kind, "conv2d float32 %s", o->layout == AT_NCHW ? "nchw" : "nhwc");
  snprintf(signature.options, sizeof signature.options, "%s %d %d %d %d %d %d %d %d %d %d",
           ACTIVATION_TEXT(&plan->base.layer->activation), residual, !o->forbid_winograd, (int)o->stride[0],
           (int)o->stride[1], (int)o->dilation[0], (int)o->dilation[1], (int)o->padding[0], (int)o->padding[1],
           (int)o->padding[2], (int)o->padding[3]);
  return signature;
}

static void execute(const at_plan *base, const struct run *run) {
  const struct conv_plan *plan = (const struct conv_plan *)base;
  const struct images images = {plan->geometry, run->inputs[0], residual_of(base, run), run->output};
  plan->algorithm->run(plan, &images, &run->team);
}

static at_status build_plan(at_plan *base, const void *descriptor) {
  struct conv_plan *plan = (struct conv_plan *)base;
  const at_conv2d_desc *desc = descriptor;
  struct geometry *g = &plan->geometry;
  TRY(plan_use_layer(base, desc, AT_CONV2D));
  TRY(measure(g, &base->layer->options, &desc->input));
  const bool planar = base->layer->options.layout == AT_NCHW;
  const at_shape output = planar ? (at_shape){4, {g->batch, g->out_channels, g->y.out, g->x.out}}
                                 : (at_shape){4, {g->batch, g->y.out, g->x.out, g->out_channels}};
  TRY(plan_set_layer_operands(base, desc, &output));

  const struct signature signature = signature_of(plan, desc->residual);
  const size_t terms = g->in_channels / g->groups * g->y.kernel * g->x.kernel;
  TRY(plan_choose(base, &signature, applies, contraction_work(output_pixels(g), g->out_channels, terms)));
  if (!applies(base->choice.variant, plan)) return invalid("no variant applies to this %s", signature.kind);
  plan->algorithm = algorithm_of(base->choice.variant);
  base->execute = execute;
  TRY(plan->algorithm->prepare(plan));
  if (planar) plan_planar(plan);
  return AT_OK;
}

at_status at_conv2d_plan(const at_conv2d_desc *desc, at_plan **plan) {
  return plan_create(build_plan, sizeof(struct conv_plan), desc, sizeof *desc, plan);
}
