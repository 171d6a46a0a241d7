#include "runtime/ops/elementwise/broadcast.h"

void broadcast_init(struct broadcast *b, const at_plan *plan, const at_shape *inputs, size_t count) {
  const at_shape *output = &plan->output_shapes[0];
  b->input_count = count;
  b->elements = shape_elements(output);
  b->dims[0] = b->dims[1] = 1;
  size_t dense[MAX_ARRAYS];
  for (size_t i = 0; i <= count; i++) dense[i] = b->strides[0][i] = 1;

  for (size_t back = 0; back < output->rank; back++) {
    const size_t size = dim_from_end(output, back);
    if (size == 1) continue;
    /* An axis merges into the one inside it if every array steps through both as through one. */
    size_t strides[MAX_ARRAYS];
    bool merges = b->rank, has_gaps = false, all_repeat = true;
    for (size_t i = 0; i <= count; i++) {
      const at_shape *shape = i < count ? &inputs[i] : output;
      const int64_t *given = i == count ? plan->outputs[0].strides : i < plan->input_count ? plan->inputs[i].strides : NULL;
      strides[i] = dim_from_end(shape, back) == 1 ? 0 : given ? (size_t)given[shape->rank - 1 - back] : dense[i];
      dense[i] *= dim_from_end(shape, back);
      merges = merges && strides[i] == b->strides[b->rank - 1][i] * b->dims[b->rank - 1];
      has_gaps |= strides[i] > 1;
      all_repeat &= i == count || !strides[i];
    }
    /* Kernels need dense rows, in one input at least, so these have one column. */
    if (!b->rank && (has_gaps || all_repeat)) b->rank = 1;
    if (!merges) {
      for (size_t i = 0; i <= count; i++) b->strides[b->rank][i] = strides[i];
      b->dims[b->rank++] = 1;
    }
    b->dims[b->rank - 1] *= size;
  }
  for (size_t i = 0; i < count; i++) b->scalars |= (unsigned)!b->strides[0][i] << i;
  b->rank = max_size(b->rank, 2);
}

void broadcast_rectangle(const struct broadcast *b, struct range elements, struct rectangle *rectangle) {
  size_t column = 0, row = 0;
  for (size_t i = 0; i <= b->input_count; i++) rectangle->offsets[i] = 0;
  for (size_t axis = 0, rest = elements.begin; rest; axis++) {
    const size_t index = rest < b->dims[axis] ? rest : rest % b->dims[axis];
    rest = rest < b->dims[axis] ? 0 : rest / b->dims[axis];
    for (size_t i = 0; i <= b->input_count; i++) rectangle->offsets[i] += index * b->strides[axis][i];
    if (axis == 0) column = index;
    if (axis == 1) row = index;
  }
  const size_t count = elements.end - elements.begin, width = b->dims[0], rows_left = b->dims[1] - row;
  rectangle->columns = min_size(width - column, count);
  rectangle->rows = rectangle->columns < width ? 1 : count >= rows_left * width ? rows_left : count / width;
}
