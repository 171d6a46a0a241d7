/* A user's own kernel, compiled for one entry of the workload. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct custom_array {
  int dtype; /* an at_dtype: a user's code does not see the library's own headers */
  size_t rank;
  const int64_t *dims;
};

struct custom_kernel {
  const char *fields; /* words such as "rows=8 eps=1e-06" */
  size_t input_count;
  const struct custom_array *inputs;
  struct custom_array output;
  size_t parallel_size; /* what the calls of one run divide among them */
  size_t scratch_bytes; /* for each thread */
  void (*run)(const void *const *inputs, void *output, size_t begin, size_t end, void *scratch);
};
