/* Plans quantize and dequantize. */
#include "runtime/ops/common/bytes.h"
#include "runtime/ops/elementwise/map_plan.h"

static at_status plan_conversion(at_plan *base, const void *descriptor) {
  struct map_plan *plan = (struct map_plan *)base;
  const at_quantize_desc *desc = descriptor;
  const at_quant *quant = &desc->quant;
  const bool quantizes = base->op == &quantize_op;
  TRY(shape_check(&desc->input, "x"));
  TRY(quant_check_bytes(quant, "q"));
  TRY(plan_add_output(base, &desc->input, quantizes ? quant->dtype : AT_FLOAT32));
  TRY(plan_add_input(base, &desc->input, quantizes ? AT_FLOAT32 : quant->dtype, false));
  broadcast_init(&plan->broadcast, base, &desc->input, 1);
  plan->params = quantizes ? quantize_params(quant) : dequantize_params(quant);
  const struct conversion_key key = {.shape = dims_of(&desc->input), .dtype = quant->dtype};
  return map_plan_choose(plan, &key, (quantizes ? base->context.isa->quantize : base->context.isa->dequantize)->cost);
}

const struct planner conversion_planner = {sizeof(struct map_plan), plan_conversion};
