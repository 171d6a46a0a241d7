/* The contract between the plan of a resize and its generated kernels. */
#pragma once

#include <stddef.h>

/* The two neighbours of an output pixel along one axis, and the weight of the second. */
struct tap {
  size_t first, second;
  float weight;
};

/* Each writes one line of `pixels` pixels, which lie `stride` apart. The lines that they read are dense. */
struct resize_kernels {
  void (*pick)(float *out, size_t stride, const float *line, const struct tap *taps, size_t pixels, size_t channels);
  void (*stretch)(float *out, const float *line, const struct tap *taps, size_t pixels, size_t channels);
  void (*blend)(float *out, size_t stride, const float *a, const float *b, float weight, size_t pixels, size_t channels);
};
