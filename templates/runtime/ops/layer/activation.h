/* The function at the end of a layer. */
#pragma once

#include "runtime/ops/epilogue/epilogue.h"

struct activation {
  char name[32]; /* empty for none */
  float parameters[2];
  bool is_function; /* rather than a clamp, or none */
};

/* Checks the description against the library's functions. */
at_status activation_init(struct activation *activation, const at_activation *description);

/* The reverse. The name points into the activation. */
at_activation activation_describe(const struct activation *activation);

/* Adds its step to the epilogue, if it has one. */
void activation_fuse(const struct activation *activation, struct epilogue *epilogue);
