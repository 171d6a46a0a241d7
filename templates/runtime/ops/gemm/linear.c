/* A fully connected layer: a GEMM whose B was packed when planning. */
#include <inttypes.h>

#include "runtime/ops/gemm/gemm_f32.h"
#include "runtime/ops/gemm/gemm_i8.h"
#include "runtime/ops/gemm/whole_layer.h"

struct linear_plan {
  at_plan base;
  struct epilogue epilogue;
  struct blocking blocking;
  struct blocking_i8 blocking_i8;
  const float *panels;
  struct tail tail;
};

static at_status run_f32(const at_plan *base, const struct run *run) {
  const struct linear_plan *plan = (const struct linear_plan *)base;
  const struct gemm product = {
      .blocking = &plan->blocking,
      .rows = run->rows.end - run->rows.begin,
      .locate = locate_rows,
      .a = row_of(run->inputs[0], &base->inputs[0], run->rows.begin),
      .a_stride = base->inputs[0].row_stride,
      .b = plan->panels,
      .panel_k = plan->blocking.depth,
      .c = row_of(run->outputs[0], &base->outputs[0], run->rows.begin),
      .c_stride = base->outputs[0].row_stride,
      .bias = plan->epilogue.bias,
      .residual = row_of(residual_of(base, run), &base->inputs[1], run->rows.begin),
      .epilogue = &plan->epilogue,
  };
  gemm_compute(&product, (struct batch){.count = 1}, &run->team, plan_tasks(base));
  return AT_OK;
}

/* So few rows wait for the weights alone, which then widen in registers. */
static void multiply_strips(const at_plan *base, const struct run *run, struct range groups, void *scratch) {
  const struct linear_plan *plan = (const struct linear_plan *)base;
  const struct blocking *b = &plan->blocking;
  const size_t rows = run->rows.end - run->rows.begin, stride = base->outputs[0].row_stride;
  const float *x = row_of(run->inputs[0], &base->inputs[0], run->rows.begin);
  const float *residual = row_of(residual_of(base, run), &base->inputs[1], run->rows.begin);
  float *y = row_of(run->outputs[0], &base->outputs[0], run->rows.begin);
  for (size_t column = groups.begin * STRIP_GROUP; column < groups.end * STRIP_GROUP; column += STRIP_GROUP) {
    const size_t columns = min_size(STRIP_GROUP, b->columns - column);
    b->widening->multiply(scratch, x, base->inputs[0].row_stride, rows, &b->strips, column);
    b->isa->scaling->rescale(&(struct rescale_args){scratch, y + column, residual ? residual + column : NULL, rows, columns,
                                                    STRIP_GROUP, stride, stride, .bias = plan->epilogue.bias + column,
                                                    .low = plan->epilogue.low, .high = plan->epilogue.high});
    epilogue_finish(&plan->epilogue, y + column, rows, columns, stride, NULL);
  }
}

static at_status run_strips(const at_plan *base, const struct run *run) {
  const size_t columns = ((const struct linear_plan *)base)->blocking.columns;
  return share_rows(base, run, (struct range){0, divide_up(columns, STRIP_GROUP)}, multiply_strips);
}

static at_status run_i8(const at_plan *base, const struct run *run) {
  const struct linear_plan *plan = (const struct linear_plan *)base;
  struct blocking_i8 blocking;
  struct gemm_i8 product = {
      .blocking = &plan->blocking_i8,
      .rows = run->rows.end - run->rows.begin,
      .groups = 1,
      .input = row_of(run->inputs[0], &base->inputs[0], run->rows.begin),
      .input_end = (const uint8_t *)row_of(run->inputs[0], &base->inputs[0], base->rows - 1) + plan->blocking_i8.k,
      .input_stride = base->inputs[0].row_stride,
      .residual = row_of(residual_of(base, run), &base->inputs[1], run->rows.begin),
      .output = row_of(run->outputs[0], &base->outputs[0], run->rows.begin),
      .output_stride = base->outputs[0].row_stride,
  };
  if (plan->blocking_i8.input_scales == SCALES_OF_TENSOR) {
    blocking = plan->blocking_i8, product.blocking = &blocking;
    const struct matrix all = {run->inputs[0], base->rows, blocking.k, product.input_stride};
    use_quant(&blocking, quantize_to_range(blocking.isa, &run->team, run->shared, all));
    product.input = (uint8_t *)run->shared + run->rows.begin * all.k, product.input_end = (uint8_t *)run->shared + all.rows * all.k;
    product.input_stride = all.k;
  }
  gemm_i8_compute(&product, &run->team, plan_tasks(base));
  return AT_OK;
}

static at_status plan_linear(at_plan *base, const void *descriptor) {
  struct linear_plan *plan = (struct linear_plan *)base;
  const at_linear_desc *desc = descriptor;
  TRY(plan_use_layer(base, desc, AT_LINEAR));
  const struct layer_options *options = &base->layer->options;
  const int64_t n = options->out_channels, k = options->in_channels;
  if (!desc->input.rank || dim_from_end(&desc->input, 0) != k)
    return invalid("x has shape %s, expected (..., %" PRId64 ")", SHAPE_TEXT(&desc->input), k);
  at_shape output = desc->input;
  output.dims[output.rank - 1] = n;
  TRY(plan_add_layer_operands(base, desc, &output));
  const size_t m = base->rows = shape_rows(&output);
  plan->epilogue = layer_epilogue(base);
  TRY(tail_append(&plan->tail, desc, &base->context, &plan->epilogue));
  if (precisions[options->precision].input_scales != SCALES_OF_TENSOR) base->bytes_read = equal_slices;

  const struct linear_key key = {.m = m, .n = n, .k = k, LAYER_KEY(base)};
  TRY(plan_choose(base, &key, gemm_work(base->context.isa, m, n, k)));
  if (takes_whole_layer(base)) return plan_whole_layer(base, 1);
  if (is_quantized(options) || has_integer_sums(options)) {
    TRY(blocking_i8_for(&plan->blocking_i8, base, &plan->epilogue, m));
    base->scratch_bytes = plan->blocking_i8.scratch_bytes;
    base->shared_bytes = plan->blocking_i8.input_scales == SCALES_OF_TENSOR ? m * k : 0;
    base->run = run_i8;
    return AT_OK;
  }
  blocking_init(&plan->blocking, base->context.isa, base->choice.variant, m, n, 1, k, layer_needs(base->layer));
  base->run = has_strips(options) && m <= FEW_ROWS ? run_strips : run_f32;
  base->scratch_bytes = base->run == run_f32 ? plan->blocking.scratch_bytes : sizeof(float[FEW_ROWS][STRIP_GROUP]);
  return layer_panels(base, &plan->blocking, &plan->panels);
}

const struct planner linear_planner = {sizeof(struct linear_plan), plan_linear};
