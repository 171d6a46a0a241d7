/* Copies a box of elements: what transposes, concatenations and padding come to. */
#pragma once

#include "runtime/core/context.h"

/* Offsets and strides count elements. There is at least one axis. */
struct copy {
  size_t element_bytes, rank;
  const size_t *sizes;
  const ptrdiff_t *from_strides, *to_strides;
  size_t from_offset, to_offset;
  bool converts; /* from int32 to float32 */
};

void run_copy(const struct isa *isa, const struct copy *copy, const char *from, char *to);
