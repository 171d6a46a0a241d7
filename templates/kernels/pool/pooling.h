/* The contract between the loops of pooling and its generated kernels. */
#pragma once

#include <stddef.h>

/* One output pixel. Its window is already clipped to the image. */
struct pooling_args {
  const void *corner, *end; /* of the window, and of the whole input */
  size_t rows, columns, line_stride, pixel_stride, channels;
  double share;     /* of each value in an average */
  float zero_point; /* an average of bytes takes it off each, and gives floats */
  void *output;
};

struct pooling_kernel {
  void (*pixel)(const struct pooling_args *args);
};
