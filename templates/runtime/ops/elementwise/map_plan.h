/* Runs a map kernel over the rectangles of a broadcast. Shared by functions, batch norm and quantization. */
#pragma once

#include "runtime/ops/elementwise/broadcast.h"
#include "kernels/elementwise/map.h"

struct map_plan {
  at_plan base;
  struct broadcast broadcast;
  const void *constants[AT_MAX_INPUTS]; /* the kernel's inputs after those of a run */
  size_t piece;                         /* if not zero, the most elements in a rectangle */
  bool streams;

  /* NULL to run the kernel as it is; else with more work, of so many instructions for a vector. */
  size_t further_cost;
  void (*run_rectangle)(const struct map_plan *plan, const struct map_args *args, void *scratch);

  at_quant input_quants[AT_MAX_INPUTS], output_quant;
  struct byte_terms terms;
  uint8_t table[256];
};

/* Finishes a plan whose operands and broadcast are set. */
at_status map_plan_choose(struct map_plan *plan, const struct signature *signature);

/* Plans, runs and frees: the body of each function's own entry in the C API. */
at_status run_function(const char *name, size_t input_count, const void *const *inputs, float *out, size_t count);
