/* Sets up the epilogue of the int8 kernels, one patch of the output at a time.
 *
 * A kernel writes its patch to scratch space first if the patch ends within a vector, or has unfused steps, or if
 * the scale of its input is only known at run time.
 */
#pragma once

#include "kernels/gemm/scaling.h"
#include "runtime/ops/epilogue/epilogue.h"

struct output_i8 {
  struct tile_epilogue tile;                /* at row 0 and column 0 */
  const struct epilogue *epilogue; /* NULL for plain int32 sums */
  size_t element_bytes;
  bool has_unfused_steps;
  bool adds_bytes;              /* the residual is for ADD_BYTES, and the kernel does not see it */
  const uint8_t *late_residual; /* that one, at row 0 and column 0 */

  bool rescales; /* the kernel stores its sums, and the rest is as in rescale_args */
  float scale;   /* of all rows, unless a patch has one for each */
  int32_t start_factor;
  const int32_t *zero_points;
};

/* Everything but the arrays, which is known when planning. */
struct output_i8 output_i8_of(const struct epilogue *epilogue, at_dtype dtype);

/* The same where the input, the residual and the output are float32. */
struct output_i8 output_i8_scaled(const struct epilogue *epilogue, const int32_t *zero_points);

/* `stride` counts elements, in both arrays. */
void output_i8_point(struct output_i8 *output, void *array, const void *residual, size_t stride);

struct patch {
  size_t row, rows, column, columns;
  size_t width; /* the columns that the kernel writes */
  char *stage;  /* scratch space of stage_bytes() */
  const float *row_scales; /* these may be NULL */
  const int32_t *row_sums, *starts;
};

static inline size_t stage_bytes(size_t rows, size_t width) {
  return round_up(rows * width * (sizeof(float) + 1), CACHE_LINE);
}

/* Call these before and after the kernel. `tile` then counts rows from the patch's first. */
void begin_patch(struct tile_epilogue *tile, const struct output_i8 *output, const struct patch *patch);
void end_patch(const struct output_i8 *output, const struct patch *patch);
