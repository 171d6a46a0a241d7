/* Plans a linear layer or a convolution whose variant has the shape compiled in. */
#pragma once

#include "runtime/ops/layer/layer.h"

/* Whether the chosen variant is one, and for just these operands. If it is one for others, the default takes its place. */
bool takes_whole_layer(at_plan *plan);

/* No op's own plan is smaller, so this can take its place. */
struct whole_layer_plan {
  at_plan base;
  struct epilogue epilogue;
  const float *weights;
  size_t inputs, outputs; /* floats in each image */
};

at_status plan_whole_layer(at_plan *plan, size_t images);
