/* Fits a variant to the shape of an integer product, and packs B into its panels. */
#include <string.h>

#include "runtime/ops/elementwise/bytes.h"
#include "runtime/ops/gemm/gemm_i8.h"

/* An entry of a list costs a little more than a cell does, and pairs take a third longer than quads. */
#define AFFORDABLE_EXCESS 0.2

/* In place of a tile that may clip. Few rows are bound by reading the weights. */
static const struct integer_tiles *exact_tiles(size_t rows, size_t columns) {
  enum { MANY_ROWS = 48 };
  const size_t vectors = max_size(1, divide_up(columns, build.lanes));
  if (rows >= MANY_ROWS) return build.wide_pair_tiles[(vectors <= 4 ? vectors : 3) - 1];
  return build.pair_tiles[min_size(vectors, rows <= 2 ? 4 : 2) - 1];
}

static const struct integer_tiles *const *edges_of(const struct integer_tiles *tiles) {
  return tiles->terms == 4 ? build.quad_tiles : tiles->weight_bytes == 4 ? build.wide_pair_tiles : build.pair_tiles;
}

/* Short rows of one run each lie end to end, and are often copied as one. */
static size_t row_stride(const struct integer_blocking *b) {
  const size_t bytes = b->cells * CELL_BYTES;
  if (b->taps == 1 && bytes && bytes < 4 * CACHE_LINE) return bytes;
  return odd_lines(bytes + RUN_SLACK);
}

static void fit(struct integer_blocking *b, const struct variant *variant, bool needs_exact, size_t rows) {
  const struct integer_tiles *tiles = variant->kernel;
  size_t mr = variant->mr;
  if (needs_exact && tiles->move_excess) {
    tiles = exact_tiles(rows, b->columns);
    mr = tiles->max_rows;
  }
  const size_t left_over = b->columns % tiles->columns;
  b->tiles = tiles;
  b->last_tiles = left_over ? edges_of(tiles)[(left_over - 1) / build.lanes] : tiles;
  b->cells = divide_up(b->terms, tiles->terms);
  b->mr = min_size(mr, min_size(tiles->max_rows, b->last_tiles->max_rows));
  b->nr = tiles->columns;
  b->panels = divide_up(b->columns, b->nr);
  b->split = variant->split;

  b->a_stride = row_stride(b);
  const size_t tiles_in_l2 = max_size(1, build.l2_bytes / 2 / (b->mr * b->a_stride));
  b->block_rows = min_size(min_size(variant->mc, tiles_in_l2), max_size(1, divide_up(rows, b->mr))) * b->mr;
  b->block_panels = even_block(b->panels, max_size(1, build.l2_bytes / 2 / panel_room(b)));
  b->stage_offset = round_up(b->block_rows * b->a_stride + RUN_SLACK, CACHE_LINE);
  b->scratch_bytes = b->stage_offset + stage_bytes(b->block_rows, b->nr + build.lanes);
}

void integer_blocking_init(struct integer_blocking *b, const struct variant *variant, size_t rows, size_t columns,
                           size_t terms, at_quant a) {
  *b = (struct integer_blocking){.columns = columns, .terms = terms, .taps = 1, .a = a, .outlet = outlet_of(NULL)};
  fit(b, variant, true, rows);
}

static size_t widest_panel(const struct integer_blocking *b) { return max_size(b->nr, b->last_tiles->columns); }

static size_t bytes_before_lists(const struct integer_blocking *b, const struct integer_tiles *tiles) {
  return tiles->columns * (sizeof(int32_t) + b->cells * tiles->weight_bytes);
}

size_t panel_room(const struct integer_blocking *b) {
  /* A vector has at least 16 bytes, so an entry with its cell has at most a quarter more. */
  const size_t plain = widest_panel(b) * (sizeof(int32_t) + b->cells * b->tiles->weight_bytes);
  return round_up(plain + (b->tiles->move_excess ? plain + plain / 4 : 0) + ZIP_COLUMNS * CELL_BYTES, CACHE_LINE);
}

static size_t narrow_room(const struct integer_blocking *b) {
  return round_up((b->terms + CELL_BYTES) * round_up(widest_panel(b), ZIP_COLUMNS), CACHE_LINE);
}

/* For the columns turned and wide pairs before they are widened; then for a row of padding. */
size_t packing_room(const struct integer_blocking *b) {
  return max_size(2 * narrow_room(b), round_up(b->a_stride + RUN_SLACK, CACHE_LINE));
}

static void zip_terms(const struct integer_blocking *b, const struct integer_tiles *tiles, uint8_t *weights,
                      struct b_source source, uint8_t *room) {
  const size_t stride = round_up(tiles->columns, ZIP_COLUMNS), channels = b->terms / source.taps;
  if (source.transposed || source.columns < stride) {
    if (source.columns < stride) memset(room, source.flip, b->terms * stride);
    if (source.transposed)
      transpose_bytes(room, stride, source.data, source.stride, source.columns, b->terms);
    else
      copy_rows(room, stride, source.data, source.stride, b->terms, source.columns);
    source.data = room;
    source.stride = stride;
  }
  for (size_t cell = 0, tap = 0, channel = 0; cell < b->cells; cell++, weights += tiles->columns * tiles->terms) {
    const uint8_t *rows[CELL_BYTES];
    for (size_t i = 0; i < tiles->terms; i++) {
      rows[i] = tap < source.taps ? source.data + (channel * source.taps + tap) * source.stride : NULL;
      if (++channel == channels) channel = 0, tap++;
    }
    zip_rows(weights, rows, tiles->terms, tiles->columns, source.flip);
  }
}

/* A row of A that is all padding must sum to zero, so the sums start from the negative of its products. */
static void cancel_zero_point(const struct integer_blocking *b, const struct integer_tiles *tiles, uint8_t *panel,
                              char *room) {
  memset(panel, 0, tiles->columns * sizeof(int32_t));
  struct a_runs padding = runs_into(b, room, NULL);
  padding.rows = 1;
  padding.terms = b->terms;
  tiles->gather(&padding);
  if (!b->terms || !room[0]) return;
  uint32_t sums[tiles->columns];
  multiply_panel(b, tiles, &(struct integer_args){.a = room, .panel = panel, .exit.to = (char *)sums}, 1);
  for (size_t column = 0; column < tiles->columns; column++) sums[column] = -sums[column];
  memcpy(panel, sums, sizeof sums);
}

size_t pack_panel(const struct integer_blocking *b, const struct integer_tiles *tiles, uint8_t *panel,
                  const struct b_source *source, char *room) {
  uint8_t *weights = panel + tiles->columns * sizeof(int32_t);
  const bool widens = tiles->weight_bytes > tiles->terms;
  uint8_t *narrow = widens ? (uint8_t *)room + narrow_room(b) : weights;
  zip_terms(b, tiles, narrow, *source, (uint8_t *)room);
  if (widens) {
    const size_t count = b->cells * tiles->columns * tiles->terms;
    tiles->gather(&(struct a_runs){
        .to = (char *)weights, .from = narrow, .rows = 1, .terms = count, .runs = 1, .end = narrow + count, .is_signed = true});
  }
  const size_t listed =
      tiles->move_excess ? tiles->move_excess(weights, b->cells, panel + bytes_before_lists(b, tiles)) : 0;
  cancel_zero_point(b, tiles, panel, room);
  return listed;
}

static size_t index_bytes(const at_layer *layer, const struct integer_blocking *b) {
  return round_up((layer->options.groups * b->panels + 1) * sizeof(uint64_t), CACHE_LINE);
}

static size_t most_bytes(const at_layer *layer, const struct integer_blocking *b) {
  return index_bytes(layer, b) + layer->options.groups * b->panels * panel_room(b) + packing_room(b);
}

/* If the lists grow too long it gives up, and leaves an index of one zero. */
static size_t pack_layer(const at_layer *layer, const void *blocking, void *packed) {
  const struct integer_blocking *b = blocking;
  const size_t count = layer->options.groups * b->panels;
  char *room = (char *)packed + most_bytes(layer, b) - packing_room(b);
  uint64_t *starts = memset(packed, 0, index_bytes(layer, b));
  size_t end = index_bytes(layer, b), plain = 0, listed = 0;
  for (size_t i = 0; i < count; i++) {
    const size_t column = i % b->panels * b->nr, filter = i / b->panels * b->columns + column;
    const struct integer_tiles *tiles = tiles_of_panel(b, i % b->panels);
    const struct b_source source = {
        layer->weight_bytes + filter * b->terms, b->terms, min_size(b->nr, b->columns - column), b->taps, true, 0};
    uint8_t *panel = (uint8_t *)packed + (starts[i] = end);
    const size_t lists = pack_panel(b, tiles, panel, &source, room), bytes = bytes_before_lists(b, tiles) + lists;
    memset(panel + bytes, 0, -bytes % CACHE_LINE);
    end += round_up(bytes, CACHE_LINE);
    plain += bytes - lists;
    listed += lists * tiles->lanes / (tiles->lanes + 1);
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
  const struct integer_blocking *b = blocking;
  const uint64_t *starts = packed;
  if (bytes >= sizeof *starts && !starts[0]) return b->tiles->move_excess;
  const size_t count = layer->options.groups * b->panels;
  size_t end = index_bytes(layer, b);
  if (bytes < end || starts[count] != end) return false;
  for (size_t i = 0; i < count; i++) {
    const struct integer_tiles *tiles = tiles_of_panel(b, i % b->panels);
    if (starts[i] != round_up(end, CACHE_LINE)) return false;
    end = starts[i] + bytes_before_lists(b, tiles);
    for (size_t lists = tiles->move_excess ? tiles->columns / tiles->lanes : 0; lists;) {
      int32_t cell;
      if (end + sizeof cell > bytes) return false;
      memcpy(&cell, (const char *)packed + end, sizeof cell);
      if (cell < -1 || cell >= (int64_t)b->cells) return false;
      lists -= cell < 0;
      end += sizeof cell + (cell < 0 ? 0 : tiles->lanes * CELL_BYTES);
    }
    if (end > bytes) return false;
  }
  return true;
}

static at_status pack_for(struct integer_blocking *b, at_layer *layer) {
  const struct integer_tiles *tiles = b->tiles;
  const size_t detail =
      tiles->terms | tiles->weight_bytes << 4 | tiles->signed_a << 7 | (tiles->move_excess ? tiles->lanes : 0) << 8;
  const struct packing packing = {FORM_CELLS, (uint32_t)b->nr, (uint32_t)build.lanes, (uint32_t)detail};
  const void *packed;
  TRY(layer_pack(layer, &(struct pack_request){packing, most_bytes(layer, b), pack_layer, b, is_sound}, &packed));
  b->packed = packed;
  return AT_OK;
}

at_status integer_blocking_for(struct integer_blocking *b, const at_plan *plan, size_t rows) {
  const struct layer_options *o = &plan->layer->options;
  *b = (struct integer_blocking){
      .columns = o->out_channels / o->groups,
      .terms = layer_terms(o),
      .taps = o->kernel[0] * o->kernel[1],
      .a = o->input,
      .outlet = outlet_of(plan->layer),
  };
  fit(b, plan->choice.variant, false, rows);
  TRY(pack_for(b, plan->layer));
  if (b->packed[0]) return AT_OK;
  fit(b, plan->choice.variant, true, rows);
  return pack_for(b, plan->layer);
}
