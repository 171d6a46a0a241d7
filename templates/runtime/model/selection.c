/* The loops that pick elements by their values. autotune/graph/selection.py has their references. */
#include "runtime/core/quant.h"
#include "runtime/model/loops.h"
#include "runtime/model/scalars.h"

struct ranking {
  const void *values;
  at_dtype dtype;
  bool largest;
};

/* Keys are ordered as their values are, with a NaN on top. */
static inline uint64_t real_key(double x) {
  uint64_t bits;
  x += 0.0; /* which turns -0 into 0 */
  memcpy(&bits, &x, sizeof bits);
  return x != x ? UINT64_MAX : bits >> 63 ? ~bits : bits | 1ull << 63;
}

static inline uint64_t signed_key(int64_t x) { return (uint64_t)x ^ 1ull << 63; }

static inline uint64_t key_of(const struct ranking *r, int64_t i) {
  if (r->dtype == AT_FLOAT32) return real_key(((const float *)r->values)[i]);
  switch (r->dtype) {
    case AT_FLOAT64: return real_key(((const double *)r->values)[i]);
    case AT_INT8: return signed_key(((const int8_t *)r->values)[i]);
    case AT_INT16: return signed_key(((const int16_t *)r->values)[i]);
    case AT_INT32: return signed_key(((const int32_t *)r->values)[i]);
    case AT_INT64: return signed_key(((const int64_t *)r->values)[i]);
    case AT_UINT16: return ((const uint16_t *)r->values)[i];
    case AT_UINT32: return ((const uint32_t *)r->values)[i];
    case AT_UINT64: return ((const uint64_t *)r->values)[i];
    default: return ((const uint8_t *)r->values)[i];
  }
}

static inline uint64_t merit(const struct ranking *r, int64_t i) { return r->largest ? key_of(r, i) : ~key_of(r, i); }

static inline bool beats(const struct ranking *r, int64_t a, int64_t b) {
  const uint64_t first = merit(r, a), second = merit(r, b);
  return first > second || (first == second && a < b);
}

/* In the heap, each index is worse than those below it. */
static void sift_down(const struct ranking *r, int64_t *heap, int64_t count, int64_t place) {
  const int64_t index = heap[place];
  for (int64_t child; (child = 2 * place + 1) < count; place = child) {
    child += child + 1 < count && beats(r, heap[child], heap[child + 1]);
    if (!beats(r, index, heap[child])) break;
    heap[place] = heap[child];
  }
  heap[place] = index;
}

static void make_heap(const struct ranking *r, int64_t *heap, int64_t count) {
  for (int64_t place = count / 2; place--;) sift_down(r, heap, count, place);
}

/* The best comes first. */
static void sort_heap(const struct ranking *r, int64_t *heap, int64_t count) {
  while (--count > 0) {
    const int64_t worst = heap[0];
    heap[0] = heap[count], heap[count] = worst;
    sift_down(r, heap, count, 0);
  }
}

at_status top_k_loop(const struct loop_call *call) {
  const int64_t rows = call->arguments[0], length = call->arguments[1], k = call->arguments[2];
  const at_dtype dtype = (at_dtype)call->arguments[4];
  for (int64_t row = 0; row < rows && k; row++) {
    const struct ranking r = {(const char *)call->inputs[0] + row * length * dtype_bytes(dtype), dtype, call->arguments[3]};
    int64_t *heap = (int64_t *)call->outputs[0] + row * k;
    for (int64_t i = 0; i < k; i++) heap[i] = i;
    make_heap(&r, heap, k);
    uint64_t worst = merit(&r, heap[0]);
    for (int64_t i = k; i < length; i++)
      if (merit(&r, i) > worst) heap[0] = i, sift_down(&r, heap, k, 0), worst = merit(&r, heap[0]);
    sort_heap(&r, heap, k);
  }
  return AT_OK;
}

at_status nonzero_loop(const struct loop_call *call) {
  int64_t *places = (int64_t *)call->outputs[0], found = 0;
  for (int64_t i = 0; i < call->arguments[0]; i++)
    if (((const uint8_t *)call->inputs[0])[i]) places[found++] = i;
  *(int64_t *)call->outputs[1] = found;
  return AT_OK;
}

/* A box is any two opposite corners. */
static bool overlap(const float *a, const float *b, float limit) {
  float shared = 1, areas[2] = {1, 1};
  for (int axis = 0; axis < 2; axis++) {
    const bool a_rises = a[axis] < a[axis + 2], b_rises = b[axis] < b[axis + 2];
    const float a_start = a[axis + 2 * !a_rises], a_end = a[axis + 2 * a_rises];
    const float b_start = b[axis + 2 * !b_rises], b_end = b[axis + 2 * b_rises];
    const float side = (a_end < b_end ? a_end : b_end) - (a_start > b_start ? a_start : b_start);
    if (!(side > 0)) return false;
    shared *= side, areas[0] *= a_end - a_start, areas[1] *= b_end - b_start;
  }
  return shared / (areas[0] + areas[1] - shared) > limit;
}

at_status nms_loop(const struct loop_call *call) {
  const int64_t images = call->arguments[0], classes = call->arguments[1], count = call->arguments[2];
  const int64_t most = *(const int64_t *)call->inputs[2];
  const float most_overlap = *(const float *)call->inputs[3], least_score = *(const float *)call->inputs[4];
  int64_t(*rows)[3] = (int64_t(*)[3])call->outputs[0], *order = (int64_t *)call->outputs[2], found = 0;
  for (int64_t list = 0; list < images * classes && count; list++) {
    const float *boxes = (const float *)call->inputs[0] + list / classes * count * 4;
    const float *scores = (const float *)call->inputs[1] + list * count;
    const struct ranking r = {scores, AT_FLOAT32, true};
    int64_t candidates = 0;
    for (int64_t i = 0; i < count; i++)
      if (!(scores[i] <= least_score)) order[candidates++] = i;
    make_heap(&r, order, candidates);
    sort_heap(&r, order, candidates);
    for (int64_t i = 0, first = found; i < candidates && found - first < most; i++) {
      int64_t kept = first;
      while (kept < found && !overlap(boxes + 4 * rows[kept][2], boxes + 4 * order[i], most_overlap)) kept++;
      if (kept == found) rows[found][0] = list / classes, rows[found][1] = list % classes, rows[found++][2] = order[i];
    }
  }
  *(int64_t *)call->outputs[1] = found;
  return AT_OK;
}
