/* Small products and layers whose shapes are compiled in. */
#pragma once

#include "runtime/core/base.h"

struct whole_product {
  size_t m, n, k;
  at_status (*run)(const void *a, const void *b, void *c); /* it never fails; the status lets a caller jump to it */
};

/* For one dense NHWC image. The rows of a linear layer are an image of one line. */
struct whole_layer_args {
  const float *input, *weights, *bias, *residual; /* the weights are one panel of whole vectors */
  float *output, *padded;
  float low, high;
};

struct whole_layer {
  size_t lanes, padded_bytes;
  void (*run)(const struct whole_layer_args *args);
};
