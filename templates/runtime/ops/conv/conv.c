/* Plans a convolution, ordinary or transposed, and hands it to the variant's algorithm. */
#include "runtime/ops/conv/conv.h"

#include <stdio.h>
#include <string.h>

static const struct conv_algorithm *algorithm_of(const struct conv_plan *plan, const struct variant *variant) {
  static const struct conv_algorithm *const for_floats[] = {
      &conv_gemm,      &conv_indirect, &conv_direct, &conv_depthwise, &conv_winograd2,
      &conv_winograd4, &conv_planes,   &conv_phases, &conv_scatter,   NULL,
  };
  static const struct conv_algorithm *const for_integers[] = {&conv_integer_dense, &conv_integer_depthwise,
                                                              &conv_integer_winograd, NULL};
  const struct conv_algorithm *const *row = is_quantized(&plan->base.layer->options) ? for_integers : for_floats;
  while (*row && strcmp((*row)->name, variant->algorithm)) row++;
  return *row;
}

static bool applies(const struct variant *variant, const void *plan) {
  const struct conv_algorithm *algorithm = algorithm_of(plan, variant);
  return algorithm && (!algorithm->applies || algorithm->applies(plan, variant));
}

static at_status build_plan(struct conv_plan *plan, const at_conv2d_desc *desc, at_layer_kind kind) {
  at_plan *base = &plan->base;
  const struct geometry *g = &plan->geometry;
  at_shape output;
  TRY(plan_use_layer(base, desc, kind));
  const struct layer_options *options = &base->layer->options;
  TRY(geometry_init(&plan->geometry, options, false, &desc->input, &output));
  TRY(plan_set_layer_operands(base, desc, &output));

  char epilogue[EPILOGUE_TEXT_SIZE], details[2 * EPILOGUE_TEXT_SIZE];
  epilogue_text(base, epilogue);
  snprintf(details, sizeof details, "%s %d %d %d", epilogue, options->forbid_winograd && !is_quantized(options),
           (int)options->output_padding[0], (int)options->output_padding[1]);
  const struct signature signature = geometry_signature(base, g, options, layer_kind_name(kind), details);
  const double taps = (double)g->y.kernel * g->x.kernel / (g->transposed ? g->y.stride * g->x.stride : 1);
  TRY(plan_choose(base, &signature, applies,
                  contraction_work(output_pixels(g), g->out_channels, taps * (g->in_channels / g->groups))));
  /* A neighbour that had no use for Winograd says nothing against it. */
  if (base->choice.borrowed && !has_plain_three(base->choice.borrowed)) {
    const struct choice usual = choose_default(&signature, applies, plan);
    if (usual.variant && strstr(usual.variant->algorithm, "winograd")) base->choice = usual;
  }
  if (!applies(base->choice.variant, plan)) return invalid("no variant applies to this %s", signature.kind);
  plan->algorithm = algorithm_of(plan, base->choice.variant);
  TRY(plan->algorithm->prepare(plan));
  plan_layout(plan, options->layout);
  return AT_OK;
}

static at_status build_ordinary(at_plan *plan, const void *desc) {
  return build_plan((struct conv_plan *)plan, desc, AT_CONV2D);
}

static at_status build_transposed(at_plan *plan, const void *desc) {
  return build_plan((struct conv_plan *)plan, desc, AT_CONV_TRANSPOSE2D);
}

at_status at_conv2d_plan(const at_conv2d_desc *desc, at_plan **plan) {
  return plan_create(build_ordinary, sizeof(struct conv_plan), desc, sizeof *desc, plan);
}

at_status at_conv_transpose2d_plan(const at_conv_transpose2d_desc *desc, at_plan **plan) {
  return plan_create(build_transposed, sizeof(struct conv_plan), desc, sizeof *desc, plan);
}
