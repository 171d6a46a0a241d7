/* The loops that compute each element by itself. */
#include "runtime/model/loops.h"

static at_status map_from(const struct loop_call *call, int64_t axis, char *const *arrays) {
  const int64_t rank = call->arguments[1], *shape = call->arguments + 2;
  char *next[MAX_ROW_OPERANDS];
  int64_t steps[MAX_ROW_OPERANDS];
  for (size_t i = 0; i <= call->input_count; i++) steps[i] = shape[(1 + i) * rank + axis];
  if (axis + 1 == rank) return call->row(shape[axis], arrays, steps);
  for (int64_t index = 0; index < shape[axis]; index++) {
    for (size_t i = 0; i <= call->input_count; i++) next[i] = arrays[i] + index * steps[i];
    TRY(map_from(call, axis + 1, next));
  }
  return AT_OK;
}

at_status map_loop(const struct loop_call *call) {
  for (int64_t axis = 0; axis < call->arguments[1]; axis++)
    if (!call->arguments[2 + axis]) return AT_OK;
  char *arrays[MAX_ROW_OPERANDS] = {call->outputs[0]};
  for (size_t i = 0; i < call->input_count; i++) arrays[1 + i] = (char *)call->inputs[i];
  return map_from(call, 0, arrays);
}

at_status iota_loop(const struct loop_call *call) {
  for (int64_t i = 0, count = call->arguments[0]; i < count; i++) ((int64_t *)call->outputs[0])[i] = i;
  return AT_OK;
}

/* Steele, Lea and Flood's SplitMix64. */
at_status random_loop(const struct loop_call *call) {
  for (int64_t i = 0; i < call->arguments[0]; i++) {
    uint64_t bits = *call->random += 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    ((float *)call->outputs[0])[i] = (float)((bits ^ bits >> 31) >> 40) * 0x1p-24f;
  }
  return AT_OK;
}

/* Both architectures are little-endian, so a narrower type is a size's first bytes. */
at_status sizes_loop(const struct loop_call *call) {
  const int64_t count = call->arguments[0], bytes = call->arguments[1];
  for (int64_t i = 0; i < count; i++) memcpy((char *)call->outputs[0] + i * bytes, &call->arguments[2 + i], bytes);
  return AT_OK;
}

at_status read_loop(const struct loop_call *call) {
  const int64_t *values = (const int64_t *)call->inputs[0];
  for (int64_t i = 0; i < call->arguments[0]; i++)
    call->sizes[call->arguments[1 + i]] = clamp_index(values[i], -LARGEST_SIZE, LARGEST_SIZE);
  return AT_OK;
}
