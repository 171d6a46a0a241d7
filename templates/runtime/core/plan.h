/* What all plans share. Each op's own plan starts with this record. */
#pragma once

#include "runtime/core/dispatch.h"
#include "runtime/core/threadpool.h"
#include "runtime/core/quant.h"
#include "runtime/core/shape.h"

struct operand {
  at_dtype dtype;
  size_t bytes, element_bytes;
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

/* The output comes first. */
at_status plan_set_output(at_plan *plan, const at_shape *shape, at_dtype dtype);
void plan_add_input(at_plan *plan, const at_shape *shape, at_dtype dtype, bool may_be_output);

/* "op float32 rest", or "8-bit op int8>uint8 rest" from the first input and the output. */
void name_kind(struct signature *signature, const at_plan *plan, const char *op, const char *rest);

/* Chooses the variant, and as many threads as about that many vector instructions can keep busy. */
at_status plan_choose(at_plan *plan, const struct signature *signature, applies_function *applies,
                      double vector_instructions);

/* How many tasks to cut a run into. */
size_t plan_tasks(const at_plan *plan);

/* A run without checks, for a caller that has its own scratch space, on a cache line. */
size_t plan_scratch_bytes(const at_plan *plan);
void plan_execute(const at_plan *plan, const void *const *inputs, void *output, char *scratch);
