/* Plans the norms over the last axis. */
#include "kernels/norm/norm.h"

#include <inttypes.h>

#include "runtime/core/plan.h"

enum { COST = 6 };

struct norm_plan {
  at_plan base;
  struct norm_args args;         /* all but the arrays */
  size_t weight, bias, residual; /* indices of the inputs, or 0 where one is absent */
};

static void normalize_rows(const at_plan *base, const struct run *run, struct range rows, void *scratch) {
  (void)scratch;
  const struct norm_plan *plan = (const struct norm_plan *)base;
  struct norm_args args = plan->args;
  args.rows = rows.end - rows.begin;
  args.x = row_of(run->inputs[0], &base->inputs[0], rows.begin);
  args.out = row_of(run->outputs[0], &base->outputs[0], rows.begin);
  if (plan->weight) args.weight = run->inputs[plan->weight];
  if (plan->bias) args.bias = run->inputs[plan->bias];
  if (plan->residual) {
    /* A sum that nobody wants is kept in the output's row until that is normalized. */
    const size_t sum = run->outputs[1] != NULL;
    args.residual = row_of(run->inputs[plan->residual], &base->inputs[plan->residual], rows.begin);
    args.residual_stride = base->inputs[plan->residual].row_stride;
    args.sum = row_of(run->outputs[sum], &base->outputs[sum], rows.begin);
    args.sum_stride = base->outputs[sum].row_stride;
  }
  ((const struct norm_kernel *)base->choice.variant->kernel)->run(&args);
}

static at_status run_norm(const at_plan *plan, const struct run *run) {
  return share_rows(plan, run, run->rows, normalize_rows);
}

static at_status plan_norm(at_plan *base, const void *descriptor) {
  struct norm_plan *plan = (struct norm_plan *)base;
  const at_layer_norm_desc *desc = descriptor;
  const at_shape *x = &desc->input;
  TRY(shape_check(x, "x"));
  if (!x->rank) return invalid("x has shape (), expected at least one dimension");
  if (!(desc->eps >= 0)) return invalid("eps is %g, expected at least 0", desc->eps);
  const at_shape row = {1, {dim_from_end(x, 0)}};
  TRY(plan_add_output(base, x, AT_FLOAT32));
  if (desc->residual.rank) TRY(plan_add_output(base, x, AT_FLOAT32));
  TRY(plan_add_input(base, x, AT_FLOAT32, true));
  TRY(plan_add_optional(base, &plan->weight, "weight", &desc->weight, &row, false));
  TRY(plan_add_optional(base, &plan->bias, "bias", &desc->bias, &row, false));
  TRY(plan_add_optional(base, &plan->residual, "residual", &desc->residual, x, true));
  plan->args = (struct norm_args){
      .columns = row.dims[0], .x_stride = base->inputs[0].row_stride, .out_stride = base->outputs[0].row_stride, .eps = desc->eps};
  base->rows = shape_rows(x);
  base->run = run_norm;
  const struct norm_key key = {.shape = dims_of(x)};
  return plan_choose(base, &key, (double)shape_elements(x) / base->context.isa->lanes * COST);
}

const struct planner norm_planner = {sizeof(struct norm_plan), plan_norm};
