#include "runtime/core/quant.h"

#include <float.h>
#include <math.h>

const char *dtype_name(at_dtype dtype) { return (size_t)dtype < DTYPE_COUNT ? dtypes[dtype].name : "unknown"; }

int32_t quant_reach(const at_quant *quant) {
  const int32_t below = quant->zero_point - byte_minimum(quant->dtype);
  return below > 255 - below ? below : 255 - below;
}

at_status quant_check_bytes(const at_quant *quant, const char *name) {
  if (!is_byte(quant->dtype))
    return invalid("%s has dtype %s, expected int8 or uint8", name, dtype_name(quant->dtype));
  if (!(quant->scale > 0 && quant->scale <= FLT_MAX))
    return invalid("%s has scale %g, expected a positive and finite float32", name, quant->scale);
  const int least = byte_minimum(quant->dtype);
  if (quant->zero_point < least || quant->zero_point > least + 255)
    return invalid("%s has zero point %d, expected %d to %d for %s", name, (int)quant->zero_point, least,
                   least + 255, dtype_name(quant->dtype));
  return AT_OK;
}

at_status quant_check(const at_quant *quant, const char *name) {
  return quant->dtype == AT_FLOAT32 ? AT_OK : quant_check_bytes(quant, name);
}

at_status check_sum_length(size_t k, int32_t largest) {
  if (k <= (size_t)longest_sum(largest)) return AT_OK;
  return invalid("K is %zu, expected at most %d: a longer sum of these integers could overflow int32", k,
                 (int)longest_sum(largest));
}

float scale_ratio(double ratio) {
  return ratio ? (float)copysign(fmin(fmax(fabs(ratio), FLT_MIN), 0x1p80), ratio) : 0;
}

at_status requantization_init(struct requantization *r, const at_quant *input, const at_quant *output) {
  *r = (struct requantization){0};
  if (input->dtype == AT_FLOAT32 && output->dtype == AT_FLOAT32) return AT_OK;
  TRY(quant_check_bytes(input, "x"));
  TRY(quant_check_bytes(output, "output"));
  r->zero_point = (float)input->zero_point;
  r->steps = (at_quant){output->dtype, scale_ratio((double)output->scale / input->scale), output->zero_point};
  return AT_OK;
}

double dequantize_exactly(uint8_t byte, const at_quant *quant) {
  return ((quant->dtype == AT_INT8 ? (int8_t)byte : byte) - quant->zero_point) * (double)quant->scale;
}

static int32_t saturated(double value, const at_quant *quant) {
  const int32_t least = byte_minimum(quant->dtype);
  /* fmax drops a NaN. */
  return (int32_t)fmin(fmax(rint(value / quant->scale) + quant->zero_point, least), least + 255);
}

uint8_t quantize_exactly(double value, const at_quant *quant) { return (uint8_t)saturated(value, quant); }

static struct rounding rounding_between(const at_quant *quant, int32_t low, int32_t high) {
  const int32_t least = byte_minimum(quant->dtype);
  return (struct rounding){
      .ceiling = (float)(high - quant->zero_point),
      .zero_points = (quant->zero_point - least) * 0x10001,
      .floors = (int32_t)((uint32_t)(low - least) * 0x1010101u),
      .flips = least ? (int32_t)0x80808080u : 0,
  };
}

struct rounding rounding_within(const at_quant *quant, float low, float high) {
  return rounding_between(quant, saturated(low, quant), saturated(high, quant));
}

struct rounding rounding_of(const at_quant *quant) {
  return rounding_between(quant, byte_minimum(quant->dtype), byte_minimum(quant->dtype) + 255);
}
