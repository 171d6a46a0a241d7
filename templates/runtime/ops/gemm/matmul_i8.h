/* One integer matmul, whose B is packed a block at a time in every run. */
#pragma once

#include "runtime/ops/gemm/gemm_i8.h"

struct integer_product {
  const struct integer_blocking *blocking;
  size_t rows;
  const uint8_t *a, *b;
  bool a_transposed, b_transposed;
  at_quant b_quant; /* its scale is not used */
  int32_t *c;
};

size_t product_scratch_bytes(const struct integer_blocking *blocking);
void multiply_integers(const struct integer_product *product, struct range rows, struct range panels, char *scratch);
