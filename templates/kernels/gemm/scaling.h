/* What surrounds an integer product of float32 arrays: measuring and rounding its input, and scaling its sums back. */
#pragma once

#include "kernels/gemm/microkernel_i8.h"
#include "kernels/gemm/strips.h"

/* Squares are added in float32, in this many lanes and chunks on every ISA, so that all find the same scales. */
enum { NORM_LANES = 16, NORM_CHUNK = 4096 };

struct extent {
  float low, high; /* with 0 between them */
  double squares;
};

enum integer_form { AS_INT16, AS_INT8, AS_UINT8 /* plus 128 */ };

/* to = clamp(sum * multiplier * row's scale + bias + residual). What there is for each column has whole vectors. */
struct rescale_args {
  const void *sums; /* int32; or without multipliers float32, and already scaled */
  float *to;
  const float *residual; /* or NULL */
  size_t rows, columns, sum_stride, to_stride, residual_stride;
  const float *multipliers, *bias, *row_scales;
  size_t scale_stride;
  float low, high;

  /* Where zero points are only known at run time, the sums first get start * factor - zero point * row's sum. */
  const int32_t *starts, *zero_points, *row_sums; /* the first and the last may be NULL */
  int32_t start_factor;
};

struct scaling_kernels {
  void (*measure)(struct extent *extents, const float *from, size_t stride, size_t rows, size_t k);
  void (*round)(void *to, const float *from, size_t count, float multiplier, enum integer_form form);
  void (*quantize_blocks)(struct input_block *to, const float *from, size_t k);
  void (*gather)(const struct a_runs *runs); /* of bytes as they are */
  int32_t (*sum)(const char *row, size_t k, enum integer_form form);
  void (*rescale)(const struct rescale_args *args);
};
