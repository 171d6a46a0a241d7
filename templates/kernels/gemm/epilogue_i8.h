/* How a tile of int32 sums leaves the registers. */
#pragma once

#include <stddef.h>

#include "kernels/rounding.h"

enum store_form {
  STORE_SUMS,   /* as they are */
  STORE_FLOATS, /* sum * multiplier + bias + residual, clamped */
  STORE_BYTES,  /* the same, rounded */
};

/* Every pointer is at the tile's first column, and has whole vectors. */
struct tile_epilogue {
  enum store_form form;
  char *to;
  size_t stride; /* in bytes */
  const float *multipliers, *bias;

  const uint8_t *residual; /* or NULL. It adds ((byte ^ flip) - zero_point) * multiplier. */
  size_t residual_stride;
  int32_t residual_flip, residual_zero_point;
  float residual_multiplier;

  float low, high;
  struct rounding rounding;
};
