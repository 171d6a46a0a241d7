/* Narrow weights that kernels read as they are stored, on every ISA. docs/formats.md has the layout.
 *
 * A strip holds 16 outputs. First come its cells, [cell of K][output]: one float16, or 32 bits of two bfloat16, four
 * bytes or eight nibbles. Integers stand for (integer - zero point) * scale, and those follow, each as [block][output].
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
  STRIP_COLUMNS = 16,
  STRIP_GROUP = 64,  /* the outputs are padded to a multiple of this */
  NIBBLE_BLOCK = 32, /* the terms of an input that share a scale; K is padded to a multiple */
  FEW_ROWS = 4,
};

struct strips {
  const uint8_t *data;
  size_t k, block;
  size_t bytes, scales, zero_points; /* of a strip, and where those start in it */
};

static inline const uint8_t *strip_of(const struct strips *s, size_t column) {
  return s->data + column / STRIP_COLUMNS * s->bytes;
}

/* A byte of a cell of nibbles holds two terms that are four apart, so that a mask leaves a quad for the dot step. */
static inline int nibble_shift(size_t term) { return (int)(term % 4 * 8 + term / 4 * 4); }

/* A row of A, for the integer product with nibbles, is a run of these. */
struct input_block {
  int8_t integers[NIBBLE_BLOCK];
  float scale, negated_sum;
};

/* For a float32 input. */
struct strip_kernels {
  /* Some terms of whole vectors of columns become a float32 panel. */
  void (*widen)(float *panel, const struct strips *s, size_t column, size_t columns, size_t first_term, size_t terms);

  /* Up to FEW_ROWS rows times one group of strips, which widen in registers. */
  void (*multiply)(float sums[][STRIP_GROUP], const float *a, size_t a_stride, size_t rows, const struct strips *s,
                   size_t column);
};
