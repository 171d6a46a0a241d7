/* How a window moves along one axis of an image. */
#pragma once

#include <stdint.h>

/* Tap t of output o reads input o * stride + t * dilation - before, if there is one. In a transposed
 * convolution the two change places: input i adds to output i * stride + t * dilation - before. */
struct axis {
  int64_t in, out, kernel, stride, dilation, before, after;
};

static inline int64_t axis_span(const struct axis *axis) { return (axis->kernel - 1) * axis->dilation + 1; }
