#include "runtime/ops/gemm/gemm_i8.h"

#include "runtime/core/partition.h"

struct a_runs runs_into(const struct integer_blocking *b, char *to, const uint8_t *end) {
  return (struct a_runs){
      .to = to,
      .to_stride = b->a_stride,
      .runs = 1,
      .end = end,
      .is_signed = b->a.dtype == AT_INT8,
      .zero_point = (uint8_t)b->a.zero_point,
  };
}

void gather_rows(const struct integer_blocking *b, char *to, const uint8_t *from, size_t stride, size_t rows,
                 const uint8_t *end) {
  const bool is_one_run = stride == b->terms && b->a_stride == b->terms * term_bytes(b);
  struct a_runs runs = runs_into(b, to, end);
  runs.from = from;
  runs.from_stride = stride;
  runs.rows = is_one_run ? 1 : rows;
  runs.terms = is_one_run ? rows * b->terms : b->terms;
  b->tiles->gather(&runs);
}

/* The tiles differ by one row at the most, since a short one would be slow. */
void multiply_panel(const struct integer_blocking *b, const struct integer_tiles *tiles, struct integer_args *args,
                    size_t rows) {
  const uint32_t count = ((uint32_t)rows + (uint32_t)b->mr - 1) / (uint32_t)b->mr;
  const uint32_t height = (uint32_t)rows / count, taller = (uint32_t)rows - height * count;
  args->a_stride = b->a_stride;
  args->cells = b->cells;
  if (args->ahead) args->ahead_step = ((uint32_t)(b->nr * tiles->weight_bytes) + count - 1) / count;
  if (!args->ahead) args->ahead = args->panel;
  args->row = 0;
  args->tiles = taller;
  if (taller) tiles->with_rows[height + 1](args);
  args->ahead += taller * b->cells * args->ahead_step;
  args->row = taller * (height + 1);
  args->tiles = count - taller;
  tiles->with_rows[height](args);
}

void finish_panel(const struct integer_blocking *b, const struct outlet *outlet, struct range rows, size_t index,
                  size_t first_column, const uint8_t *panel, const uint8_t *next, char *scratch) {
  const struct integer_tiles *tiles = tiles_of_panel(b, index);
  const struct patch patch = {
      .row = rows.begin,
      .rows = rows.end - rows.begin,
      .column = first_column + index * b->nr,
      .columns = min_size(b->nr, b->columns - index * b->nr),
      .width = tiles->columns,
      .stage = scratch + b->stage_offset,
  };
  struct integer_args args; /* zeroing it all would show, on short sums */
  args.a = scratch;
  args.panel = panel;
  args.ahead = next;
  args.ahead_step = 0;
  open_exit(&args.exit, outlet, &patch);
  multiply_panel(b, tiles, &args, patch.rows);
  close_exit(outlet, &patch);
}

static void gather_matrix(const struct integer_contraction *c, size_t group, struct range rows, char *to) {
  const struct integer_blocking *b = c->blocking;
  const size_t stride = c->groups * b->terms;
  gather_rows(b, to, c->input + rows.begin * stride + group * b->terms, stride, rows.end - rows.begin, c->input_end);
}

static void run_part(const void *context, size_t group, struct range rows, struct range panels, char *scratch) {
  const struct integer_contraction *c = context;
  const struct integer_blocking *b = c->blocking;
  const uint8_t *packed = (const uint8_t *)b->packed;
  const uint64_t *starts = b->packed + group * b->panels;
  struct outlet outlet = b->outlet;
  outlet_point(&outlet, c->output, c->residual, c->groups * b->columns);
  const size_t step = round_up(even_block(rows.end - rows.begin, b->block_rows), b->mr);
  for (size_t row = rows.begin; row < rows.end; row += step) {
    const struct range block = {row, min_size(row + step, rows.end)};
    if (b->terms) (c->gather ? c->gather : gather_matrix)(c, group, block, scratch);
    for (size_t panel = panels.begin; panel < panels.end; panel++)
      finish_panel(b, &outlet, block, panel, group * b->columns, packed + starts[panel], packed + starts[panel + 1],
                   scratch);
  }
}

void contract_integers(const struct integer_contraction *c, const struct team *team, size_t tasks) {
  const struct integer_blocking *b = c->blocking;
  /* Sharing out the panels repeats the copying of A. */
  const struct grid grid = {c->groups, c->rows, b->mr, b->panels, b->split, 2 * c->rows > b->columns};
  for_each_part(&grid, team, tasks, run_part, c);
}
