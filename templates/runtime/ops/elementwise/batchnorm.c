/* Batch norm alone. It subtracts the mean first: one folded multiply-add would cancel badly. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/ops/elementwise/map_plan.h"
#include "runtime/ops/layer/layer.h"

enum { FLOATS_IN_L1 = 2048 };

static void run_with_function(const struct map_plan *plan, const struct map_args *args, void *scratch) {
  (void)scratch;
  const struct map_kernel *kernel = plan->base.choice.variant->kernel;
  kernel->run(args);
  activation_apply(&plan->base.layer->activation, args->output, 1, args->rows * args->columns, 0);
}

static at_status build_plan(at_plan *base, const void *descriptor) {
  struct map_plan *plan = (struct map_plan *)base;
  const at_batchnorm_desc *desc = descriptor;
  const at_shape *x = &desc->input;
  TRY(plan_use_layer(base, desc, AT_BATCHNORM));
  const at_layer *layer = base->layer;
  const int64_t channels = layer->options.out_channels;
  const bool planar = layer->options.layout == AT_NCHW;
  if (desc->residual) return invalid("batch norm takes no residual");
  if (x->rank < 2 || x->dims[planar ? 1 : x->rank - 1] != channels)
    return invalid(planar ? "x has shape %s, expected (batch, %" PRId64 ", ...)"
                          : "x has shape %s, expected (batch, ..., %" PRId64 ")",
                   SHAPE_TEXT(x), channels);
  TRY(plan_set_output(base, x, AT_FLOAT32));
  plan_add_input(base, x, AT_FLOAT32, true);

  at_shape per_channel = {planar ? x->rank - 1 : 1, {channels}};
  for (size_t axis = 1; axis < per_channel.rank; axis++) per_channel.dims[axis] = 1;
  broadcast_init(&plan->broadcast, x, (at_shape[]){*x, per_channel, per_channel, per_channel, {0}, {0}}, 6);
  const struct activation *activation = &layer->activation;
  plan->constants[1] = batchnorm_mean(layer);
  plan->constants[2] = batchnorm_scale(layer);
  plan->constants[3] = layer->bias;
  plan->constants[4] = &activation->low;
  plan->constants[5] = &activation->high;
  if (activation->function) {
    plan->run_rectangle = run_with_function;
    plan->piece = FLOATS_IN_L1;
    plan->further_cost = activation->function->cost;
  }

  struct signature signature = signature_of_shape(x);
  name_kind(&signature, base, "batchnorm", planar ? "nchw" : "nhwc");
  snprintf(signature.options, sizeof signature.options, "%s %zu", ACTIVATION_TEXT(activation), x->rank);
  return map_plan_choose(plan, &signature);
}

at_status at_batchnorm_plan(const at_batchnorm_desc *desc, at_plan **plan) {
  return plan_create(build_plan, sizeof(struct map_plan), desc, sizeof *desc, plan);
}
