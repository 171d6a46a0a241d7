/* Batch norm alone. It subtracts the mean first, since one folded multiply-add would cancel badly. */
#include <inttypes.h>

#include "runtime/ops/elementwise/map_plan.h"
#include "runtime/ops/layer/layer.h"

enum { FLOATS_IN_L1 = 2048, COST = 6 };

struct batchnorm_plan {
  struct map_plan map;
  struct epilogue epilogue;
};

static void run_with_epilogue(const struct map_plan *plan, const struct map_args *args, void *scratch) {
  (void)scratch;
  const struct map_kernel *kernel = plan->base.choice.variant->kernel;
  kernel->run(args);
  epilogue_finish(&((const struct batchnorm_plan *)plan)->epilogue, args->output, args->rows, args->columns,
                  args->columns, NULL);
}

static at_status plan_batchnorm(at_plan *base, const void *descriptor) {
  struct map_plan *plan = (struct map_plan *)base;
  struct epilogue *epilogue = &((struct batchnorm_plan *)base)->epilogue;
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
  TRY(plan_add_output(base, x, AT_FLOAT32));
  TRY(plan_add_input(base, x, AT_FLOAT32, true));
  base->weight_bytes = 4 * channels * sizeof(float);

  at_shape per_channel = {planar ? x->rank - 1 : 1, {channels}};
  for (size_t axis = 1; axis < per_channel.rank; axis++) per_channel.dims[axis] = 1;
  broadcast_init(&plan->broadcast, base, (at_shape[]){*x, per_channel, per_channel, per_channel, {0}, {0}}, 6);
  *epilogue = layer_epilogue(base);
  plan->constants[1] = batchnorm_mean(layer);
  plan->constants[2] = batchnorm_scale(layer);
  plan->constants[3] = epilogue->bias;
  plan->constants[4] = &epilogue->low;
  plan->constants[5] = &epilogue->high;
  size_t cost = COST;
  if (has_unfused_steps(epilogue)) {
    plan->run_rectangle = run_with_epilogue;
    plan->piece = FLOATS_IN_L1;
    cost += epilogue->steps[epilogue->fused].function->cost;
  }
  const struct batchnorm_key key = {
      .shape = dims_of(x), .layout = layer->options.layout, .activation = activation_describe(&layer->activation)};
  return map_plan_choose(plan, &key, cost);
}

const struct planner batchnorm_planner = {sizeof(struct batchnorm_plan), plan_batchnorm};
