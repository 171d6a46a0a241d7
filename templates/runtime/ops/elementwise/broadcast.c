#include "runtime/ops/elementwise/broadcast.h"

void broadcast_init(struct broadcast *b, const at_shape *output, const at_shape *inputs, size_t count) {
  *b = (struct broadcast){.input_count = count, .dims = {1, 1}, .elements = shape_elements(output)};
  size_t inner_elements[AT_MAX_INPUTS];
  for (size_t i = 0; i < count; i++) inner_elements[i] = b->strides[0][i] = 1;

  /* Neighbouring axes merge if the same inputs repeat along both. */
  for (size_t back = 0, previous = SIZE_MAX; back < output->rank; back++) {
    const size_t size = dim_from_end(output, back);
    if (size == 1) continue;
    unsigned repeating = 0;
    for (size_t i = 0; i < count; i++) repeating |= (unsigned)(dim_from_end(&inputs[i], back) == 1) << i;
    if (repeating != previous) {
      if (!b->rank) b->scalars = repeating;
      for (size_t i = 0; i < count; i++) b->strides[b->rank][i] = repeating >> i & 1 ? 0 : inner_elements[i];
      b->dims[b->rank++] = 1;
    }
    previous = repeating;
    b->dims[b->rank - 1] *= size;
    for (size_t i = 0; i < count; i++) inner_elements[i] *= dim_from_end(&inputs[i], back);
  }
  b->rank = max_size(b->rank, 2);
}

void broadcast_rectangle(const struct broadcast *b, struct range elements, struct rectangle *rectangle) {
  size_t column = 0, row = 0;
  for (size_t i = 0; i < b->input_count; i++) rectangle->offsets[i] = 0;
  for (size_t axis = 0, rest = elements.begin; rest; axis++) {
    const size_t index = rest < b->dims[axis] ? rest : rest % b->dims[axis];
    rest = rest < b->dims[axis] ? 0 : rest / b->dims[axis];
    for (size_t i = 0; i < b->input_count; i++) rectangle->offsets[i] += index * b->strides[axis][i];
    if (axis == 0) column = index;
    if (axis == 1) row = index;
  }
  const size_t count = elements.end - elements.begin, width = b->dims[0], rows_left = b->dims[1] - row;
  rectangle->columns = min_size(width - column, count);
  rectangle->rows = rectangle->columns < width ? 1 : count >= rows_left * width ? rows_left : count / width;
}

struct range broadcast_share(const struct broadcast *b, size_t parts, size_t part) {
  enum { MANY_ROWS = 16 };
  if (parts == 1) return (struct range){0, b->elements};
  const size_t unit = b->elements >= MANY_ROWS * parts * b->dims[0] ? b->dims[0] : CACHE_LINE;
  const struct range units = share_of(divide_up(b->elements, unit), parts, part);
  return (struct range){min_size(units.begin * unit, b->elements), min_size(units.end * unit, b->elements)};
}
