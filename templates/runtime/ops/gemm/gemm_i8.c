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
  b->gather(&runs);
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

/* Each row of a block of A may have a scale, or a sum. */
static void *row_values(const struct blocking_i8 *b, char *scratch) { return scratch + b->rows_offset; }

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
      .row_scales = b->quantizes_rows ? row_values(b, scratch) : NULL,
      .row_sums = output->zero_points ? row_values(b, scratch) : NULL,
      .starts = b->input_scales == SCALES_OF_TENSOR ? (const int32_t *)panel : NULL,
  };
  struct microkernel_i8_args args; /* not zeroed, since that would cost time when K is short */
  args.a = scratch;
  args.panel = panel;
  args.strips = &b->strips, args.column = patch.column;
  args.ahead = next;
  args.ahead_step = 0;
  begin_patch(&args.epilogue, output, &patch);
  multiply_panel(b, kernels, &args, patch.rows);
  end_patch(output, &patch);
}

static enum integer_form form_of_a(const struct blocking_i8 *b) {
  return b->kernels->kr == 2 ? AS_INT16 : b->kernels->signed_a ? AS_INT8 : AS_UINT8;
}

static void gather_matrix(const struct gemm_i8 *c, size_t group, struct range rows, char *to) {
  const struct blocking_i8 *b = c->blocking;
  const size_t stride = c->input_stride, count = rows.end - rows.begin;
  if (!b->quantizes_rows) {
    gather_rows(b, to, c->input + rows.begin * stride + group * b->k, stride, count, c->input_end);
    return;
  }
  const struct matrix x = {(const float *)c->input + rows.begin * stride, count, b->k, stride};
  if (b->input_scales == SCALES_OF_ROWS) quantize_rows(b->isa, to, b->a_stride, row_values(b, to), x, b->limits, form_of_a(b));
  for (size_t row = 0; row < count && b->input_scales == SCALES_OF_BLOCKS; row++)
    b->isa->scaling->quantize_blocks((struct input_block *)(to + row * b->a_stride), x.data + row * stride, b->k);
}

static void sum_rows(const struct blocking_i8 *b, size_t count, char *scratch) {
  int32_t *sums = row_values(b, scratch);
  for (size_t row = 0; row < count; row++)
    sums[row] = b->isa->scaling->sum(scratch + row * b->a_stride, b->k, form_of_a(b)) - (int32_t)b->k * as_gathered(b, b->a.zero_point);
}

static const uint8_t *panel_at(const struct blocking_i8 *b, size_t index) {
  return b->packed ? (const uint8_t *)b->packed + b->packed[index] : strip_of(&b->strips, index * b->nr);
}

static void run_part(const void *context, size_t group, struct range rows, struct range panels, char *scratch) {
  const struct gemm_i8 *c = context;
  const struct blocking_i8 *b = c->blocking;
  struct output_i8 output = b->output;
  output_i8_point(&output, c->output, c->residual, c->output_stride);
  const size_t step = round_up(even_block(rows.end - rows.begin, b->block_rows), b->mr);
  for (size_t row = rows.begin; row < rows.end; row += step) {
    const struct range block = {row, min_size(row + step, rows.end)};
    if (b->k) (c->gather ? c->gather : gather_matrix)(c, group, block, scratch);
    if (output.zero_points) sum_rows(b, block.end - block.begin, scratch);
    for (size_t panel = panels.begin, index = group * b->panels + panel; panel < panels.end; panel++, index++)
      finish_panel(b, &output, block, panel, group * b->columns, panel_at(b, index), panel_at(b, index + 1), scratch);
  }
}

void gemm_i8_compute(const struct gemm_i8 *c, const struct team *team, size_t tasks) {
  const struct blocking_i8 *b = c->blocking;
  /* Sharing out the panels repeats the copying of A. */
  const struct grid grid = {c->groups, c->rows, b->mr, b->panels, b->split, 2 * c->rows > b->columns};
  parallel_grid(&grid, team, tasks, run_part, c);
}
