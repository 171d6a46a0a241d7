/* What the tuner writes into steps.c: a model as a list of steps between places in memory. */
#pragma once

#include "runtime/model/copy.h"
#include "runtime/ops/layer/layer.h"

struct place {
  enum { ARENA, CONSTANT, INPUT, OUTPUT } where;
  size_t index;  /* of the model's input or output */
  size_t offset; /* in bytes */
};

/* A step is either a copy, or an op with all that its plan is created and reshaped from. */
struct step {
  const struct copy *copy;
  const struct op *op;
  const void *descriptor;
  const at_layer_desc *layer; /* or NULL. The `data` of its tensors are offsets into the file of weights. */
  struct reshape reshape;
  size_t input_count, output_count;
  const struct place *inputs, *outputs;
};

extern const struct program {
  at_model_info info; /* a library without a model has no outputs */
  const struct step *steps;
  size_t arena_bytes, weight_bytes;
  uint64_t identity; /* of the files that belong to these steps */
} program;
