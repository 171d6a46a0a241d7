/* Walks arrays that broadcast against each other, in as few and as long rows as their shapes and strides allow. */
#pragma once

#include "runtime/core/plan.h"

enum { MAX_ARRAYS = AT_MAX_INPUTS + 1 };

/* The arrays are the inputs, and then the output. */
struct broadcast {
  size_t input_count;
  size_t rank; /* at least 2: columns, rows, then the axes that are walked one step at a time */
  size_t dims[AT_MAX_RANK + 1];
  size_t strides[AT_MAX_RANK + 1][MAX_ARRAYS]; /* in elements; 0 where an input repeats */
  size_t elements;
  unsigned scalars; /* a bit for each input that repeats along a row */
};

/* For a plan whose operands are set. Inputs beyond the plan's own are dense. */
void broadcast_init(struct broadcast *broadcast, const at_plan *plan, const at_shape *inputs, size_t count);

/* Rows that follow one another in the output. */
struct rectangle {
  size_t rows, columns;
  size_t offsets[MAX_ARRAYS];
};

/* The largest rectangle at the start of a range of output elements. */
void broadcast_rectangle(const struct broadcast *broadcast, struct range elements, struct rectangle *rectangle);
