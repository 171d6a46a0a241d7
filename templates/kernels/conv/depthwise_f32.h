/* The contract between the loops of a depthwise convolution and its generated kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "kernels/conv/axis.h"

/* One output row, for a block of channels. Every pointer is at the block's first channel. */
struct depthwise_args {
  const float *const *lines; /* those under the window that lie within the image */
  size_t line_count;
  struct axis x;
  size_t channels, pixel_stride, output_stride; /* the residual has the output's */
  const float *weights; /* [vector of channels][tap][lane], at the taps of lines[0] */
  size_t weight_stride; /* from one vector of channels to the next */
  const float *bias, *residual;
  float *output;
  float low, high;
  const char *ahead; /* memory to draw into L2 meanwhile */
  size_t ahead_lines; /* of it, for each tile and vector of channels. If any, the next output row too. */
};

struct depthwise_kernel {
  size_t lanes, pixels;
  int64_t taps, stride; /* along a row, with no dilation; or zeros, for any window */
  void (*row)(const struct depthwise_args *args);
};
