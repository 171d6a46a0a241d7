#include "runtime/ops/layer/tail.h"

#include <string.h>

#include "runtime/ops/common/bytes.h"
#include "runtime/ops/layer/layer.h"

enum { SUM_RESULT = 2 }; /* in sum_quants, after the two operands */

static bool ends_in_table(const at_linear_desc *desc) { return desc->sum_quants ? desc->sum_table : desc->table; }

at_status tail_check(const at_linear_desc *desc, const struct layer_options *o) {
  if (!has_table(desc) && !desc->sum_quants) return AT_OK;
  if (!is_byte(o->output.dtype)) return invalid("table, sum_quants and sum_table need a layer with an 8-bit output");
  if (ends_in_table(desc) && !is_byte(desc->table_dtype))
    return invalid("table_dtype is %s, expected int8 or uint8", dtype_name(desc->table_dtype));
  if (!desc->sum_quants) return desc->sum_table ? invalid("sum_table is given, but sum_quants is NULL") : AT_OK;
  if (!desc->residual) return invalid("sum_quants is given, but residual is false");
  for (size_t i = 0; i <= SUM_RESULT; i++) TRY(quant_check_bytes(&desc->sum_quants[i], "sum_quants"));
  const at_dtype own = desc->sum_quants[desc->residual_is_first].dtype;
  if (!desc->table && own != o->output.dtype)
    return invalid("sum_quants has %s for the layer's output, expected %s", dtype_name(own), dtype_name(o->output.dtype));
  return AT_OK;
}

at_dtype tail_output_dtype(const at_linear_desc *desc, const struct layer_options *o) {
  return ends_in_table(desc) ? desc->table_dtype : desc->sum_quants ? desc->sum_quants[SUM_RESULT].dtype : o->output.dtype;
}

at_dtype tail_residual_dtype(const at_linear_desc *desc, const struct layer_options *o) {
  return desc->sum_quants ? desc->sum_quants[!desc->residual_is_first].dtype : o->residual.dtype;
}

static void append_table(struct epilogue *e, uint8_t copy[256], const uint8_t *table) {
  if (table) epilogue_append(e, (struct epilogue_step){LOOK_UP, .table = memcpy(copy, table, 256)});
}

at_status tail_append(struct tail *tail, const at_linear_desc *desc, const struct context *context, struct epilogue *e) {
  append_table(e, tail->table, desc->table);
  if (!desc->sum_quants) return AT_OK;
  if (!sum_params(&tail->sum.params, desc->sum_quants, &desc->sum_quants[SUM_RESULT], 1))
    return invalid("sum_quants has an operand whose scale is over 32 times the result's; add it in a call of its own");
  tail->sum.residual_is_first = desc->residual_is_first;
  /* The kernel of a separate add, and so its very bytes. */
  const struct elementwise_key key = {.function_name = "add", .byte_kernel = "add"};
  const struct map_kernel *add = choose_default(context, &elementwise_op, &key, 0).variant->kernel;
  epilogue_append(e, (struct epilogue_step){ADD_BYTES, .function = add, .sum = &tail->sum});
  append_table(e, tail->sum_table, desc->sum_table);
  return AT_OK;
}
