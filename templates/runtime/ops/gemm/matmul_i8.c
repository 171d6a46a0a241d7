/* The micro-kernels take signed weights. So a uint8 B goes in less 128. That and B's zero point are made
 * up for with the sum of each row of A, which one more panel, of all ones, finds.
 */
#include "runtime/ops/gemm/matmul_i8.h"

#include "runtime/ops/elementwise/bytes.h"

/* Scratch space, after the blocking's own. */
static size_t spare_bytes(const struct integer_blocking *b) {
  return max_size(packing_room(b), round_up(b->block_rows * b->terms, CACHE_LINE));
}

size_t product_scratch_bytes(const struct integer_blocking *b) {
  return b->scratch_bytes + spare_bytes(b) + (b->block_panels + 1) * panel_room(b);
}

static uint32_t b_offset(const struct integer_product *p) {
  return (uint32_t)(128 + byte_minimum(p->b_quant.dtype) - p->b_quant.zero_point);
}

static void gather_a(const struct integer_product *p, struct range rows, char *to, uint8_t *spare) {
  const struct integer_blocking *b = p->blocking;
  const size_t count = rows.end - rows.begin;
  if (p->a_transposed) {
    transpose_bytes(spare, b->terms, p->a + rows.begin, p->rows, b->terms, count);
    gather_rows(b, to, spare, b->terms, count, spare + spare_bytes(b));
  } else {
    gather_rows(b, to, p->a + rows.begin * b->terms, b->terms, count, p->a + p->rows * b->terms);
  }
}

static void pack_b(const struct integer_product *p, size_t index, uint8_t *panel, char *spare) {
  const struct integer_blocking *b = p->blocking;
  const size_t column = index * b->nr;
  const struct b_source source = {
      .data = p->b + column * (p->b_transposed ? b->terms : 1),
      .stride = p->b_transposed ? b->terms : b->columns,
      .columns = min_size(b->nr, b->columns - column),
      .taps = 1,
      .transposed = p->b_transposed,
      .flip = p->b_quant.dtype == AT_UINT8 ? 0x80 : 0,
  };
  pack_panel(b, tiles_of_panel(b, index), panel, &source, spare);
}

static void add_row_sums(const struct integer_product *p, struct range rows, struct range columns, const uint8_t *ones,
                         char *scratch) {
  const struct integer_blocking *b = p->blocking;
  uint32_t *sums = (uint32_t *)(scratch + b->stage_offset);
  const size_t width = b->last_tiles->columns;
  struct integer_args args = {
      .a = scratch, .panel = ones, .exit = {.to = (char *)sums, .stride = width * sizeof *sums}};
  multiply_panel(b, b->last_tiles, &args, rows.end - rows.begin);
  for (size_t row = rows.begin; row < rows.end; row++, sums += width) {
    uint32_t *c = (uint32_t *)p->c + row * b->columns;
    const uint32_t correction = b_offset(p) * *sums;
    for (size_t column = columns.begin; column < columns.end; column++) c[column] += correction;
  }
}

void multiply_integers(const struct integer_product *p, struct range rows, struct range panels, char *scratch) {
  static const uint8_t one = 1;
  const struct integer_blocking *b = p->blocking;
  char *spare = scratch + b->scratch_bytes;
  uint8_t *ones = (uint8_t *)spare + spare_bytes(b), *packed = ones + panel_room(b);
  struct outlet outlet = b->outlet;
  outlet_point(&outlet, p->c, NULL, b->columns);
  if (b_offset(p)) pack_panel(b, b->last_tiles, ones, &(struct b_source){.data = &one, .columns = 1, .taps = 1}, spare);

  const size_t step = round_up(even_block(rows.end - rows.begin, b->block_rows), b->mr);
  for (size_t first = panels.begin; first < panels.end; first += b->block_panels) {
    const size_t end = min_size(first + b->block_panels, panels.end);
    for (size_t panel = first; panel < end; panel++) pack_b(p, panel, packed + (panel - first) * panel_room(b), spare);
    for (size_t row = rows.begin; row < rows.end; row += step) {
      const struct range block = {row, min_size(row + step, rows.end)};
      if (b->terms) gather_a(p, block, scratch, (uint8_t *)spare);
      for (size_t panel = first; panel < end; panel++)
        finish_panel(b, &outlet, block, panel, 0, packed + (panel - first) * panel_room(b), NULL, scratch);
      if (b_offset(p))
        add_row_sums(p, block, (struct range){first * b->nr, min_size(end * b->nr, b->columns)}, ones, scratch);
    }
  }
}
