/* Runs a map kernel over the rectangles of a broadcast. Shared by functions and batch norm. */
#pragma once

#include "elementwise/broadcast.h"
#include "elementwise/map.h"
#include "support/activation.h"

struct map_plan {
  at_plan base;
  struct broadcast broadcast;
  const float *constants[AT_MAX_INPUTS]; /* the kernel's inputs after those of a run */
  const struct activation *activation;   /* one whose function follows the kernel, or NULL */
};

/* Finishes a plan whose operands and broadcast are set. */
at_status map_plan_choose(struct map_plan *plan, const struct signature *signature);

/* Plans, runs and frees: the body of each function's own entry in the C API. */
at_status run_function(const char *name, size_t input_count, const void *const *inputs, float *out, size_t count);
