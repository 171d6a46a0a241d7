#include "runtime/ops/layer/narrow.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "kernels/gemm/reorder.h"
#include "runtime/core/halves.h"

struct strips strips_for(const struct layer_options *o) {
  const size_t k = layer_k(o), padded = round_up(k, NIBBLE_BLOCK), blocks = o->block ? divide_up(padded, o->block) : 0;
  const size_t scales = padded * STRIP_COLUMNS * precisions[o->precision].bits / 8;
  const size_t zero_points = scales + blocks * STRIP_COLUMNS * sizeof(float);
  return (struct strips){NULL, k, o->block ? o->block : padded, round_up(zero_points + blocks * STRIP_COLUMNS, CACHE_LINE), scales, zero_points};
}

size_t layer_weight_bytes(const struct layer_options *o) {
  if (has_strips(o)) return round_up(o->out_channels, STRIP_GROUP) / STRIP_COLUMNS * strips_for(o).bytes;
  return o->out_channels * layer_row_bytes(o);
}

/* Winograd's transforms add up to four inputs or nine weights in int16, and its sums come out four times too large. A layer
 * that may use it leaves that room in all its variants. With fewer channels, its error would pass the bound. */
static bool leaves_room_for_winograd(const struct layer_options *o) {
  const bool is_plain = o->stride[0] == 1 && o->stride[1] == 1 && o->dilation[0] == 1 && o->dilation[1] == 1;
  return o->precision == AT_PRECISION_INT16 && !o->forbid_winograd && o->kernel[0] == 3 && o->kernel[1] == 3 && is_plain &&
         o->in_channels >= 64;
}

static struct limits limits_of(const struct layer_options *o, int addends) {
  const int largest = precisions[o->precision].largest;
  return leaves_room_for_winograd(o) ? limits_for(largest / addends, layer_k(o), 2) : limits_for(largest, layer_k(o), 1);
}

struct limits input_limits(const struct layer_options *o) { return limits_of(o, 4); }

at_status read_precision(struct layer_options *o, const at_layer_desc *desc) {
  if ((size_t)desc->precision >= PRECISION_COUNT) return invalid("precision is %d, which is unknown", (int)desc->precision);
  if (desc->weight_block < 0 || desc->weight_block > UINT16_MAX)
    return invalid("weight_block is %" PRId64 ", expected 0 to %d", desc->weight_block, UINT16_MAX);
  const bool has_blocks = precisions[desc->precision].weight_scales == SCALES_OF_BLOCKS;
  const bool has_kernel = o->groups == 1 && o->out_channels && o->in_channels;
  if (has_kernel || (o->kind != AT_LINEAR && (has_blocks || o->kind != AT_CONV2D))) { /* those the check then refuses */
    o->precision = (uint16_t)desc->precision;
    o->block = (uint16_t)(!has_blocks ? 0 : desc->weight_block ? desc->weight_block : NIBBLE_BLOCK);
  }
  /* Their sums are only safe with the scales that narrow_weights chooses. */
  if (desc->has_stored_weight && has_multipliers(o) && o->precision != AT_PRECISION_DYNAMIC_UINT8)
    return invalid("has_stored_weight does not go with a quant, nor with the precisions int16 and int8");
  if (desc->has_stored_weight && (!o->precision || desc->batchnorm))
    return invalid("has_stored_weight needs a precision other than float32, one group, and no batchnorm");
  if (desc->weight_zero_point.data && !(desc->has_stored_weight && o->precision == AT_PRECISION_DYNAMIC_UINT8))
    return invalid("weight_zero_point needs has_stored_weight, and the precision dynamic_uint8");
  return AT_OK;
}

/* The element of the largest magnitude gets the most negative integer, so that no integer goes unused. */
static void write_block(uint32_t *cells, float *scale, const float *weights, size_t count, int bits) {
  const int middle = 1 << (bits - 1), terms = 32 / bits;
  float extreme = 0, check = 0;
  for (size_t i = 0; i < count; i++) extreme = fabsf(weights[i]) > fabsf(extreme) ? weights[i] : extreme, check += weights[i] * 0;
  *scale = extreme / (float)-middle + check;
  for (size_t i = 0; i < count; i++) {
    const float steps = *scale != 0 && isfinite(*scale) ? weights[i] / *scale + 0x1.8p23f - 0x1.8p23f : 0;
    const uint32_t integer = (uint32_t)clamp_index((int)steps + middle, 0, 2 * middle - 1);
    cells[i / terms * STRIP_COLUMNS] |= integer << (bits == 4 ? nibble_shift(i % 8) : 8 * (int)(i % 4));
  }
}

static void write_column(uint8_t *strip, size_t column, const float *weights, const struct layer_options *o) {
  const struct strips s = strips_for(o);
  const int bits = precisions[o->precision].bits;
  uint16_t *halves = (uint16_t *)strip;
  for (size_t i = 0; i < s.k && o->precision == AT_PRECISION_FLOAT16_WEIGHTS; i++)
    halves[i * STRIP_COLUMNS + column] = to_float16(weights[i]);
  for (size_t i = 0; i < s.k && o->precision == AT_PRECISION_BFLOAT16_WEIGHTS; i++)
    halves[(i / 2 * STRIP_COLUMNS + column) * 2 + i % 2] = (uint16_t)(bits_of_float(weights[i] != weights[i] ? NAN : round_to_bfloat16(weights[i])) >> 16);
  for (size_t i = 0, place = column; i < s.k && o->block; i += s.block, place += STRIP_COLUMNS) {
    write_block((uint32_t *)strip + i * bits / 32 * STRIP_COLUMNS + column, (float *)(strip + s.scales) + place, weights + i,
                min_size(s.block, s.k - i), bits);
    strip[s.zero_points + place] = (uint8_t)(1 << (bits - 1));
  }
}

at_status narrow_weights(at_layer *layer) {
  const struct layer_options *o = &layer->options;
  const size_t k = layer_k(o), taps = o->kernel[0] * o->kernel[1], bytes = layer_weight_bytes(o);
  const struct isa *isa = library_context().isa;
  TRY(at_check_cpu());
  uint8_t *narrow = allocate(bytes);
  float *by_tap = malloc(k * sizeof(float));
  if (!narrow || !by_tap) return free(narrow), free(by_tap), out_of_memory(bytes);
  memset(narrow, 0, bytes);
  for (size_t output = 0; output < (size_t)o->out_channels; output++) {
    const float *row = layer->weight + output * k;
    if (taps > 1) isa->reorder->transpose(by_tap, k / taps, row, taps, k / taps, taps, k / taps), row = by_tap;
    if (has_strips(o))
      write_column(narrow + output / STRIP_COLUMNS * strips_for(o).bytes, output % STRIP_COLUMNS, row, o);
    else
      quantize_rows(isa, narrow + output * layer_row_bytes(o), 0, layer_multipliers(layer) + output, (struct matrix){row, 1, k, k},
                    limits_of(o, 9), o->precision == AT_PRECISION_INT16 ? AS_INT16 : AS_INT8);
  }
  free(by_tap), free(layer->weight);
  layer->weight_bytes = narrow;
  return AT_OK;
}
