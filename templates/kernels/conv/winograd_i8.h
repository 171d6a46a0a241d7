/* The contract between the loops of the integer Winograd F(2, 3) and its generated transforms. */
#pragma once

#include "kernels/gemm/scaling.h"

enum { POINTS = 4, POSITIONS = POINTS * POINTS };

struct integer_winograd_kernels {
  /* One tile's pixels, line by line, become a row of int16 for each position. */
  void (*input)(char *to, size_t position_stride, const uint8_t *const pixels[POSITIONS], size_t channels,
                enum integer_form form, int zero_point);

  /* The sums of one line of tiles, for one vector of channels, go to the epilogue's rows from `row` on:
   * `lines` lines, one or two, of `width` pixels. */
  void (*output)(const struct tile_epilogue *epilogue, size_t row, size_t lines, int64_t width, const char *sums,
                 size_t tile_stride, size_t position_stride);
};
