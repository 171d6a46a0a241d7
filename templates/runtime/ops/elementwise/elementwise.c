/* Plans an elementwise function by its name. */
#include "runtime/ops/elementwise/elementwise.h"

#include "runtime/ops/elementwise/map_i8.h"

/* A bit for each axis, counted from the last, along which the input repeats. */
static uint64_t repeating_axes(const at_shape *input, const at_shape *output) {
  uint64_t axes = 0;
  for (size_t back = 0; back < output->rank; back++)
    axes |= (uint64_t)(dim_from_end(input, back) != dim_from_end(output, back)) << back;
  return axes;
}

static at_status plan_elementwise(at_plan *base, const void *descriptor) {
  struct map_plan *plan = (struct map_plan *)base;
  const at_elementwise_desc *desc = descriptor;
  if (!desc->function || !desc->inputs) return invalid("the %s NULL", desc->function ? "inputs are" : "function is");
  const struct named_kernel *function = find_kernel(base->context.isa, desc->function);
  if (!function) return invalid("this library has no function \"%s\"", desc->function);
  const struct map_kernel *kernel = function->kernel;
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
  TRY(plan_add_output(base, &output, plan->output_quant.dtype));

  struct elementwise_key key = {
      .function_name = function->name,
      .output_shape = dims_of(&base->output_shapes[0]),
      .out_dtype = plan->output_quant.dtype,
  };
  for (size_t i = 0; i < kernel->arity; i++) {
    key.input_dtypes[i] = plan->input_quants[i].dtype;
    key.repeats[i] = repeating_axes(&desc->inputs[i], &output);
    TRY(plan_add_input(base, &desc->inputs[i], key.input_dtypes[i], !key.repeats[i]));
  }
  broadcast_init(&plan->broadcast, base, desc->inputs, desc->input_count);
  return quantized ? quantized_map_choose(plan, desc, &key, kernel) : map_plan_choose(plan, &key, kernel->cost);
}

const struct planner elementwise_planner = {sizeof(struct map_plan), plan_elementwise};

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
