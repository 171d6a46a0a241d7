/* Quantizes float32 arrays at run time. docs/numerics.md explains why no sum can then overflow. */
#pragma once

#include "kernels/gemm/scaling.h"
#include "runtime/core/context.h"

/* What the integers of one side of a product stay within, each alone and as a vector. */
struct limits {
  double largest, norm;
};

/* For sums of k products that must fit int32 even when they are multiplied by `headroom` squared. */
struct limits limits_for(double largest, size_t k, double headroom);

struct matrix {
  const float *data;
  size_t rows, k, stride;
};

void measure_rows(const struct isa *isa, struct extent *extents, struct matrix x);

/* Of all the rows together. Each row's own goes to `extents`, unless that is NULL. */
struct extent measure_matrix(const struct isa *isa, const struct team *team, struct extent *extents, struct matrix x);

/* NaN unless all the values are finite. */
float scale_within(struct extent extent, struct limits limits);

/* Each row gets a scale of its own. `to_stride` is in bytes. */
void quantize_rows(const struct isa *isa, void *to, size_t to_stride, float *scales, struct matrix x, struct limits limits,
                   enum integer_form form);

/* These give dense rows with one scale. The second does as ONNX's DynamicQuantizeLinear, and its scale may be any float. */
void quantize_matrix(const struct isa *isa, const struct team *team, void *to, struct matrix x, float scale,
                     enum integer_form form);
at_quant quantize_to_range(const struct isa *isa, const struct team *team, uint8_t *to, struct matrix x);
