/* The micro-kernels take signed weights. So 128 is taken off a uint8 B. That and B's zero point are
 * corrected for with the sum of each row of A, which is found by multiplying with a panel of ones.
 */
#include "runtime/ops/gemm/matmul_i8.h"

#include "runtime/ops/common/bytes.h"

/* Scratch space, after the blocking's own. */
static size_t spare_bytes(const struct blocking_i8 *b) {
  return max_size(packing_room(b), round_up(b->block_rows * b->k, CACHE_LINE));
}

size_t matmul_i8_scratch_bytes(const struct blocking_i8 *b) {
  return b->scratch_bytes + spare_bytes(b) + (b->block_panels + 1) * panel_room(b);
}

static uint32_t b_offset(const struct matmul_i8 *p) {
  return (uint32_t)(128 + byte_minimum(p->b_quant.dtype) - p->b_quant.zero_point);
}

static void gather_a(const struct matmul_i8 *p, struct range rows, char *to, uint8_t *spare) {
  const struct blocking_i8 *b = p->blocking;
  const size_t count = rows.end - rows.begin;
  if (p->a_transposed) {
    transpose_bytes(spare, b->k, p->a + rows.begin, p->rows, b->k, count);
    gather_rows(b, to, spare, b->k, count, spare + spare_bytes(b));
  } else {
    gather_rows(b, to, p->a + rows.begin * b->k, b->k, count, p->a + p->rows * b->k);
  }
}

static void pack_b(const struct matmul_i8 *p, size_t index, uint8_t *panel, char *spare) {
  const struct blocking_i8 *b = p->blocking;
  const size_t column = index * b->nr;
  const struct b_source source = {
      .data = p->b + column * (p->b_transposed ? b->k : 1),
      .stride = p->b_transposed ? b->k : b->columns,
      .columns = min_size(b->nr, b->columns - column),
      .taps = 1,
      .transposed = p->b_transposed,
      .flip = p->b_quant.dtype == AT_UINT8 ? 0x80 : 0,
  };
  pack_panel(b, kernels_of_panel(b, index), panel, &source, spare);
}

static void add_row_sums(const struct matmul_i8 *p, struct range rows, struct range columns, const uint8_t *ones,
                         char *scratch) {
  const struct blocking_i8 *b = p->blocking;
  uint32_t *sums = (uint32_t *)(scratch + b->stage_offset);
  const size_t width = b->last_kernels->columns;
  struct microkernel_i8_args args = {
      .a = scratch, .panel = ones, .epilogue = {.to = (char *)sums, .stride = width * sizeof *sums}};
  multiply_panel(b, b->last_kernels, &args, rows.end - rows.begin);
  for (size_t row = rows.begin; row < rows.end; row++, sums += width) {
    uint32_t *c = (uint32_t *)p->c + row * b->columns;
    const uint32_t correction = b_offset(p) * *sums;
    for (size_t column = columns.begin; column < columns.end; column++) c[column] += correction;
  }
}

void matmul_i8_compute(const struct matmul_i8 *p, struct range rows, struct range panels, char *scratch) {
  static const uint8_t one = 1;
  const struct blocking_i8 *b = p->blocking;
  char *spare = scratch + b->scratch_bytes;
  uint8_t *ones = (uint8_t *)spare + spare_bytes(b), *packed = ones + panel_room(b);
  struct output_i8 output = b->output;
  output_i8_point(&output, p->c, NULL, b->columns);
  if (b_offset(p)) pack_panel(b, b->last_kernels, ones, &(struct b_source){.data = &one, .columns = 1, .taps = 1}, spare);

  const size_t step = round_up(even_block(rows.end - rows.begin, b->block_rows), b->mr);
  for (size_t first = panels.begin; first < panels.end; first += b->block_panels) {
    const size_t end = min_size(first + b->block_panels, panels.end);
    for (size_t panel = first; panel < end; panel++) pack_b(p, panel, packed + (panel - first) * panel_room(b), spare);
    for (size_t row = rows.begin; row < rows.end; row += step) {
      const struct range block = {row, min_size(row + step, rows.end)};
      if (b->k) gather_a(p, block, scratch, (uint8_t *)spare);
      for (size_t panel = first; panel < end; panel++)
        finish_panel(b, &output, block, panel, 0, packed + (panel - first) * panel_room(b), NULL, scratch);
      if (b_offset(p))
        add_row_sums(p, block, (struct range){first * b->nr, min_size(end * b->nr, b->columns)}, ones, scratch);
    }
  }
}
