/* The contract between the loops of a quantized depthwise convolution and its generated kernels.
 *
 * A kernel first spreads each input line into kgroups: for every channel, the two or four neighbouring taps
 * that one lane of a dot step takes. The padding at the sides and the stride are then gone.
 */
#pragma once

#include <stdbool.h>

#include "kernels/conv/axis.h"
#include "kernels/gemm/epilogue_i8.h"

/* Where the kgroups of a line lie. Output pixel x takes the kgroups x + i * step, for each i below `across`. */
struct spreading {
  size_t across, step;
  size_t runs, run_kgroups; /* one run for every i, or one for each */
  size_t line_bytes;      /* in the ring */
  size_t ring_lines;
};

/* Some output rows of one image, for one kernel's width of channels. */
struct integer_depthwise_args {
  const uint8_t *const *lines; /* from first_line on. A whole width may be read at every pixel. */
  int64_t first_line, first_row, rows;
  struct axis y, x;
  size_t channel, pixel_stride;
  bool is_signed;
  uint8_t zero_point;
  const char *weights; /* kgroups, [tap down][across][channel] */
  struct spreading spreading;
  char *ring;
  const char **kgroups; /* room for a pointer for each kgroup of the window */
  struct tile_epilogue epilogue;   /* whose rows are the pixels */
};

struct integer_depthwise_kernel {
  size_t channels, pixels;
  size_t taps; /* in a kgroup */
  void (*rows)(const struct integer_depthwise_args *args);
};
