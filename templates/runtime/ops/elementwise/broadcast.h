/* Walks arrays that broadcast against each other, in as few and as long rows as their shapes allow. */
#pragma once

#include "runtime/core/plan.h"

struct broadcast {
  size_t input_count;
  size_t rank; /* at least 2: columns, rows, then the axes that are walked one step at a time */
  size_t dims[AT_MAX_RANK];
  size_t strides[AT_MAX_RANK][AT_MAX_INPUTS]; /* in elements; 0 where an input repeats */
  size_t elements;
  unsigned scalars; /* a bit for each input that repeats along a row */
};

void broadcast_init(struct broadcast *broadcast, const at_shape *output, const at_shape *inputs, size_t count);

/* Rows that lie one after another in the output. */
struct rectangle {
  size_t rows, columns;
  size_t offsets[AT_MAX_INPUTS];
};

/* The largest rectangle at the start of a range of output elements. */
void broadcast_rectangle(const struct broadcast *broadcast, struct range elements, struct rectangle *rectangle);

/* One of `parts` shares of the elements. Shares end on rows, or on cache lines of a long row. */
struct range broadcast_share(const struct broadcast *broadcast, size_t parts, size_t part);
