/* The contract between the loops of an elementwise op and its generated kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "kernels/rounding.h"

/* The constants of a kernel on bytes. Each has a loop for every mode. */
struct byte_params {
  int mode;
  float scales[2], offset;
  int32_t zero_points[2];
  struct rounding rounding;
  const uint8_t *table;
  const float *factors; /* with HAS_FACTORS, the second operand of a product: scaled, one for each column */
};

/* The bits of a mode. Each kernel has a loop for every mode, so different kernels reuse a bit. */
enum { SIGNED_FIRST = 1, SIGNED_SECOND = 2 };
enum { SHORT_SCALES = 4 };   /* for adding */
enum { HAS_FACTORS = 4 };    /* for multiplying */
enum { HAS_RECIPROCAL = 1 }; /* in scales[1], for quantizing */

struct map_input {
  const void *data;
  size_t stride; /* from row to row; 0 repeats one row */
};

struct map_args {
  size_t rows, columns;
  const struct map_input *inputs;
  unsigned scalars; /* a bit for each input that has one value for a whole row */
  void *output;
  size_t output_stride;
  bool stream;
  const struct byte_params *params;
};

struct map_kernel {
  size_t arity;
  const char *const *argument_names;
  size_t cost; /* about the instructions that one vector takes */
  void (*run)(const struct map_args *args);
};
