/* A fully connected layer: a contraction whose B was packed when planning. */
#include <inttypes.h>

#include "runtime/ops/gemm/gemm_f32.h"
#include "runtime/ops/gemm/gemm_i8.h"

struct linear_plan {
  at_plan base;
  struct blocking blocking;
  struct integer_blocking integer_blocking;
  size_t rows;
  const float *panels;
};

static void execute(const at_plan *base, const struct run *run) {
  const struct linear_plan *plan = (const struct linear_plan *)base;
  const struct contraction product = {
      .blocking = &plan->blocking,
      .rows = plan->rows,
      .locate = locate_rows,
      .a = run->inputs[0],
      .a_stride = plan->blocking.depth,
      .b = plan->panels,
      .panel_terms = plan->blocking.depth,
      .c = run->output,
      .c_stride = plan->blocking.columns,
      .bias = base->layer->bias,
      .residual = residual_of(base, run),
      .activation = &base->layer->activation,
  };
  contract(&product, (struct batch){.count = 1}, &run->team, plan_tasks(base));
}

static void execute_integers(const at_plan *base, const struct run *run) {
  const struct linear_plan *plan = (const struct linear_plan *)base;
  const struct integer_contraction product = {
      .blocking = &plan->integer_blocking,
      .rows = plan->rows,
      .groups = 1,
      .input = run->inputs[0],
      .input_end = (const uint8_t *)run->inputs[0] + base->inputs[0].bytes,
      .residual = residual_of(base, run),
      .output = run->output,
  };
  contract_integers(&product, &run->team, plan_tasks(base));
}

static at_status build_plan(at_plan *base, const void *descriptor) {
  struct linear_plan *plan = (struct linear_plan *)base;
  const at_linear_desc *desc = descriptor;
  TRY(plan_use_layer(base, desc, AT_LINEAR));
  const int64_t n = base->layer->options.out_channels, k = base->layer->options.in_channels;
  if (!desc->input.rank || dim_from_end(&desc->input, 0) != k)
    return invalid("x has shape %s, expected (..., %" PRId64 ")", SHAPE_TEXT(&desc->input), k);

  at_shape output = desc->input;
  output.rank--;
  plan->rows = shape_elements(&output);
  output.dims[output.rank++] = n;
  TRY(plan_set_layer_operands(base, desc, &output));

  struct signature signature = {.dims = {plan->rows, n, k}};
  name_kind(&signature, base, "linear", "rows");
  epilogue_text(base, signature.options);
  TRY(plan_choose(base, &signature, NULL, contraction_work(plan->rows, n, k)));
  if (is_quantized(&base->layer->options)) {
    TRY(integer_blocking_for(&plan->integer_blocking, base, plan->rows));
    base->scratch_bytes = plan->integer_blocking.scratch_bytes;
    base->execute = execute_integers;
    return AT_OK;
  }
  blocking_init(&plan->blocking, base->choice.variant, plan->rows, n, 1, k, 0);
  base->scratch_bytes = plan->blocking.scratch_bytes;
  base->execute = execute;
  return layer_panels(base->layer, &plan->blocking, &plan->panels);
}

at_status at_linear_plan(const at_linear_desc *desc, at_plan **plan) {
  return plan_create(build_plan, sizeof(struct linear_plan), desc, sizeof *desc, plan);
}
