/* Moves and converts arrays of bytes. */
#pragma once

#include "kernels/elementwise/map.h"
#include "runtime/core/quant.h"

void copy_rows(void *to, size_t to_stride, const void *from, size_t from_stride, size_t rows, size_t bytes);

/* to[column][row] = from[row][column]. */
void transpose_bytes(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride, size_t rows,
                     size_t columns);

enum { ZIP_COLUMNS = 16 };

/* to[column][i] = rows[i][column] ^ flip, for 2 or 4 rows, with zeros for a row that is NULL.
 * Both sides are touched up to a multiple of ZIP_COLUMNS. */
void zip_rows(uint8_t *to, const uint8_t *const *rows, size_t count, size_t columns, uint8_t flip);

struct byte_params quantize_params(const at_quant *quant);
struct byte_params dequantize_params(const at_quant *quant);
struct byte_params product_params(const at_quant in[2], const at_quant *out);

/* For in[0] + sign * in[1]. False if the scales are so far apart that the kernel's order of operations would be inexact. */
bool sum_params(struct byte_params *params, const at_quant in[2], const at_quant *out, double sign);

/* These use the default kernels. The first and the last may work in place. */
void quantize_floats(const struct isa *isa, void *to, const float *from, size_t count, const at_quant *quant);
void dequantize_bytes(const struct isa *isa, float *to, const void *from, size_t count, const at_quant *quant);
void look_up_bytes(const struct isa *isa, void *to, const void *from, size_t count, const uint8_t table[256]);
