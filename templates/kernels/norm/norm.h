/* The contract between the plan of a norm and its generated kernels. */
#pragma once

#include <stddef.h>

/* out = norm(x + residual) * weight + bias, row by row. Strides count elements. */
struct norm_args {
  size_t rows, columns;
  const float *x, *residual, *weight, *bias; /* all but x may be NULL */
  float *out;
  float *sum; /* gets x + residual, if there is a residual */
  size_t x_stride, residual_stride, out_stride, sum_stride;
  double eps;
};

struct norm_kernel {
  void (*run)(const struct norm_args *args);
};
