/* Copies that change the order of a float32 matrix. Strides count elements. */
#pragma once

#include <stddef.h>

struct reorder_kernels {
  /* to[row][column] = from[row][column], with zeros from `columns` up to `padded_columns`. */
  void (*copy)(float *to, size_t to_stride, const float *from, size_t from_stride, size_t rows, size_t columns,
               size_t padded_columns);

  /* to[column][row] = from[row][column], with zeros from `rows` up to `padded_rows`. */
  void (*transpose)(float *to, size_t to_stride, const float *from, size_t from_stride, size_t rows,
                    size_t columns, size_t padded_rows);

  /* Weights [output][channel][tap] become one panel [tap][channel][output], `width` outputs across. */
  void (*pack_filters)(float *to, size_t width, const float *from, size_t outputs, size_t channels, size_t taps);
};
