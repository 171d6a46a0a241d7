/* How a tile of int32 sums leaves the registers. */
#pragma once

#include <stddef.h>

#include "kernels/rounding.h"

enum exit_form {
  EXIT_SUMS,   /* as they are */
  EXIT_FLOATS, /* sum * multiplier + bias + residual, clamped */
  EXIT_BYTES,  /* the same, rounded */
};

/* Every pointer is at the tile's first column, and has whole vectors. */
struct exit {
  enum exit_form form;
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
