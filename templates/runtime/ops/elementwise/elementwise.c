/* Plans an elementwise function by its name. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/ops/elementwise/map_i8.h"

#define KIND_FORMAT "%.100s float32 map"

const struct map_kernel *map_function(const char *name) {
  struct signature signature;
  snprintf(signature.kind, sizeof signature.kind, KIND_FORMAT, name);
  return strchr(name, ' ') ? NULL : default_kernel(signature.kind);
}

/* The options say along which axes each input repeats. */
static struct signature signature_of(const at_elementwise_desc *desc, const at_shape *output) {
  struct signature signature = signature_of_shape(output);
  snprintf(signature.kind, sizeof signature.kind, KIND_FORMAT, desc->function);
  char *end = signature.options;
  for (size_t i = 0; i < desc->input_count; i++) {
    uint64_t repeats = 0;
    for (size_t back = 0; back < output->rank; back++)
      repeats |= (uint64_t)(dim_from_end(&desc->inputs[i], back) != dim_from_end(output, back)) << back;
    end += sprintf(end, "%s%" PRIx64, i ? " " : "", repeats);
  }
  return signature;
}

static at_status build_plan(at_plan *base, const void *descriptor) {
  struct map_plan *plan = (struct map_plan *)base;
  const at_elementwise_desc *desc = descriptor;
  if (!desc->function || !desc->inputs) return invalid("the %s NULL", desc->function ? "inputs are" : "function is");
  const struct map_kernel *kernel = map_function(desc->function);
  if (!kernel) return invalid("this library has no function \"%s\"", desc->function);
  if (desc->input_count != kernel->arity)
    return invalid("%s got %zu inputs, expected %zu", desc->function, desc->input_count, kernel->arity);

  at_shape output = {0};
  plan->output_quant = desc->output_quant;
  TRY(quant_check(&plan->output_quant, "output"));
  bool quantized = is_byte(plan->output_quant.dtype) || desc->table;
  for (size_t i = 0; i < kernel->arity; i++) {
    if (desc->input_quants) plan->input_quants[i] = desc->input_quants[i];
    TRY(quant_check(&plan->input_quants[i], kernel->argument_names[i]));
    quantized |= is_byte(plan->input_quants[i].dtype);
    TRY(shape_check(&desc->inputs[i], kernel->argument_names[i]));
    if (!shape_broadcast(&output, &desc->inputs[i]))
      return invalid("%s has shape %s, expected one that broadcasts with %s", kernel->argument_names[i],
                     SHAPE_TEXT(&desc->inputs[i]), SHAPE_TEXT(&output));
  }
  TRY(plan_set_output(base, &output, plan->output_quant.dtype));
  broadcast_init(&plan->broadcast, &output, desc->inputs, desc->input_count);
  for (size_t i = 0; i < kernel->arity; i++)
    plan_add_input(base, &desc->inputs[i], plan->input_quants[i].dtype,
                   shape_elements(&desc->inputs[i]) == plan->broadcast.elements);

  struct signature signature = signature_of(desc, &output);
  return quantized ? quantized_map_choose(plan, desc, &signature) : map_plan_choose(plan, &signature);
}

at_status at_elementwise_plan(const at_elementwise_desc *desc, at_plan **plan) {
  return plan_create(build_plan, sizeof(struct map_plan), desc, sizeof *desc, plan);
}

at_status run_function(const char *name, size_t input_count, const void *const *inputs, float *out, size_t count) {
  at_shape shapes[input_count];
  for (size_t i = 0; i < input_count; i++) shapes[i] = (at_shape){1, {(int64_t)count}};
  at_plan *plan;
  const at_elementwise_desc desc = {
      .size = sizeof desc, .function = name, .input_count = input_count, .inputs = shapes};
  TRY(at_elementwise_plan(&desc, &plan));
  const at_status status = at_run(plan, inputs, out);
  at_plan_free(plan);
  return status;
}
