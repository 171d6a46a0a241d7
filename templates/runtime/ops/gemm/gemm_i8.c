#include "runtime/ops/gemm/gemm_i8.h"

#include "runtime/core/partition.h"

struct a_runs runs_into(const struct blocking_i8 *b, char *to, const uint8_t *end) {
  return (struct a_runs){
      .to = to,
      .to_stride = b->a_stride,
      .runs = 1,
      .end = end,
      .is_signed = b->a.dtype == AT_INT8,
      .zero_point = (uint8_t)b->a.zero_point,
  };
}

void gather_rows(const struct blocking_i8 *b, char *to, const uint8_t *from, size_t stride, size_t rows,
                 const uint8_t *end) {
  const bool is_one_run = stride == b->k && b->a_stride == b->k * a_element_bytes(b);
  struct a_runs runs = runs_into(b, to, end);
  runs.from = from;
  runs.from_stride = stride;
  runs.rows = is_one_run ? 1 : rows;
  runs.k = is_one_run ? rows * b->k : b->k;
  b->kernels->gather(&runs);
}

/* The tiles differ by one row at the most, since a short one would be slow. */
void multiply_panel(const struct blocking_i8 *b, const struct microkernels_i8 *kernels, struct microkernel_i8_args *args,
                    size_t rows) {
  const uint32_t count = ((uint32_t)rows + (uint32_t)b->mr - 1) / (uint32_t)b->mr;
  const uint32_t height = (uint32_t)rows / count, taller = (uint32_t)rows - height * count;
  args->a_stride = b->a_stride;
  args->kgroups = b->kgroups;
  if (args->ahead) args->ahead_step = ((uint32_t)(b->nr * kernels->weight_bytes) + count - 1) / count;
  if (!args->ahead) args->ahead = args->panel;
  args->row = 0;
  args->tiles = taller;
  if (taller) kernels->with_rows[height + 1](args);
  args->ahead += taller * b->kgroups * args->ahead_step;
  args->row = taller * (height + 1);
  args->tiles = count - taller;
  kernels->with_rows[height](args);
}

void finish_panel(const struct blocking_i8 *b, const struct output_i8 *output, struct range rows, size_t index,
                  size_t first_column, const uint8_t *panel, const uint8_t *next, char *scratch) {
  const struct microkernels_i8 *kernels = kernels_of_panel(b, index);
  const struct patch patch = {
      .row = rows.begin,
      .rows = rows.end - rows.begin,
      .column = first_column + index * b->nr,
      .columns = min_size(b->nr, b->columns - index * b->nr),
      .width = kernels->columns,
      .stage = scratch + b->stage_offset,
  };
  struct microkernel_i8_args args; /* not zeroed, since that would cost time when K is short */
  args.a = scratch;
  args.panel = panel;
  args.ahead = next;
  args.ahead_step = 0;
  begin_patch(&args.epilogue, output, &patch);
  multiply_panel(b, kernels, &args, patch.rows);
  end_patch(output, &patch);
}

static void gather_matrix(const struct gemm_i8 *c, size_t group, struct range rows, char *to) {
  const struct blocking_i8 *b = c->blocking;
  const size_t stride = c->input_stride;
  gather_rows(b, to, c->input + rows.begin * stride + group * b->k, stride, rows.end - rows.begin, c->input_end);
}

static void run_part(const void *context, size_t group, struct range rows, struct range panels, char *scratch) {
  const struct gemm_i8 *c = context;
  const struct blocking_i8 *b = c->blocking;
  const uint8_t *packed = (const uint8_t *)b->packed;
  const uint64_t *starts = b->packed + group * b->panels;
  struct output_i8 output = b->output;
  output_i8_point(&output, c->output, c->residual, c->output_stride);
  const size_t step = round_up(even_block(rows.end - rows.begin, b->block_rows), b->mr);
  for (size_t row = rows.begin; row < rows.end; row += step) {
    const struct range block = {row, min_size(row + step, rows.end)};
    if (b->k) (c->gather ? c->gather : gather_matrix)(c, group, block, scratch);
    for (size_t panel = panels.begin; panel < panels.end; panel++)
      finish_panel(b, &output, block, panel, group * b->columns, packed + starts[panel], packed + starts[panel + 1],
                   scratch);
  }
}

void gemm_i8_compute(const struct gemm_i8 *c, const struct team *team, size_t tasks) {
  const struct blocking_i8 *b = c->blocking;
  /* Sharing out the panels repeats the copying of A. */
  const struct grid grid = {c->groups, c->rows, b->mr, b->panels, b->split, 2 * c->rows > b->columns};
  parallel_grid(&grid, team, tasks, run_part, c);
}
