/* The contract between the loops of the reductions and softmax, and their generated kernels. */
#pragma once

#include <stddef.h>

enum { STRIP_COLUMNS = 1024, STRIP_SCRATCH_BYTES = STRIP_COLUMNS * (sizeof(double) + sizeof(float)) };

/* A mean may read bytes, whose integers it takes as they are. */
struct reduce_kernels {
  /* Along each of `rows` dense rows. */
  void (*along_rows)(float *out, const void *in, size_t rows, size_t length);

  /* Down each of at most STRIP_COLUMNS columns, whose `length` values lie `stride` apart. */
  void (*down_columns)(float *out, const void *in, size_t length, size_t stride, size_t columns, void *scratch);
};
