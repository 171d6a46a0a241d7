#include "runtime/ops/gemm/gemm_f32.h"

const float no_bias[MAX_TILE_COLUMNS];

void locate_rows(const struct contraction *c, struct a_block *block) {
  const float *corner = c->a + block->rows.begin * c->a_stride + block->terms.begin;
  const size_t rows = block->rows.end - block->rows.begin, terms = block->terms.end - block->terms.begin;
  if (terms == c->a_stride) block->next = corner + rows * terms, block->next_floats = rows * terms;
  if (!c->blocking->pack_a) {
    point_at_rows(block->pointers, rows, corner, c->a_stride);
    return;
  }
  build.reorder->copy(block->copies, copy_stride(terms), corner, c->a_stride, rows, terms, terms);
  point_at_rows(block->pointers, rows, block->copies, copy_stride(terms));
}

void locate_columns(const struct contraction *c, struct a_block *block) {
  const float *corner = c->a + block->terms.begin * c->a_stride + block->rows.begin;
  const size_t rows = block->rows.end - block->rows.begin, terms = block->terms.end - block->terms.begin;
  build.reorder->transpose(block->copies, copy_stride(terms), corner, c->a_stride, terms, rows, terms);
  point_at_rows(block->pointers, rows, block->copies, copy_stride(terms));
}

/* One KC x NC block of B. */
struct b_block {
  struct range panels, taps, terms;
  float *copies;
};

struct panel {
  const struct gemm_tiles *tiles;
  const float *b;
  size_t stride, columns;
};

static inline size_t block_terms(const struct b_block *block) {
  return (block->taps.end - block->taps.begin) * (block->terms.end - block->terms.begin);
}

static inline struct panel panel_of(const struct contraction *c, const struct b_block *block, size_t index) {
  const struct blocking *b = c->blocking;
  const struct gemm_tiles *tiles = index + 1 == b->panels ? b->last_tiles : b->tiles;
  const size_t column = index * b->nr, columns = min_size(b->nr, b->columns - column);
  const size_t term = block->taps.begin * b->depth + block->terms.begin, width = tiles->columns;
  if (!c->b_stride)
    return (struct panel){tiles, c->b + column * c->panel_terms + (c->first_term + term) * width, width, columns};
  if (!b->pack_b && columns == width)
    return (struct panel){tiles, c->b + term * c->b_stride + column, c->b_stride, columns};
  const size_t place = b->pack_b ? index - block->panels.begin : 0;
  return (struct panel){tiles, block->copies + place * b->nr * block_terms(block), width, columns};
}

static void pack_b(const struct contraction *c, const struct b_block *block) {
  /* A few rows at a time across all panels, so that B is read along its rows. */
  enum { BAND = 8 };
  const struct blocking *b = c->blocking;
  const size_t terms = block_terms(block), band = c->b_transposed || !b->pack_b ? terms : BAND;
  const size_t first_panel = b->pack_b ? block->panels.begin : block->panels.end - 1;
  for (size_t done = 0; done < terms; done += band)
    for (size_t index = first_panel; index < block->panels.end; index++) {
      const struct panel panel = panel_of(c, block, index);
      const size_t column = index * b->nr, term = block->terms.begin + done, count = min_size(band, terms - done);
      float *to = (float *)panel.b + done * panel.stride;
      if (c->b_transposed)
        build.reorder->transpose(to, panel.stride, c->b + column * c->b_stride + term, c->b_stride, panel.columns,
                                 count, panel.stride);
      else if (b->pack_b || panel.columns != panel.tiles->columns)
        build.reorder->copy(to, panel.stride, c->b + term * c->b_stride + column, c->b_stride, count, panel.columns,
                            panel.stride);
    }
}

/* Over the whole block, since a tile's rows are too short to hide a function's latency. */
static void activate_block(const struct contraction *c, const struct tile_place *places, size_t tiles,
                           struct range panels) {
  const struct blocking *b = c->blocking;
  const size_t first = panels.begin * b->nr, columns = min_size(panels.end * b->nr, b->columns) - first;
  for (size_t tile = 0, step = c->segment_rows ? 1 : tiles; tile < tiles; tile += step)
    activation_apply(c->activation, c->c + places[tile].offset + first, places[tile + step].row - places[tile].row,
                     columns, c->c_stride);
}

/* The memory of B that is read once the panel `index` is done. */
static inline const float *panel_after(const struct contraction *c, const struct b_block *block, size_t index,
                                       struct panel panel, bool ends_sum) {
  const size_t nr = c->blocking->nr, terms = block_terms(block);
  if (index + 1 < block->panels.end) return panel_of(c, block, index + 1).b;
  if (c->b_stride) return block->copies; /* the next block of A starts over */
  if (ends_sum) return panel.b + terms * panel.stride;
  return panel.b - (index - block->panels.begin) * nr * c->panel_terms + terms * nr;
}

/* Multiplies a block of A, whose tiles start at `places`, by a block of B. */
static void multiply_blocks(const struct contraction *c, const struct a_block *a, const struct tile_place *places,
                            size_t tiles, const struct b_block *block, bool cold) {
  const struct blocking *b = c->blocking;
  const bool first = block->taps.begin == 0 && block->terms.begin == 0;
  const bool last = block->taps.end == b->taps && block->terms.end == b->depth;
  const struct activation *activation = last ? c->activation : NULL;
  const float *addend = first ? c->residual : c->c;
  struct tile_args args = {
      .a_stride = a->rows.end - a->rows.begin,
      .taps = block->taps.end - block->taps.begin,
      .depth = block->terms.end - block->terms.begin,
      .c_stride = c->c_stride,
      .fetches_c = true,
      .clamps = activation && activation->clamps,
      .low = activation ? activation->low : 0,
      .high = activation ? activation->high : 0,
  };
  const size_t terms = block_terms(block), steps = terms * tiles * (block->panels.end - block->panels.begin);
  args.ahead = (const char *)(a->next ? a->next : c->c);
  args.ahead_step = a->next && steps ? divide_up(a->next_floats * sizeof(float), steps) : 0;
  for (size_t index = block->panels.begin; index < block->panels.end; index++) {
    const struct panel panel = panel_of(c, block, index);
    const size_t column = index * b->nr;
    args.b = panel.b;
    args.b_stride = panel.stride;
    args.bias = first && c->bias ? c->bias + column : no_bias;
    args.last_lanes = panel.columns + panel.tiles->lanes - panel.tiles->columns;

    /* Each tile fetches a share of the next panel. */
    if (cold) {
      args.ahead = (const char *)panel_after(c, block, index, panel, last);
      args.ahead_step = divide_up(b->nr * sizeof(float), tiles);
    }
    for (size_t tile = 0; tile < tiles; tile++) {
      const size_t row = places[tile].row, rows = places[tile + 1].row - row, offset = places[tile].offset + column;
      args.a = a->pointers + (row - a->rows.begin);
      args.c = c->c + offset;
      args.row_bias = first && c->row_bias ? c->row_bias + row : NULL;
      args.addend = addend ? addend + offset : NULL;
      panel.tiles->with_rows[rows](&args);
      args.ahead += args.ahead_step * terms;
    }
  }
  if (activation && activation->function) activate_block(c, places, tiles, block->panels);
}

/* Deals out rows as tiles that differ by one row at the most, since a short one would be slow. */
struct tiler {
  struct tile_place next;
  size_t tiles_left, taller_left, height; /* within the segment */
};

static void start_segment(struct tiler *tiler, const struct contraction *c, size_t end) {
  const size_t row = tiler->next.row, within = c->segment_rows ? row % c->segment_rows : row;
  const size_t count = c->segment_rows ? min_size(c->segment_rows - within, end - row) : end - row;
  const size_t tiles = divide_up(count, c->blocking->mr);
  const size_t offset = within * c->c_stride + (c->segment_rows ? row / c->segment_rows * c->segment_stride : 0);
  *tiler = (struct tiler){{row, offset}, tiles, count % tiles, count / tiles};
}

static inline struct tile_place take_tile(struct tiler *tiler, const struct contraction *c, size_t end) {
  if (!tiler->tiles_left) start_segment(tiler, c, end);
  const struct tile_place place = tiler->next;
  const size_t rows = tiler->height + (tiler->taller_left > 0);
  tiler->tiles_left--;
  tiler->taller_left -= tiler->taller_left > 0;
  tiler->next = (struct tile_place){place.row + rows, place.offset + rows * c->c_stride};
  return place;
}

/* Takes one block of B down the rows. */
static void sweep_rows(const struct contraction *c, struct range rows, const struct b_block *block, char *scratch) {
  const struct blocking *b = c->blocking;
  const size_t count = rows.end - rows.begin, step = even_block(divide_up(count, b->mr), b->block_tiles);
  const bool is_beyond_l2 =
      (block->panels.end - block->panels.begin) * b->nr * block_terms(block) * sizeof(float) > build.l2_bytes;
  struct tile_place *places = (struct tile_place *)scratch;
  struct a_block a = {
      .taps = block->taps,
      .terms = block->terms,
      .pointers = (const float **)(scratch + b->pointers_offset),
      .copies = (float *)(scratch + b->a_offset),
  };
  for (struct tiler tiler = {.next.row = rows.begin}; tiler.next.row < rows.end;) {
    size_t tiles = 0;
    while (tiles < step && tiler.next.row < rows.end) places[tiles++] = take_tile(&tiler, c, rows.end);
    places[tiles] = tiler.next;
    a.rows = (struct range){places[0].row, tiler.next.row};
    c->locate(c, &a);
    /* Weights come from far away the first time, and a block of B beyond L2 does so every time. */
    const bool cold = c->b_stride ? b->pack_b && is_beyond_l2 : a.rows.begin == rows.begin;
    multiply_blocks(c, &a, places, tiles, block, cold && count > STREAMING_ROWS);
  }
}

static inline struct range block_from(size_t begin, size_t size, size_t end) {
  return (struct range){begin, min_size(begin + size, end)};
}

static void contract_part(const struct contraction *c, struct range rows, struct range panels, char *scratch) {
  const struct blocking *b = c->blocking;
  const size_t step = even_block(panels.end - panels.begin, b->block_panels);
  for (size_t panel = panels.begin; panel < panels.end; panel += step)
    for (size_t tap = 0; tap < b->taps; tap += b->block_taps)
      /* An empty sum still takes one turn, which writes the bias. */
      for (size_t term = 0; term == 0 || term < b->depth; term += b->block_depth) {
        const struct b_block block = {
            .panels = block_from(panel, step, panels.end),
            .taps = block_from(tap, b->block_taps, b->taps),
            .terms = block_from(term, b->block_depth, b->depth),
            .copies = (float *)(scratch + b->b_offset),
        };
        if (c->b_stride) pack_b(c, &block);
        sweep_rows(c, rows, &block, scratch);
      }
}

struct job {
  const struct contraction *first;
  struct batch batch;
};

static void run_part(const void *context, size_t index, struct range rows, struct range panels, char *scratch) {
  const struct job *job = context;
  struct contraction member = *job->first;
  if (index) job->batch.select(&member, index, job->batch.context);
  contract_part(&member, rows, panels, scratch);
}

void contract(const struct contraction *first, struct batch batch, const struct team *team, size_t tasks) {
  const struct blocking *b = first->blocking;
  const struct grid grid = {batch.count, first->rows, b->mr, b->panels, b->split, first->rows > b->columns};
  for_each_part(&grid, team, tasks, run_part, &(struct job){first, batch});
}
