/* What the tuner writes into steps.c: a model as a list of steps between places in memory. */
#pragma once

#include "runtime/model/copy.h"
#include "runtime/ops/layer/layer.h"

struct place {
  enum { ARENA, CONSTANT, INPUT, OUTPUT } where;
  size_t at; /* an offset into the arena or the weights, or an index */
};

/* A step has either a copy or a plan. `weights` is the mapped file. */
struct step {
  const struct copy *copy;
  at_status (*make_layer)(const char *weights, at_layer **layer); /* NULL if it has no weights */
  at_status (*make_plan)(at_layer *layer, at_plan **plan);
  size_t input_count;
  const struct place *inputs;
  struct place output;
};

extern const struct program {
  at_model_info info; /* a library without a model has no outputs */
  const struct step *steps;
  size_t arena_bytes, weight_bytes;
  uint64_t identity; /* of the files that belong to these steps */
} program;
