/* Addition, multiplication and unary functions have kernels on bytes. Anything else is staged:
 * dequantized, worked in float32 and quantized again, a piece at a time while it is in L1.
 */
#include "runtime/ops/elementwise/map_i8.h"

#include <string.h>

#include "runtime/ops/common/bytes.h"
#include "runtime/ops/common/lookup.h"

enum { STAGED_FLOATS = 1024, LONG_ROW = 4096, BYTE_KERNEL_COST = 9 };

struct repeated_row {
  float factors[LONG_ROW];
  uint8_t bytes[LONG_ROW];
};

static void run_staged(const struct map_plan *plan, const struct map_args *args, void *scratch) {
  const struct map_kernel *kernel = plan->base.choice.variant->kernel;
  struct map_input inputs[AT_MAX_INPUTS];
  struct map_args floats = *args;
  float *spare = scratch;
  for (size_t i = 0; i < kernel->arity; i++) {
    inputs[i] = args->inputs[i];
    if (!is_byte(plan->input_quants[i].dtype)) continue;
    const size_t count = (args->scalars >> i & 1 ? 1 : args->columns) * (inputs[i].stride ? args->rows : 1);
    dequantize_bytes(plan->base.context.isa, spare, inputs[i].data, count, &plan->input_quants[i]);
    inputs[i].data = spare;
    spare += STAGED_FLOATS;
  }
  const bool rounds = is_byte(plan->output_quant.dtype);
  floats.inputs = inputs;
  if (rounds) floats.output = spare;
  kernel->run(&floats);
  if (rounds) quantize_floats(plan->base.context.isa, args->output, spare, args->rows * args->columns, &plan->output_quant);
}

/* Runs rows that repeat one input as fewer and longer ones, each `times` as wide. `row` is that input, as long. */
static void run_widened(const struct map_kernel *kernel, const struct map_args *args, size_t repeating,
                        const void *row, size_t times) {
  struct map_input inputs[2];
  struct map_args wide = *args;
  wide.inputs = inputs;
  wide.rows = args->rows / times;
  wide.columns = wide.output_stride = args->columns * times;
  inputs[repeating] = (struct map_input){row, 0};
  inputs[!repeating] = (struct map_input){args->inputs[!repeating].data, wide.columns};
  kernel->run(&wide);

  const size_t done = wide.rows * wide.columns;
  inputs[!repeating].data = (const uint8_t *)inputs[!repeating].data + done;
  wide.output = (uint8_t *)wide.output + done;
  wide.rows = 1;
  wide.columns = args->rows * args->columns - done;
  if (wide.columns) kernel->run(&wide);
}

/* A row that repeats, as a per-channel gate does, is written out to make long rows. */
static void run_binary(const struct map_plan *plan, const struct map_args *args, void *scratch, bool multiplies) {
  enum { LEAST_REUSE = 4 };
  const struct map_kernel *kernel = plan->base.choice.variant->kernel;
  const size_t repeating = !args->inputs[1].stride;
  if (args->scalars || args->inputs[repeating].stride || !args->inputs[!repeating].stride ||
      args->columns > LONG_ROW || args->rows < LEAST_REUSE) {
    kernel->run(args);
    return;
  }
  const size_t times = min_size(divide_up(LONG_ROW / 4, args->columns), args->rows / LEAST_REUSE);
  struct repeated_row *row = scratch;
  struct byte_params params = plan->params;
  struct map_args own = *args;
  own.params = &params;
  copy_rows(row->bytes, args->columns, args->inputs[repeating].data, 0, times, args->columns);
  if (multiplies && repeating) {
    const at_quant scaled = {plan->input_quants[1].dtype, params.scales[0], params.zero_points[1]};
    dequantize_bytes(plan->base.context.isa, row->factors, row->bytes, times * args->columns, &scaled);
    params.factors = row->factors;
    params.mode = (params.mode & SIGNED_FIRST) | HAS_FACTORS;
  }
  run_widened(kernel, &own, repeating, row->bytes, times);
}

static void run_sum(const struct map_plan *plan, const struct map_args *args, void *scratch) {
  run_binary(plan, args, scratch, false);
}

static void run_product(const struct map_plan *plan, const struct map_args *args, void *scratch) {
  run_binary(plan, args, scratch, true);
}

/* Gives the name of the kernel on bytes that serves the function, if there is one. */
static const char *prepare_params(struct map_plan *plan, const at_elementwise_desc *desc, const struct map_kernel *function) {
  const at_quant *in = plan->input_quants, *out = &plan->output_quant;
  struct byte_params *params = &plan->params;
  const size_t last = desc->input_count - 1;
  if (last > 1 || !is_byte(in[0].dtype) || !is_byte(in[last].dtype) || !is_byte(out->dtype)) return NULL;
  if (!last) {
    params->table = plan->table;
    if (desc->table)
      memcpy(plan->table, desc->table, sizeof plan->table);
    else
      fill_table(plan->table, desc->function, function, in, out);
    return "lookup";
  }
  if (!strcmp(desc->function, "multiply")) {
    *params = product_params(in, out);
    return "multiply";
  }
  const double sign = !strcmp(desc->function, "add") - !strcmp(desc->function, "subtract");
  return sign && sum_params(params, in, out, sign) ? "add" : NULL;
}

at_status quantized_map_choose(struct map_plan *plan, const at_elementwise_desc *desc, struct elementwise_key *key,
                               const struct map_kernel *function) {
  const struct isa *isa = plan->base.context.isa;
  const char *kernel = key->byte_kernel = prepare_params(plan, desc, function);
  if (desc->table && !plan->params.table) return invalid("a table needs one 8-bit input and an 8-bit output");
  if (!kernel) {
    plan->run_rectangle = run_staged;
    plan->piece = STAGED_FLOATS;
    plan->base.scratch_bytes = (desc->input_count + 1) * STAGED_FLOATS * sizeof(float);
    return map_plan_choose(plan, key, function->cost + isa->quantize->cost + desc->input_count * isa->dequantize->cost);
  }
  if (desc->input_count == 2) {
    plan->run_rectangle = strcmp(kernel, "multiply") ? run_sum : run_product;
    plan->base.scratch_bytes = sizeof(struct repeated_row);
  }
  return map_plan_choose(plan, key, BYTE_KERNEL_COST);
}
