/* Fits a variant to the shape of an integer product, and packs B into its panels. */
#include <string.h>

#include "kernels/gemm/reorder.h"
#include "runtime/ops/common/bytes.h"
#include "runtime/ops/gemm/gemm_i8.h"

/* An entry of a list costs a little more than a kgroup does, and pairs take a third longer than quads. */
#define AFFORDABLE_EXCESS 0.2

/* Micro-kernels to use in place of those that may clip. With few rows, reading the weights takes the time. */
static const struct microkernels_i8 *exact_kernels(const struct isa *isa, size_t rows, size_t columns) {
  enum { MANY_ROWS = 48 };
  const size_t vectors = max_size(1, divide_up(columns, isa->lanes));
  if (rows >= MANY_ROWS) return isa->wide_pair_kernels[(vectors <= 4 ? vectors : 3) - 1];
  return isa->pair_kernels[min_size(vectors, rows <= 2 ? 4 : 2) - 1];
}

static const struct microkernels_i8 *const *edges_of(const struct isa *isa, const struct microkernels_i8 *kernels) {
  return kernels->kr == 4 ? isa->quad_kernels : kernels->weight_bytes == 4 ? isa->wide_pair_kernels : isa->pair_kernels;
}

/* Short rows of one run each lie end to end, and are often copied as one. */
static size_t row_stride(const struct blocking_i8 *b) {
  const size_t bytes = b->kgroups * (b->strips.data ? sizeof(struct input_block) : KGROUP_BYTES);
  if (b->taps == 1 && bytes && bytes < 4 * CACHE_LINE) return bytes;
  return odd_lines(bytes + RUN_SLACK);
}

/* Unless `exact_for_rows` is 0, micro-kernels that may clip give way to exact ones that suit so many rows. */
static void fit(struct blocking_i8 *b, const struct variant *variant, size_t exact_for_rows, size_t rows) {
  const struct microkernels_i8 *kernels = variant->kernel;
  size_t mr = variant->mr;
  if (exact_for_rows && kernels->move_excess) {
    kernels = exact_kernels(b->isa, exact_for_rows, b->columns);
    mr = kernels->max_rows;
  }
  const size_t left_over = b->strips.data ? 0 : b->columns % kernels->columns; /* strips are padded */
  b->kernels = kernels;
  b->gather = b->input_bytes == 2 ? b->isa->scaling->gather : kernels->gather;
  b->last_kernels = left_over ? edges_of(b->isa, kernels)[(left_over - 1) / b->isa->lanes] : kernels;
  b->kgroups = divide_up(b->k, kernels->kr);
  b->mr = min_size(mr, min_size(kernels->max_rows, b->last_kernels->max_rows));
  b->nr = kernels->columns;
  b->panels = divide_up(b->columns, b->nr);
  b->split = variant->split;

  b->a_stride = row_stride(b);
  const size_t tiles_in_l2 = max_size(1, b->isa->l2_bytes / 2 / (b->mr * b->a_stride));
  b->block_rows = min_size(min_size(variant->mc, tiles_in_l2), max_size(1, divide_up(rows, b->mr))) * b->mr;
  b->block_panels = even_block(b->panels, max_size(1, b->isa->l2_bytes / 2 / panel_room(b)));
  b->stage_offset = round_up(b->block_rows * b->a_stride + RUN_SLACK, CACHE_LINE);
  b->rows_offset = b->stage_offset + stage_bytes(b->block_rows, b->nr + b->isa->lanes);
  b->scratch_bytes = b->rows_offset + round_up(b->block_rows * sizeof(float), CACHE_LINE);
}

void blocking_i8_init(struct blocking_i8 *b, const struct isa *isa, const struct variant *variant, size_t rows,
                      size_t columns, size_t k, at_quant a) {
  *b = (struct blocking_i8){
      .isa = isa, .columns = columns, .k = k, .taps = 1, .a = a, .input_bytes = 1, .output = output_i8_of(NULL, AT_INT32)};
  fit(b, variant, max_size(rows, 1), rows);
}

static size_t widest_panel(const struct blocking_i8 *b) { return max_size(b->nr, b->last_kernels->columns); }

static size_t bytes_before_lists(const struct blocking_i8 *b, const struct microkernels_i8 *kernels) {
  return kernels->columns * (sizeof(int32_t) + b->kgroups * kernels->weight_bytes);
}

size_t panel_room(const struct blocking_i8 *b) {
  /* A vector has at least 16 bytes, so an entry with its kgroup has at most a quarter more. */
  const size_t plain = widest_panel(b) * (sizeof(int32_t) + b->kgroups * b->kernels->weight_bytes);
  return round_up(plain + (b->kernels->move_excess ? plain + plain / 4 : 0) + ZIP_COLUMNS * KGROUP_BYTES, CACHE_LINE);
}

static size_t narrow_room(const struct blocking_i8 *b) {
  return round_up((b->k + KGROUP_BYTES) * round_up(widest_panel(b), ZIP_COLUMNS), CACHE_LINE);
}

/* It holds the transposed columns, and wide pairs before they are widened. Later it holds a row of padding. */
size_t packing_room(const struct blocking_i8 *b) {
  return max_size(2 * narrow_room(b), round_up(b->a_stride + RUN_SLACK, CACHE_LINE));
}

static void zip_terms(const struct blocking_i8 *b, const struct microkernels_i8 *kernels, uint8_t *weights,
                      struct b_source source, uint8_t *room) {
  const size_t stride = round_up(kernels->columns, ZIP_COLUMNS), channels = b->k / source.taps;
  if (source.transposed || source.columns < stride) {
    if (source.columns < stride) memset(room, source.flip, b->k * stride);
    if (source.transposed)
      transpose_bytes(room, stride, source.data, source.stride, source.columns, b->k);
    else
      copy_rows(room, stride, source.data, source.stride, b->k, source.columns);
    source.data = room;
    source.stride = stride;
  }
  for (size_t kgroup = 0, tap = 0, channel = 0; kgroup < b->kgroups; kgroup++, weights += kernels->columns * kernels->kr) {
    const uint8_t *rows[KGROUP_BYTES];
    for (size_t i = 0; i < kernels->kr; i++) {
      rows[i] = tap < source.taps ? source.data + (channel * source.taps + tap) * source.stride : NULL;
      if (++channel == channels) channel = 0, tap++;
    }
    zip_rows(weights, rows, kernels->kr, kernels->columns, source.flip);
  }
}

/* A row of A that is all padding must sum to zero, so the sums start from the negative of its products. */
static void cancel_zero_point(const struct blocking_i8 *b, const struct microkernels_i8 *kernels, uint8_t *panel,
                              char *room) {
  memset(panel, 0, kernels->columns * sizeof(int32_t));
  struct a_runs padding = runs_into(b, room, NULL);
  padding.rows = 1;
  padding.k = b->k;
  kernels->gather(&padding);
  if (!b->k || !room[0]) return;
  uint32_t sums[kernels->columns];
  multiply_panel(b, kernels, &(struct microkernel_i8_args){.a = room, .panel = panel, .epilogue.to = (char *)sums}, 1);
  for (size_t column = 0; column < kernels->columns; column++) sums[column] = -sums[column];
  memcpy(panel, sums, sizeof sums);
}

size_t pack_panel(const struct blocking_i8 *b, const struct microkernels_i8 *kernels, uint8_t *panel,
                  const struct b_source *source, char *room) {
  uint8_t *weights = panel + kernels->columns * sizeof(int32_t);
  const bool widens = kernels->weight_bytes > kernels->kr;
  uint8_t *narrow = widens ? (uint8_t *)room + narrow_room(b) : weights;
  zip_terms(b, kernels, narrow, *source, (uint8_t *)room);
  if (widens) {
    const size_t count = b->kgroups * kernels->columns * kernels->kr;
    kernels->gather(&(struct a_runs){
        .to = (char *)weights, .from = narrow, .rows = 1, .k = count, .runs = 1, .end = narrow + count, .is_signed = true});
  }
  const size_t listed =
      kernels->move_excess ? kernels->move_excess(weights, b->kgroups, panel + bytes_before_lists(b, kernels)) : 0;
  cancel_zero_point(b, kernels, panel, room);
  return listed;
}

/* Pairs of int16 are moved as if they were floats. Their sums start from zero. */
static size_t pack_int16(const struct blocking_i8 *b, size_t width, uint8_t *panel, const struct b_source *source) {
  memset(panel, 0, width * sizeof(int32_t));
  b->isa->reorder->transpose((float *)panel + width, width, (const float *)source->data, b->kgroups, source->columns, b->kgroups, width);
  return 0;
}

static size_t index_bytes(const at_layer *layer, const struct blocking_i8 *b) {
  return round_up((layer->options.groups * b->panels + 1) * sizeof(uint64_t), CACHE_LINE);
}

static size_t most_bytes(const at_layer *layer, const struct blocking_i8 *b) {
  return index_bytes(layer, b) + layer->options.groups * b->panels * panel_room(b) + packing_room(b);
}

/* If the lists grow too long it gives up, and leaves an index of one zero. */
static size_t pack_layer(const at_layer *layer, const void *blocking, void *packed) {
  const struct blocking_i8 *b = blocking;
  const size_t count = layer->options.groups * b->panels;
  char *room = (char *)packed + most_bytes(layer, b) - packing_room(b);
  uint64_t *starts = memset(packed, 0, index_bytes(layer, b));
  size_t end = index_bytes(layer, b), plain = 0, listed = 0;
  for (size_t i = 0; i < count; i++) {
    const size_t column = i % b->panels * b->nr, filter = i / b->panels * b->columns + column;
    const struct microkernels_i8 *kernels = kernels_of_panel(b, i % b->panels);
    const struct b_source source = {layer->weight_bytes + filter * layer_row_bytes(&layer->options), b->k,
                                    min_size(b->nr, b->columns - column), b->input_scales ? 1 : b->taps, true, 0};
    uint8_t *panel = (uint8_t *)packed + (starts[i] = end);
    const size_t lists = b->input_bytes == 2 ? pack_int16(b, kernels->columns, panel, &source) : pack_panel(b, kernels, panel, &source, room);
    const size_t bytes = bytes_before_lists(b, kernels) + lists;
    memset(panel + bytes, 0, -bytes % CACHE_LINE);
    end += round_up(bytes, CACHE_LINE);
    plain += bytes - lists;
    listed += lists * kernels->lanes / (kernels->lanes + 1);
    /* The first few panels say little about the rest. */
    if (listed > AFFORDABLE_EXCESS * plain && (i >= 3 || i + 1 == count)) {
      starts[0] = 0;
      return sizeof *starts;
    }
  }
  starts[count] = index_bytes(layer, b); /* what follows the last panel is the first */
  return end;
}

static bool is_sound(const at_layer *layer, const void *blocking, const void *packed, size_t bytes) {
  const struct blocking_i8 *b = blocking;
  const uint64_t *starts = packed;
  if (bytes >= sizeof *starts && !starts[0]) return b->kernels->move_excess;
  const size_t count = layer->options.groups * b->panels;
  size_t end = index_bytes(layer, b);
  if (bytes < end || starts[count] != end) return false;
  for (size_t i = 0; i < count; i++) {
    const struct microkernels_i8 *kernels = kernels_of_panel(b, i % b->panels);
    if (starts[i] != round_up(end, CACHE_LINE)) return false;
    end = starts[i] + bytes_before_lists(b, kernels);
    for (size_t lists = kernels->move_excess ? kernels->columns / kernels->lanes : 0; lists;) {
      int32_t kgroup;
      if (end + sizeof kgroup > bytes) return false;
      memcpy(&kgroup, (const char *)packed + end, sizeof kgroup);
      if (kgroup < -1 || kgroup >= (int64_t)b->kgroups) return false;
      lists -= kgroup < 0;
      end += sizeof kgroup + (kgroup < 0 ? 0 : kernels->lanes * KGROUP_BYTES);
    }
    if (end > bytes) return false;
  }
  return true;
}

static at_status pack_for(struct blocking_i8 *b, at_plan *plan) {
  const struct microkernels_i8 *kernels = b->kernels;
  const size_t detail =
      kernels->kr | kernels->weight_bytes << 4 | kernels->signed_a << 7 | (kernels->move_excess ? kernels->lanes : 0) << 8;
  const struct packing packing = {FORM_KGROUPS, (uint32_t)b->nr, (uint32_t)b->isa->lanes, (uint32_t)detail};
  const void *packed;
  TRY(layer_pack(plan, &(struct pack_request){packing, most_bytes(plan->layer, b), pack_layer, b, is_sound}, &packed));
  b->packed = packed;
  return AT_OK;
}

void blocking_i8_of_layer(struct blocking_i8 *b, const at_plan *plan, const struct epilogue *epilogue, size_t rows, size_t k) {
  const struct layer_options *o = &plan->layer->options;
  const enum scales scales = precisions[o->precision].input_scales;
  const bool is_matrix = layer_k(o) == (size_t)o->in_channels && o->stride[0] == 1 && o->stride[1] == 1 &&
                         !(o->padding[0] | o->padding[1] | o->padding[2] | o->padding[3]);
  *b = (struct blocking_i8){
      .isa = plan->context.isa,
      .columns = o->out_channels / o->groups,
      .k = k,
      .taps = k == layer_k(o) ? o->kernel[0] * o->kernel[1] : 1,
      .a = scales ? (at_quant){AT_INT8, 1, 0} : o->input,
      .input_bytes = o->precision == AT_PRECISION_INT16 ? 2 : 1,
      .input_scales = scales,
      .quantizes_rows = is_matrix && scales && scales != SCALES_OF_TENSOR,
      .limits = input_limits(o),
      .output = scales ? output_i8_scaled(epilogue, layer_zero_points(plan->layer)) : output_i8_of(epilogue, o->output.dtype),
  };
  if (has_strips(o)) b->strips = layer_strips(plan->layer);
  fit(b, plan->choice.variant, 0, rows);
  if (scales == SCALES_OF_TENSOR) b->a = (at_quant){AT_UINT8, 1, 1 - as_gathered(b, 0)}; /* see use_quant */
}

at_status blocking_i8_for(struct blocking_i8 *b, at_plan *plan, const struct epilogue *epilogue, size_t rows) {
  blocking_i8_of_layer(b, plan, epilogue, rows, layer_k(&plan->layer->options));
  if (b->strips.data) return AT_OK;
  TRY(pack_for(b, plan));
  if (b->packed[0]) return AT_OK;
  if (!plan->layout.rows) plan->layout.rows = max_size(rows, 1);
  fit(b, plan->choice.variant, plan->layout.rows, rows);
  return pack_for(b, plan);
}
