#include "runtime/model/copy.h"

#include <string.h>

#include "kernels/gemm/reorder.h"
#include "runtime/ops/common/bytes.h"

enum { WORD = sizeof(float) }; /* signed, as a reflection's stride is */

static void copy_row(const struct copy *c, const char *from, char *to) {
  const ptrdiff_t count = c->sizes[c->rank - 1], in = c->from_strides[c->rank - 1], out = c->to_strides[c->rank - 1];
  if (c->converts)
    for (ptrdiff_t i = 0; i < count; i++) ((float *)to)[i * out] = (float)((const int32_t *)from)[i * in];
  else if (in == 1 && out == 1)
    memcpy(to, from, count * c->element_bytes);
  else if (c->element_bytes == 1)
    for (ptrdiff_t i = 0; i < count; i++) to[i * out] = from[i * in];
  else
    for (ptrdiff_t i = 0; i < count; i++) memcpy(to + i * out * WORD, from + i * in * WORD, WORD);
}

/* The axis along which the source is dense, if the target is so along the last; else the rank. */
static size_t transposed_axis(const struct copy *c) {
  const size_t last = c->rank - 1;
  for (size_t axis = 0; axis < last && c->to_strides[last] == 1 && c->from_strides[last] > 1; axis++)
    if (c->from_strides[axis] == 1) return axis;
  return c->rank;
}

static void transpose(const struct isa *isa, const struct copy *c, size_t axis, const char *from, char *to) {
  const size_t rows = c->sizes[c->rank - 1], stride = c->from_strides[c->rank - 1];
  if (c->element_bytes == 1)
    transpose_bytes((uint8_t *)to, c->to_strides[axis], (const uint8_t *)from, stride, rows, c->sizes[axis]);
  else
    isa->reorder->transpose((float *)to, c->to_strides[axis], (const float *)from, stride, rows, c->sizes[axis], rows);
}

static void copy_from(const struct isa *isa, const struct copy *c, size_t axis, size_t transposed, const char *from, char *to) {
  const ptrdiff_t bytes = c->element_bytes;
  if (axis + 1 == c->rank && transposed < c->rank)
    transpose(isa, c, transposed, from, to);
  else if (axis + 1 == c->rank)
    copy_row(c, from, to);
  else
    for (ptrdiff_t i = 0; i < (axis == transposed ? 1 : (ptrdiff_t)c->sizes[axis]); i++)
      copy_from(isa, c, axis + 1, transposed, from + i * c->from_strides[axis] * bytes, to + i * c->to_strides[axis] * bytes);
}

void run_copy(const struct isa *isa, const struct copy *c, const char *from, char *to) {
  for (size_t axis = 0; axis < c->rank; axis++)
    if (!c->sizes[axis]) return;
  copy_from(isa, c, 0, transposed_axis(c), from + c->from_offset * c->element_bytes, to + c->to_offset * c->element_bytes);
}
