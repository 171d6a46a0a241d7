/* Sets up the epilogue of the int8 kernels, one patch of the output at a time.
 *
 * A kernel writes its patch to scratch space first if the patch ends within a vector, or has unfused steps.
 */
#pragma once

#include "kernels/gemm/epilogue_i8.h"
#include "runtime/ops/epilogue/epilogue.h"

struct output_i8 {
  struct tile_epilogue tile;                /* at row 0 and column 0 */
  const struct epilogue *epilogue; /* NULL for plain int32 sums */
  size_t element_bytes;
  bool has_unfused_steps;
};

/* Everything but the arrays, which is known when planning. */
struct output_i8 output_i8_of(const struct epilogue *epilogue, at_dtype dtype);

/* `stride` counts elements, in both arrays. */
void output_i8_point(struct output_i8 *output, void *array, const void *residual, size_t stride);

struct patch {
  size_t row, rows, column, columns;
  size_t width; /* the columns that the kernel writes */
  char *stage;  /* scratch space of stage_bytes() */
};

static inline size_t stage_bytes(size_t rows, size_t width) {
  return round_up(rows * width * (sizeof(float) + 1), CACHE_LINE);
}

/* Call these before and after the kernel. `tile` then counts rows from the patch's first. */
void begin_patch(struct tile_epilogue *tile, const struct output_i8 *output, const struct patch *patch);
void end_patch(const struct output_i8 *output, const struct patch *patch);
