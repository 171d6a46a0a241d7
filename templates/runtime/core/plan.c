#include "runtime/core/plan.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "simd/processor.h"

/* Handing work to another core and waiting for it costs about as much as this. */
#define MIN_INSTRUCTIONS_PER_THREAD 12000.0

at_status at_check_cpu(void) {
  static atomic_bool passed; /* under a hypervisor, asking the CPU takes microseconds */
  if (passed) return AT_OK;
  for (const char *const *feature = build.features; *feature; feature++)
    if (!processor_has(*feature))
      return fail(AT_UNSUPPORTED_CPU, "this library was built for %s, but this CPU lacks %s; tune on this machine",
                  build.isa, *feature);
  passed = true;
  return AT_OK;
}

at_status plan_create(plan_builder *build_plan, size_t plan_size, const void *descriptor,
                      size_t descriptor_size, at_plan **result) {
  if (!result) return invalid("the place for the plan is NULL");
  *result = NULL;
  TRY(at_check_cpu());
  max_align_t ours[divide_up(descriptor_size, sizeof(max_align_t))];
  TRY(read_descriptor(ours, descriptor_size, descriptor));
  at_plan *plan = calloc(1, plan_size);
  if (!plan) return out_of_memory(plan_size);
  const at_status status = build_plan(plan, ours);
  if (status == AT_OK)
    *result = plan;
  else
    at_plan_free(plan);
  return status;
}

static struct operand operand_of(const at_shape *shape, at_dtype dtype, bool may_be_output) {
  return (struct operand){dtype, shape_elements(shape) * dtype_bytes(dtype), dtype_bytes(dtype), may_be_output};
}

at_status plan_set_output(at_plan *plan, const at_shape *shape, at_dtype dtype) {
  TRY(shape_check(shape, "the output"));
  plan->output_shape = *shape;
  plan->output = operand_of(shape, dtype, false);
  return AT_OK;
}

void plan_add_input(at_plan *plan, const at_shape *shape, at_dtype dtype, bool may_be_output) {
  plan->inputs[plan->input_count++] =
      operand_of(shape, dtype, may_be_output && dtype_bytes(dtype) == dtype_bytes(plan->output.dtype));
}

void name_kind(struct signature *signature, const at_plan *plan, const char *op, const char *rest) {
  const at_dtype in = plan->inputs[0].dtype, out = plan->output.dtype;
  if (in == AT_FLOAT32 && out == AT_FLOAT32)
    snprintf(signature->kind, sizeof signature->kind, "%s float32 %s", op, rest);
  else
    snprintf(signature->kind, sizeof signature->kind, "8-bit %s %s>%s %s", op, dtype_name(in), dtype_name(out), rest);
}

at_status plan_choose(at_plan *plan, const struct signature *signature, applies_function *applies,
                      double vector_instructions) {
  plan->choice = choose_variant(signature, applies, plan);
  if (!plan->choice.variant) return invalid("no variant applies to this %s", signature->kind);
  const double affordable = vector_instructions / MIN_INSTRUCTIONS_PER_THREAD;
  plan->threads = at_get_num_threads();
  if (plan->choice.variant->threads && !plan->choice.borrowed)
    plan->threads = min_size(plan->threads, plan->choice.variant->threads);
  if (affordable < plan->threads) plan->threads = max_size(1, (size_t)affordable);
  return AT_OK;
}

size_t plan_tasks(const at_plan *plan) {
  return plan->threads == 1 ? 1 : plan->threads * max_size(1, plan->choice.variant->chunks);
}

const at_shape *at_plan_output_shape(const at_plan *plan) { return plan ? &plan->output_shape : NULL; }
at_dtype at_plan_output_dtype(const at_plan *plan) { return plan ? plan->output.dtype : AT_FLOAT32; }
const char *at_plan_source(const at_plan *plan) { return plan ? plan->choice.source : NULL; }
const char *at_plan_variant(const at_plan *plan) { return plan ? plan->choice.variant->json : NULL; }

void at_plan_free(at_plan *plan) {
  if (plan) at_layer_free(plan->layer);
  free(plan);
}
