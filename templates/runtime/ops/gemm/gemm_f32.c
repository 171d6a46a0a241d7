#include "runtime/ops/gemm/gemm_f32.h"

const float no_bias[MAX_TILE_COLUMNS];

void locate_rows(const struct gemm *c, struct a_block *block) {
  const float *corner = c->a + block->rows.begin * c->a_stride + block->k.begin;
  const size_t rows = block->rows.end - block->rows.begin, k = block->k.end - block->k.begin;
  if (k == c->a_stride) block->next = corner + rows * k, block->next_floats = rows * k;
  if (!c->blocking->pack_a) {
    point_at_rows(block->pointers, rows, corner, c->a_stride);
    return;
  }
  c->blocking->isa->reorder->copy(block->copies, copy_stride(k), corner, c->a_stride, rows, k, k);
  point_at_rows(block->pointers, rows, block->copies, copy_stride(k));
}

void locate_columns(const struct gemm *c, struct a_block *block) {
  const float *corner = c->a + block->k.begin * c->a_stride + block->rows.begin;
  const size_t rows = block->rows.end - block->rows.begin, k = block->k.end - block->k.begin;
  c->blocking->isa->reorder->transpose(block->copies, copy_stride(k), corner, c->a_stride, k, rows, k);
  point_at_rows(block->pointers, rows, block->copies, copy_stride(k));
}

/* One KC x NC block of B. */
struct b_block {
  struct range panels, taps, k;
  float *copies;
};

struct panel {
  const struct microkernels *kernels;
  const float *b;
  size_t stride, columns;
};

static inline size_t block_k(const struct b_block *block) {
  return (block->taps.end - block->taps.begin) * (block->k.end - block->k.begin);
}

static inline bool is_prepacked(const struct gemm *c) { return !c->b_stride && !c->blocking->widening; }

static inline struct panel panel_of(const struct gemm *c, const struct b_block *block, size_t index) {
  const struct blocking *b = c->blocking;
  const struct microkernels *kernels = index + 1 == b->panels ? b->last_kernels : b->kernels;
  const size_t column = index * b->nr, columns = min_size(b->nr, b->columns - column);
  const size_t term = block->taps.begin * b->depth + block->k.begin, width = kernels->columns;
  if (is_prepacked(c))
    return (struct panel){kernels, c->b + column * c->panel_k + (c->first_k + term) * width, width, columns};
  if (!b->pack_b && columns == width)
    return (struct panel){kernels, c->b + term * c->b_stride + column, c->b_stride, columns};
  const size_t place = b->pack_b ? index - block->panels.begin : 0;
  return (struct panel){kernels, block->copies + place * b->nr * block_k(block), width, columns};
}

static void pack_b(const struct gemm *c, const struct b_block *block) {
  /* A few rows at a time across all panels, so that B is read along its rows. */
  enum { BAND = 8 };
  const struct blocking *b = c->blocking;
  const size_t k = block_k(block), band = c->b_transposed || !b->pack_b ? k : BAND;
  const size_t first_panel = b->pack_b ? block->panels.begin : block->panels.end - 1;
  for (size_t done = 0; done < k; done += band)
    for (size_t index = first_panel; index < block->panels.end; index++) {
      const struct panel panel = panel_of(c, block, index);
      const size_t column = index * b->nr, term = block->k.begin + done, count = min_size(band, k - done);
      float *to = (float *)panel.b + done * panel.stride;
      if (c->b_transposed)
        b->isa->reorder->transpose(to, panel.stride, c->b + column * c->b_stride + term, c->b_stride, panel.columns,
                                 count, panel.stride);
      else if (b->pack_b || panel.columns != panel.kernels->columns)
        b->isa->reorder->copy(to, panel.stride, c->b + term * c->b_stride + column, c->b_stride, count, panel.columns,
                            panel.stride);
    }
}

static void widen_b(const struct gemm *c, const struct b_block *block) {
  const struct blocking *b = c->blocking;
  for (size_t index = block->panels.begin; index < block->panels.end; index++) {
    const struct panel panel = panel_of(c, block, index);
    b->widening->widen((float *)panel.b, &b->strips, index * b->nr, panel.stride, block->taps.begin * b->depth + block->k.begin,
                       block_k(block));
  }
}

/* Each block of K fetches its share of the strips of the next block of columns. */
static void aim_at_next_strips(const struct blocking *b, const struct b_block *block, struct a_block *a) {
  const size_t bytes = divide_up((block->panels.end - block->panels.begin) * b->nr, STRIP_COLUMNS) * b->strips.bytes;
  const size_t term = block->taps.begin * b->depth + block->k.begin;
  a->next = (const float *)strip_of(&b->strips, block->panels.end * b->nr) + bytes * term / b->strips.k / sizeof(float);
  a->next_floats = bytes * block_k(block) / b->strips.k / sizeof(float);
}

/* The unfused steps run over the whole block, since a tile's rows are too short to hide a function's latency. */
static void finish_block(const struct gemm *c, const struct tile_place *places, size_t tiles,
                           struct range panels) {
  const struct blocking *b = c->blocking;
  const size_t first = panels.begin * b->nr, columns = min_size(panels.end * b->nr, b->columns) - first;
  for (size_t tile = 0, step = c->segment_rows ? 1 : tiles; tile < tiles; tile += step)
    epilogue_finish(c->epilogue, c->c + places[tile].offset + first, places[tile + step].row - places[tile].row,
                    columns, c->c_stride, NULL);
}

/* The memory of B that is read once the panel `index` is done. */
static inline const float *panel_after(const struct gemm *c, const struct b_block *block, size_t index,
                                       struct panel panel, bool ends_sum) {
  const size_t nr = c->blocking->nr, k = block_k(block);
  if (index + 1 < block->panels.end) return panel_of(c, block, index + 1).b;
  if (!is_prepacked(c)) return block->copies; /* the next block of A starts over */
  if (ends_sum) return panel.b + k * panel.stride;
  return panel.b - (index - block->panels.begin) * nr * c->panel_k + k * nr;
}

/* Multiplies a block of A, whose tiles start at `places`, by a block of B. */
static void multiply_blocks(const struct gemm *c, const struct a_block *a, const struct tile_place *places,
                            size_t tiles, const struct b_block *block, bool cold) {
  const struct blocking *b = c->blocking;
  const bool first = block->taps.begin == 0 && block->k.begin == 0;
  const bool last = block->taps.end == b->taps && block->k.end == b->depth;
  const struct epilogue *epilogue = last ? c->epilogue : NULL;
  const float *addend = first ? c->residual : c->c;
  struct microkernel_args args = {
      .a_stride = a->rows.end - a->rows.begin,
      .taps = block->taps.end - block->taps.begin,
      .depth = block->k.end - block->k.begin,
      .c_stride = c->c_stride,
      .fetches_c = true,
      .clamps = epilogue && epilogue->clamps,
      .low = epilogue ? epilogue->low : 0,
      .high = epilogue ? epilogue->high : 0,
  };
  const size_t k = block_k(block), steps = k * tiles * (block->panels.end - block->panels.begin);
  args.ahead = (const char *)(a->next ? a->next : c->c);
  args.ahead_step = a->next && steps ? divide_up(a->next_floats * sizeof(float), steps) : 0;
  for (size_t index = block->panels.begin; index < block->panels.end; index++) {
    const struct panel panel = panel_of(c, block, index);
    const size_t column = index * b->nr;
    args.b = panel.b;
    args.b_stride = panel.stride;
    args.bias = first && c->bias ? c->bias + column : no_bias;
    args.last_lanes = panel.columns + panel.kernels->lanes - panel.kernels->columns;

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
      panel.kernels->with_rows[rows](&args);
      args.ahead += args.ahead_step * k;
    }
  }
  if (epilogue && has_unfused_steps(epilogue)) finish_block(c, places, tiles, block->panels);
}

/* Cuts rows into tiles whose heights differ by one at the most, since a short tile would be slow. */
struct tiler {
  struct tile_place next;
  size_t tiles_left, taller_left, height; /* within the segment */
};

static void start_segment(struct tiler *tiler, const struct gemm *c, size_t end) {
  const size_t row = tiler->next.row, within = c->segment_rows ? row % c->segment_rows : row;
  const size_t count = c->segment_rows ? min_size(c->segment_rows - within, end - row) : end - row;
  const size_t tiles = divide_up(count, c->blocking->mr);
  const size_t offset = within * c->c_stride + (c->segment_rows ? row / c->segment_rows * c->segment_stride : 0);
  *tiler = (struct tiler){{row, offset}, tiles, count % tiles, count / tiles};
}

static inline struct tile_place take_tile(struct tiler *tiler, const struct gemm *c, size_t end) {
  if (!tiler->tiles_left) start_segment(tiler, c, end);
  const struct tile_place place = tiler->next;
  const size_t rows = tiler->height + (tiler->taller_left > 0);
  tiler->tiles_left--;
  tiler->taller_left -= tiler->taller_left > 0;
  tiler->next = (struct tile_place){place.row + rows, place.offset + rows * c->c_stride};
  return place;
}

/* Multiplies all the rows of A by one block of B. */
static void sweep_rows(const struct gemm *c, struct range rows, const struct b_block *block, char *scratch) {
  const struct blocking *b = c->blocking;
  const size_t count = rows.end - rows.begin, step = even_block(divide_up(count, b->mr), b->block_tiles);
  const bool is_beyond_l2 =
      (block->panels.end - block->panels.begin) * b->nr * block_k(block) * sizeof(float) > b->isa->l2_bytes;
  struct tile_place *places = (struct tile_place *)scratch;
  struct a_block a = {
      .taps = block->taps,
      .k = block->k,
      .pointers = (const float **)(scratch + b->pointers_offset),
      .copies = (float *)(scratch + b->a_offset),
  };
  for (struct tiler tiler = {.next.row = rows.begin}; tiler.next.row < rows.end;) {
    size_t tiles = 0;
    while (tiles < step && tiler.next.row < rows.end) places[tiles++] = take_tile(&tiler, c, rows.end);
    places[tiles] = tiler.next;
    a.rows = (struct range){places[0].row, tiler.next.row};
    c->locate(c, &a);
    /* What follows A may be a page that was never touched, where each prefetch would walk the page table. */
    const size_t height = a.rows.end - a.rows.begin, left = rows.end - a.rows.end;
    if (!left) a.next = NULL;
    if (a.next && left < height) a.next_floats = a.next_floats / height * left;
    if (b->widening && !left) aim_at_next_strips(b, block, &a);
    /* Weights are not in cache for the first block of A, and a block of B that exceeds L2 never is. */
    const bool cold = is_prepacked(c) ? a.rows.begin == rows.begin : b->pack_b && is_beyond_l2;
    multiply_blocks(c, &a, places, tiles, block, cold && count > STREAMING_ROWS);
  }
}

static inline struct range block_from(size_t begin, size_t size, size_t end) {
  return (struct range){begin, min_size(begin + size, end)};
}

static void gemm_part(const struct gemm *c, struct range rows, struct range panels, char *scratch) {
  const struct blocking *b = c->blocking;
  const size_t step = even_block(panels.end - panels.begin, b->block_panels);
  for (size_t panel = panels.begin; panel < panels.end; panel += step)
    for (size_t tap = 0; tap < b->taps; tap += b->block_taps)
      /* An empty sum still runs once, which writes the bias. */
      for (size_t term = 0; term == 0 || term < b->depth; term += b->block_depth) {
        const struct b_block block = {
            .panels = block_from(panel, step, panels.end),
            .taps = block_from(tap, b->block_taps, b->taps),
            .k = block_from(term, b->block_depth, b->depth),
            .copies = (float *)(scratch + b->b_offset),
        };
        if (c->b_stride) pack_b(c, &block);
        if (b->widening) widen_b(c, &block);
        sweep_rows(c, rows, &block, scratch);
      }
}

struct job {
  const struct gemm *first;
  struct batch batch;
};

static void run_part(const void *context, size_t index, struct range rows, struct range panels, char *scratch) {
  const struct job *job = context;
  struct gemm member = *job->first;
  if (index) job->batch.select(&member, index, job->batch.context);
  gemm_part(&member, rows, panels, scratch);
}

void gemm_compute(const struct gemm *first, struct batch batch, const struct team *team, size_t tasks) {
  const struct blocking *b = first->blocking;
  const struct grid grid = {batch.count, first->rows, b->mr, b->panels, b->split, first->rows > b->columns};
  parallel_grid(&grid, team, tasks, run_part, &(struct job){first, batch});
}
