/* The steps of a model that no tuned kernel runs. Each comment lists the loop's arguments. */
#pragma once

#include "runtime/core/context.h"
#include "runtime/model/sizes.h"

enum { MAX_ROW_OPERANDS = 4 };

/* One function along a row, in order. The output is the first of the arrays, whose steps count bytes. */
typedef at_status row_function(size_t count, char *const *arrays, const int64_t *steps);

struct loop_call {
  const int64_t *arguments;
  const void *const *inputs;
  void *const *outputs;
  size_t input_count;
  row_function *row;
  const struct context *context;
  int64_t *sizes;   /* the model's table */
  uint64_t *random; /* the generator's state */
};

typedef at_status loop_function(const struct loop_call *call);

/* The element's bytes, the rank, the shape, and the strides in bytes of the output and of each input. */
loop_function copy_loop, map_loop;

/* The count. iota gives int64 from 0, and random gives float32 from 0 to below 1. */
loop_function iota_loop, random_loop;

/* The count, the element's bytes, and the values. */
loop_function sizes_loop;

/* The count, and the slot that each element of the input goes to. */
loop_function read_loop;

/* The count, and the size that the indices are for. */
loop_function wrap_indices_loop;

/* The tables, the rows in each, the indices, and the bytes in a row. */
loop_function gather_loop;

/* The output's rows, the indices, the elements in a row, and the bytes in an element. */
loop_function scatter_loop;

/* The rows, their length, k, whether the largest win, and the dtype. */
loop_function top_k_loop;

/* The count. It gives the places, and how many there are. */
loop_function nonzero_loop;

/* The images, the classes, the boxes, and the output's room. It gives rows of three, their count, and scratch. */
loop_function nms_loop;
