/* Loops that do nothing but use one part of the machine. */
#pragma once

#include <stddef.h>

struct probes {
  double (*multiply_add)(size_t iterations, float *sink); /* gives the operations done */
  double (*dot_int8)(size_t iterations, float *sink);
  double (*dot_int16)(size_t iterations, float *sink);
  void (*copy)(float *to, const float *from, size_t count);
  void (*read)(float *sink, const float *from, size_t count);
};
