/* Gives kernels their exits. A patch that they cannot finish in place goes by way of scratch space:
 * one that ends within a vector, or that an activation function has to see as floats.
 */
#pragma once

#include "kernels/gemm/epilogue_i8.h"
#include "runtime/ops/layer/layer.h"

struct outlet {
  struct exit exit;       /* at row 0 and column 0 */
  const at_layer *layer;  /* NULL for plain sums */
  size_t element_bytes;   /* of the output */
};

/* All but the arrays, when planning. */
struct outlet outlet_of(const at_layer *layer);

/* `stride` counts elements, in both arrays. */
void outlet_point(struct outlet *outlet, void *output, const void *residual, size_t stride);

struct patch {
  size_t row, rows, column, columns;
  size_t width; /* the columns that the kernel writes */
  char *stage;  /* with stage_bytes() of room */
};

static inline size_t stage_bytes(size_t rows, size_t width) {
  return round_up(rows * width * (sizeof(float) + 1), CACHE_LINE);
}

/* Before and after the kernel. The exit counts rows from the patch's first. */
void open_exit(struct exit *exit, const struct outlet *outlet, const struct patch *patch);
void close_exit(const struct outlet *outlet, const struct patch *patch);
