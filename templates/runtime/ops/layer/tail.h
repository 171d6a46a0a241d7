/* A quantized layer's tail: a table, a sum with the residual and another table, on the bytes that the layer gives.
 *
 * It belongs to a plan and not to the layer, so no saved layer holds one.
 */
#pragma once

#include "runtime/ops/epilogue/epilogue.h"

struct layer_options;

/* The plan's copy of what its descriptor points at. */
struct tail {
  uint8_t table[256], sum_table[256];
  struct byte_sum sum;
};

static inline bool has_table(const at_linear_desc *desc) { return desc->table || desc->sum_table; }

at_status tail_check(const at_linear_desc *desc, const struct layer_options *options);

/* These take a descriptor that was checked. Without a tail, they give the layer's own. */
at_dtype tail_output_dtype(const at_linear_desc *desc, const struct layer_options *options);
at_dtype tail_residual_dtype(const at_linear_desc *desc, const struct layer_options *options);

/* Adds its steps to the layer's epilogue, which then points into `tail`. */
at_status tail_append(struct tail *tail, const at_linear_desc *desc, const struct context *context, struct epilogue *epilogue);
