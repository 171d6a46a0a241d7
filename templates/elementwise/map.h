/* The contract between the loops of an elementwise op and its generated kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct map_input {
  const float *data;
  size_t stride; /* from row to row; 0 repeats one row */
};

struct map_args {
  size_t rows, columns;
  const struct map_input *inputs;
  unsigned scalars; /* a bit for each input that has one value for a whole row */
  float *output;
  size_t output_stride;
  bool stream;
};

struct map_kernel {
  size_t arity;
  const char *const *argument_names;
  size_t cost; /* about the instructions that one vector takes */
  void (*run)(const struct map_args *args);
};

/* The default kernel of a function, or NULL if the library has none of that name. */
const struct map_kernel *map_function(const char *name);
