/* The function at the end of a layer. */
#pragma once

#include "runtime/core/base.h"

struct activation {
  char name[32]; /* empty for none */
  float parameters[2];
  bool clamps;     /* to low and high, in registers */
  float low, high; /* infinite if it does not */
  const struct map_kernel *function; /* any other runs over finished blocks, while they are in cache */
};

at_status activation_resolve(struct activation *activation, const at_activation *description);

/* Applies activation->function in place. */
void activation_apply(const struct activation *activation, float *values, size_t rows, size_t columns,
                      size_t stride);

/* For signatures. ACTIVATION_TEXT lasts to the end of the enclosing block. */
enum { ACTIVATION_TEXT_SIZE = 64 };
const char *activation_text(const struct activation *activation, char text[ACTIVATION_TEXT_SIZE]);
#define ACTIVATION_TEXT(activation) activation_text(activation, (char[ACTIVATION_TEXT_SIZE]){0})
