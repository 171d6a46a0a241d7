#include "runtime/core/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

at_status shape_check(const at_shape *shape, const char *name) {
  if (shape->rank > AT_MAX_RANK)
    return invalid("%s has %zu dimensions, expected at most %d", name, shape->rank, AT_MAX_RANK);
  double elements = 1;
  for (size_t axis = 0; axis < shape->rank; axis++) {
    if (shape->dims[axis] < 0) return invalid("%s has shape %s, expected no negative size", name, SHAPE_TEXT(shape));
    if (shape->dims[axis]) elements *= (double)shape->dims[axis];
  }
  if (elements > 0x1p56) return invalid("%s has shape %s, which no memory can hold", name, SHAPE_TEXT(shape));
  return AT_OK;
}

size_t shape_elements(const at_shape *shape) {
  size_t elements = 1;
  for (size_t axis = 0; axis < shape->rank; axis++) elements *= (size_t)shape->dims[axis];
  return elements;
}

size_t shape_rows(const at_shape *shape) {
  size_t rows = 1;
  for (size_t axis = 0; axis + 1 < shape->rank; axis++) rows *= (size_t)shape->dims[axis];
  return rows;
}

bool dims_equal(struct dims a, struct dims b) {
  return a.rank == b.rank && !memcmp(a.dims, b.dims, a.rank * sizeof *a.dims);
}

void fold_dims(struct dims shape, int64_t sizes[KEY_SIZES]) {
  for (size_t i = 0; i < KEY_SIZES; i++) sizes[i] = 1;
  for (size_t back = 0; back < shape.rank; back++) sizes[min_size(back, KEY_SIZES - 1)] *= shape.dims[shape.rank - 1 - back];
}

double dims_volume(struct dims shape) {
  double volume = 1;
  for (size_t axis = 0; axis < shape.rank; axis++) volume *= (double)shape.dims[axis];
  return volume;
}

bool shape_broadcast(at_shape *result, const at_shape *shape) {
  at_shape wider = {.rank = max_size(result->rank, shape->rank)};
  for (size_t back = 0; back < wider.rank; back++) {
    const int64_t size = broadcast_size(dim_from_end(result, back), dim_from_end(shape, back));
    if (size < 0) return false;
    wider.dims[wider.rank - 1 - back] = size;
  }
  *result = wider;
  return true;
}

const char *shape_text(const at_shape *shape, char text[SHAPE_TEXT_SIZE]) {
  enum { LONGEST_ITEM = 32 };
  size_t axis = 0;
  char *end = text + sprintf(text, "(");
  for (; axis < shape->rank && end + LONGEST_ITEM < text + SHAPE_TEXT_SIZE; axis++)
    end += sprintf(end, "%s%" PRId64, axis ? ", " : "", shape->dims[axis]);
  sprintf(end, "%s)", axis < shape->rank ? ", ..." : axis == 1 ? "," : "");
  return text;
}
