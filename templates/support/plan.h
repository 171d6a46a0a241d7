/* What all plans share. Each op's own plan starts with this record. */
#pragma once

#include "support/dispatch.h"
#include "support/pool.h"
#include "support/shape.h"

struct operand {
  size_t bytes, alignment;
  bool may_be_output; /* the kernels read each element before they write its place */
};

/* One run: arrays that are aligned and do not overlap, and somewhere to work. */
struct run {
  const void *const *inputs;
  void *output;
  struct team team;
  void *shared; /* scratch space of the whole team */
};

struct at_plan {
  void (*execute)(const at_plan *plan, const struct run *run); /* never called for an empty output */
  struct choice choice;
  at_layer *layer; /* kept alive by the plan, or NULL */
  size_t threads, scratch_bytes, shared_bytes;
  size_t input_count;
  struct operand inputs[AT_MAX_INPUTS], output;
  at_shape output_shape;
};

/* Fills a zeroed plan from our own copy of the descriptor. */
typedef at_status plan_builder(at_plan *plan, const void *descriptor);

/* The body of every public plan function: checks the CPU, builds, and cleans up after a failure. */
at_status plan_create(plan_builder *build_plan, size_t plan_size, const void *descriptor,
                      size_t descriptor_size, at_plan **result);

void plan_add_input(at_plan *plan, const at_shape *shape, bool may_be_output);
at_status plan_set_output(at_plan *plan, const at_shape *shape);

/* Chooses the variant, and as many threads as about that many vector instructions can keep busy. */
at_status plan_choose(at_plan *plan, const struct signature *signature, applies_function *applies,
                      double vector_instructions);

/* How many tasks to cut a run into. */
size_t plan_tasks(const at_plan *plan);
