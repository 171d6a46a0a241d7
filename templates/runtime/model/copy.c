/* Copies a box of elements: what transposes, concatenations and padding come to. */
#include "kernels/gemm/reorder.h"
#include "runtime/model/loops.h"
#include "runtime/ops/common/bytes.h"

enum { SHORT_ROW = 8, BYTES_PER_THREAD = 1 << 16 };

struct axis {
  int64_t size, to, from; /* the strides count bytes */
};

/* The last two axes are a matrix, which `copy_matrix` copies in one go. */
struct copy {
  const struct isa *isa;
  int64_t bytes;
  size_t rank, tasks, shared_axis;
  struct axis axes[AT_MAX_RANK + 1];
  char *to;
  const char *from;
};

static inline void copy_elements(struct axis rows, struct axis columns, char *to, const char *from, size_t bytes) {
  for (int64_t row = 0; row < rows.size; row++)
    for (int64_t i = 0; i < columns.size; i++)
      memcpy(to + row * rows.to + i * columns.to, from + row * rows.from + i * columns.from, bytes);
}

/* What a shuffle of two groups of channels comes to. A transposing kernel would use two of its lanes. */
static void interleave(uint32_t *restrict to, const uint32_t *first, const uint32_t *second, int64_t count) {
  enum { BLOCK = 8 }; /* a fixed count, which compilers vectorize */
  int64_t i = 0;
  for (; i + BLOCK <= count; i += BLOCK)
    for (int64_t j = 0; j < BLOCK; j++) to[2 * (i + j)] = first[i + j], to[2 * (i + j) + 1] = second[i + j];
  for (; i < count; i++) to[2 * i] = first[i], to[2 * i + 1] = second[i];
}

static void copy_matrix(const struct copy *c, struct axis rows, struct axis columns, char *to, const char *from) {
  const int64_t bytes = c->bytes;
  const bool transposes = columns.to == bytes && rows.from == bytes && columns.from > bytes && rows.to > 0;
  if (columns.to == bytes && columns.from == bytes && (columns.size >= SHORT_ROW || rows.size == 1))
    copy_elements(rows, (struct axis){1, 0, 0}, to, from, columns.size * bytes);
  else if (transposes && bytes == 1)
    transpose_bytes((uint8_t *)to, rows.to, (const uint8_t *)from, columns.from, columns.size, rows.size);
  else if (transposes && bytes == sizeof(float) && columns.size == 2 && rows.to == 2 * bytes)
    interleave((uint32_t *)to, (const uint32_t *)from, (const uint32_t *)(from + columns.from), rows.size);
  else if (transposes && bytes == sizeof(float))
    c->isa->reorder->transpose((float *)to, rows.to / bytes, (const float *)from, columns.from / bytes, columns.size,
                               rows.size, columns.size);
  else {
    const bool swaps = columns.size < SHORT_ROW && rows.size > columns.size;
    const struct axis outer = swaps ? columns : rows, inner = swaps ? rows : columns;
    switch (bytes) {
      case 1: copy_elements(outer, inner, to, from, 1); break;
      case 2: copy_elements(outer, inner, to, from, 2); break;
      case 4: copy_elements(outer, inner, to, from, 4); break;
      default: copy_elements(outer, inner, to, from, 8);
    }
  }
}

static void copy_from(const struct copy *c, const struct axis *axes, size_t rank, char *to, const char *from) {
  if (rank == 2)
    copy_matrix(c, axes[0], axes[1], to, from);
  else
    for (int64_t i = 0; i < axes->size; i++) copy_from(c, axes + 1, rank - 1, to + i * axes->to, from + i * axes->from);
}

static void copy_share(const void *context, size_t task, void *scratch) {
  (void)scratch;
  const struct copy *c = context;
  struct axis axes[AT_MAX_RANK + 1], *shared = &axes[c->shared_axis];
  memcpy(axes, c->axes, c->rank * sizeof *axes);
  const struct range share = share_of(shared->size, c->tasks, task);
  shared->size = share.end - share.begin;
  copy_from(c, axes, c->rank, c->to + (int64_t)share.begin * shared->to, c->from + (int64_t)share.begin * shared->from);
}

at_status copy_loop(const struct loop_call *call) {
  const int64_t rank = call->arguments[1], *shape = call->arguments + 2;
  /* A state that is appended to lies where it should already. */
  if (call->outputs[0] == call->inputs[0] && !memcmp(shape + rank, shape + 2 * rank, rank * sizeof *shape)) return AT_OK;
  struct copy c = {.isa = call->context->isa, .bytes = call->arguments[0], .to = call->outputs[0], .from = call->inputs[0]};
  size_t bytes = c.bytes;
  if (rank == 1) c.axes[c.rank++] = (struct axis){1, 0, 0};
  for (int64_t axis = 0; axis < rank; bytes *= shape[axis++])
    c.axes[c.rank++] = (struct axis){shape[axis], shape[rank + axis], shape[2 * rank + axis]};
  if (!bytes) return AT_OK;

  /* If the source is dense along another axis than the target, those two are the matrix. */
  struct axis *rows = &c.axes[c.rank - 2];
  for (struct axis *each = c.axes; each < rows && rows[1].from != c.bytes; each++)
    if (each->from == c.bytes) {
      const struct axis dense = *each;
      memmove(each, each + 1, (rows - each) * sizeof *each);
      *rows = dense;
      break;
    }

  c.tasks = min_size(call->context->threads, max_size(1, bytes / BYTES_PER_THREAD));
  if (c.tasks == 1) return copy_from(&c, c.axes, c.rank, c.to, c.from), AT_OK;
  c.shared_axis = 0;
  for (size_t axis = 1; axis < c.rank && c.axes[c.shared_axis].size < SHORT_ROW * (int64_t)c.tasks; axis++)
    if (c.axes[axis].size > c.axes[c.shared_axis].size) c.shared_axis = axis;
  c.tasks = min_size(c.tasks, c.axes[c.shared_axis].size);
  parallel_for(&(struct team){call->context->pool, c.tasks, c.to, 0}, c.tasks, copy_share, &c);
  return AT_OK;
}
