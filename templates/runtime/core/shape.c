#include "runtime/core/shape.h"

#include <inttypes.h>
#include <stdio.h>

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

bool shape_broadcast(at_shape *result, const at_shape *shape) {
  at_shape wider = {.rank = max_size(result->rank, shape->rank)};
  for (size_t back = 0; back < wider.rank; back++) {
    const int64_t a = dim_from_end(result, back), b = dim_from_end(shape, back);
    if (a != b && a != 1 && b != 1) return false;
    wider.dims[wider.rank - 1 - back] = a == 1 ? b : a;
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
