#include "runtime/ops/common/bytes.h"

#include <math.h>
#include <string.h>

#include "simd/shuffle.h"

/* Every CPU that we support has such vectors, and an instruction that zips two. */
typedef uint8_t sixteen __attribute__((vector_size(16), aligned(1), may_alias));

static inline void zip(sixteen *to, sixteen a, sixteen b) {
  to[0] = SHUFFLE(sixteen, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  to[1] = SHUFFLE(sixteen, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

/* Rows are short, so two moves that may overlap beat a call. */
static inline void copy_ends(char *to, const char *from, size_t bytes, const size_t piece) {
  memcpy(to, from, piece);
  memcpy(to + bytes - piece, from + bytes - piece, piece);
}

void copy_rows(void *to, size_t to_stride, const void *from, size_t from_stride, size_t rows, size_t bytes) {
  for (size_t row = 0; row < rows; row++) {
    char *out = (char *)to + row * to_stride;
    const char *in = (const char *)from + row * from_stride;
    if (bytes > 32 || bytes < 4)
      memcpy(out, in, bytes);
    else if (bytes >= 16)
      copy_ends(out, in, bytes, 16);
    else if (bytes >= 8)
      copy_ends(out, in, bytes, 8);
    else
      copy_ends(out, in, bytes, 4);
  }
}

/* Four perfect shuffles of the sixteen rows. */
static void transpose_square(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride) {
  sixteen a[16], b[16];
#pragma GCC unroll 16
  for (int i = 0; i < 16; i++) a[i] = *(const sixteen *)(from + i * from_stride);
#pragma GCC unroll 2
  for (int pass = 0; pass < 2; pass++) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) zip(b + 2 * i, a[i], a[i + 8]);
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) zip(a + 2 * i, b[i], b[i + 8]);
  }
#pragma GCC unroll 16
  for (int i = 0; i < 16; i++) *(sixteen *)(to + i * to_stride) = a[i];
}

void transpose_bytes(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride, size_t rows,
                     size_t columns) {
  if (rows == 3) { /* the planes of a colour image */
    for (size_t column = 0; column < columns; column++, to += to_stride)
      to[0] = from[column], to[1] = from[from_stride + column], to[2] = from[2 * from_stride + column];
    return;
  }
  if (rows < 16 || columns < 16) {
    for (size_t row = 0; row < rows; row++)
      for (size_t column = 0; column < columns; column++)
        to[column * to_stride + row] = from[row * from_stride + column];
    return;
  }
  /* The last square of each side overlaps the one before. */
  for (size_t i = 0; i < rows; i += 16)
    for (size_t j = 0; j < columns; j += 16) {
      const size_t row = min_size(i, rows - 16), column = min_size(j, columns - 16);
      transpose_square(to + column * to_stride + row, to_stride, from + row * from_stride + column, from_stride);
    }
}

static inline sixteen part_of(const uint8_t *row, size_t column, uint8_t flip) {
  if (!row) return (sixteen){0};
  return *(const sixteen *)(row + column) ^ flip;
}

void zip_rows(uint8_t *to, const uint8_t *const *rows, size_t count, size_t columns, uint8_t flip) {
  for (size_t column = 0; column < columns; column += ZIP_COLUMNS) {
    sixteen *out = (sixteen *)(to + column * count), even[2], odd[2];
    if (count == 2) {
      zip(out, part_of(rows[0], column, flip), part_of(rows[1], column, flip));
      continue;
    }
    zip(even, part_of(rows[0], column, flip), part_of(rows[2], column, flip));
    zip(odd, part_of(rows[1], column, flip), part_of(rows[3], column, flip));
    zip(out, even[0], odd[0]);
    zip(out + 2, even[1], odd[1]);
  }
}

static void map_row(const struct map_kernel *kernel, void *to, const void *from, size_t count,
                    const struct byte_params *params) {
  const struct map_input input = {from, 0};
  if (count)
    kernel->run(&(struct map_args){.rows = 1, .columns = count, .inputs = &input, .output = to, .params = params});
}

struct byte_params quantize_params(const at_quant *quant) {
  const bool moderate = quant->scale > 0x1p-60f && quant->scale < 0x1p60f;
  return (struct byte_params){.mode = moderate ? HAS_RECIPROCAL : 0,
                             .scales = {quant->scale, 1 / quant->scale},
                             .rounding = rounding_of(quant)};
}

struct byte_params dequantize_params(const at_quant *quant) {
  return (struct byte_params){
      .mode = quant->dtype == AT_INT8 ? SIGNED_FIRST : 0, .scales = {quant->scale}, .zero_points = {quant->zero_point}};
}

static struct byte_params binary_params(const at_quant in[2], const at_quant *out) {
  return (struct byte_params){
      .mode = (in[0].dtype == AT_INT8 ? SIGNED_FIRST : 0) | (in[1].dtype == AT_INT8 ? SIGNED_SECOND : 0),
      .zero_points = {in[0].zero_point, in[1].zero_point},
      .rounding = rounding_of(out),
  };
}

struct byte_params product_params(const at_quant in[2], const at_quant *out) {
  struct byte_params params = binary_params(in, out);
  params.scales[0] = scale_ratio(fmin((double)in[0].scale * in[1].scale / out->scale, 512)); /* which saturates */
  return params;
}

/* Rounded to 16 bits, so that its product with a byte is exact in float32. */
static double shortened(double ratio) {
  int exponent;
  const double fraction = frexp(ratio, &exponent);
  return ldexp(rint(ldexp(fraction, 16)), exponent - 16);
}

bool sum_params(struct byte_params *params, const at_quant in[2], const at_quant *out, double sign) {
  const double largest_ratio = 32, affordable_error = 0x1p-8;
  const double ratios[] = {(double)in[0].scale / out->scale, sign * in[1].scale / out->scale};
  if (fmax(ratios[0], fabs(ratios[1])) > largest_ratio) return false;
  *params = binary_params(in, out);
  double error = 0, offset = 0;
  for (size_t i = 0; i < 2; i++) error += quant_reach(&in[i]) * fabs(shortened(ratios[i]) - ratios[i]);
  if (error <= affordable_error) params->mode |= SHORT_SCALES;
  for (size_t i = 0; i < 2; i++) {
    params->scales[i] = scale_ratio(params->mode & SHORT_SCALES ? shortened(ratios[i]) : ratios[i]);
    offset -= (double)params->scales[i] * in[i].zero_point;
  }
  params->offset = (float)offset;
  return true;
}

void quantize_floats(const struct isa *isa, void *to, const float *from, size_t count, const at_quant *quant) {
  const struct byte_params params = quantize_params(quant);
  map_row(isa->quantize, to, from, count, &params);
}

void dequantize_bytes(const struct isa *isa, float *to, const void *from, size_t count, const at_quant *quant) {
  const struct byte_params params = dequantize_params(quant);
  map_row(isa->dequantize, to, from, count, &params);
}

void look_up_bytes(const struct isa *isa, void *to, const void *from, size_t count, const uint8_t table[256]) {
  map_row(isa->lookup, to, from, count, &(struct byte_params){.table = table});
}
