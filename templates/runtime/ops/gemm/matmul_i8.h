/* One integer matmul, whose B is packed a block at a time in every run. */
#pragma once

#include "runtime/ops/gemm/gemm_i8.h"

struct matmul_i8 {
  const struct blocking_i8 *blocking;
  size_t rows;
  const uint8_t *a, *b;
  bool a_transposed, b_transposed;
  at_quant b_quant; /* its scale is not used */
  int32_t *c;
};

size_t matmul_i8_scratch_bytes(const struct blocking_i8 *blocking);
void matmul_i8_compute(const struct matmul_i8 *product, struct range rows, struct range panels, char *scratch);
