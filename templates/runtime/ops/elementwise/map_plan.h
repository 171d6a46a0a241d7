/* Runs a map kernel over the rectangles of a broadcast. Shared by functions, batch norm and quantization. */
#pragma once

#include "kernels/elementwise/map.h"
#include "runtime/ops/elementwise/broadcast.h"

struct map_plan {
  at_plan base;
  struct broadcast broadcast;
  const void *constants[AT_MAX_INPUTS]; /* the kernel's inputs after those of a run */
  size_t piece;                         /* if not zero, the most elements in a rectangle */
  bool streams;

  /* NULL to run the kernel as it is. It may take for granted that the rows of a rectangle lie end to end. */
  void (*run_rectangle)(const struct map_plan *plan, const struct map_args *args, void *scratch);

  at_quant input_quants[AT_MAX_INPUTS], output_quant;
  struct byte_params params;
  uint8_t table[256];
};

/* Finishes a plan whose operands and broadcast are set. One vector takes about `cost` instructions. */
at_status map_plan_choose(struct map_plan *plan, const void *key, size_t cost);
