/* Element types, and what the integers of a quantized array stand for. */
#pragma once

#include "kernels/rounding.h"
#include "runtime/core/base.h"
#include "schema.h"

/* A caller's descriptor may hold any number, so only is_byte and dtype_name take one that was not checked. */
static inline bool is_byte(at_dtype dtype) { return (size_t)dtype < DTYPE_COUNT && dtypes[dtype].is_quantized; }
static inline size_t dtype_bytes(at_dtype dtype) { return dtypes[dtype].bytes; }
static inline int32_t byte_minimum(at_dtype dtype) { return dtypes[dtype].minimum; }
const char *dtype_name(at_dtype dtype);

/* The largest |integer - zero point|. */
int32_t quant_reach(const at_quant *quant);

/* The first also passes float32, which has no scale. */
at_status quant_check(const at_quant *quant, const char *name);
at_status quant_check_bytes(const at_quant *quant, const char *name);

/* Refuses a sum of so many products, each up to `largest` in size, if it could overflow int32. */
at_status check_sum_length(size_t k, int32_t largest);

/* A ratio of scales, kept from where float32 would make an infinity or a zero of it. */
float scale_ratio(double ratio);

/* For a mean or a pool, which works on the input's integers: less `zero_point`, its results are
 * quantized by `steps`. */
struct requantization {
  float zero_point;
  at_quant steps;
};

/* Checks that both sides are quantized, or neither. */
at_status requantization_init(struct requantization *requantization, const at_quant *input, const at_quant *output);

/* For outputs that are clamped to the real values low and high. */
struct rounding rounding_within(const at_quant *quant, float low, float high);
struct rounding rounding_of(const at_quant *quant);

/* One value at a time, in float64. A byte is as it lies in memory. */
double dequantize_exactly(uint8_t byte, const at_quant *quant);
uint8_t quantize_exactly(double value, const at_quant *quant);
