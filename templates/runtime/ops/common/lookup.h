/* Tables for quantized unary functions. */
#pragma once

#include "kernels/elementwise/map.h"
#include "runtime/core/quant.h"

/* Built-in functions are worked in float64, so that the table is the same on every ISA.
 * A user's own function goes through its float32 kernel. */
void fill_table(uint8_t table[256], const char *function, const struct map_kernel *kernel, const at_quant *input,
                const at_quant *output);

/* From one quant to another. */
void fill_identity_table(uint8_t table[256], const at_quant *input, const at_quant *output);
