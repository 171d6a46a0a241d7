/* The contract between the loops of a quantized depthwise convolution and its generated kernels.
 *
 * A kernel first spreads each input line into cells: for every channel, a pair of neighbouring taps as
 * int16, less the zero point. Padding is then zero, the stride is gone, and one dot step takes two taps.
 */
#pragma once

#include <stdbool.h>

#include "conv/axis.h"
#include "integer/exit.h"

/* Where the cells of a line lie. Pair p of output pixel x is cell x + p * pair_step. */
struct spreading {
  size_t pairs, pair_step;
  size_t runs, run_cells; /* one run that all pairs share, or one for each */
  size_t line_bytes;      /* in the ring */
  size_t ring_mask;
};

/* Some output rows of one image, for one kernel's width of channels. */
struct integer_depthwise_args {
  const uint8_t *const *lines; /* from first_line on. A whole width may be read at every pixel. */
  int64_t first_line, first_row, rows;
  struct axis y, x;
  size_t channel, pixel_stride;
  bool is_signed;
  uint8_t zero_point;
  const int16_t *weights; /* [tap down][pair across][channel][2] */
  struct spreading spreading;
  char *ring;
  const char **cells; /* room for a pointer for each pair of the window */
  struct exit exit;   /* whose rows are the pixels */
};

struct integer_depthwise_kernel {
  size_t channels, pixels;
  void (*rows)(const struct integer_depthwise_args *args);
};
