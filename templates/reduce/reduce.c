/* Plans mean and softmax. Each run of neighbouring axes is one pass over [outer][length][inner]. */
#include "reduce/reduce.h"

#include <inttypes.h>
#include <stdio.h>

#include "support/plan.h"

struct pass {
  size_t outer, length, inner;
  size_t kept; /* of `length` in the output: 1 for a mean, all for softmax */
};

struct reduce_plan {
  at_plan base;
  size_t pass_count;
  struct pass passes[AT_MAX_RANK / 2];
};

struct job {
  const struct reduce_kernels *kernels;
  const struct pass *pass;
  const float *in;
  float *out;
  size_t parts, strip;
};

static size_t output_floats(const struct pass *pass) { return pass->outer * pass->kept * pass->inner; }

static void run_part(const void *context, size_t part, void *scratch) {
  const struct job *job = context;
  const struct pass *p = job->pass;
  const size_t strips = divide_up(p->inner, job->strip);
  const struct range share = share_of(p->outer * strips, job->parts, part);
  if (p->inner == 1) {
    job->kernels->along_rows(job->out + share.begin * p->kept, job->in + share.begin * p->length,
                             share.end - share.begin, p->length);
    return;
  }
  for (size_t item = share.begin; item < share.end; item++) {
    const size_t outer = item / strips, column = item % strips * job->strip;
    job->kernels->down_columns(job->out + outer * p->kept * p->inner + column,
                               job->in + outer * p->length * p->inner + column, p->length, p->inner,
                               min_size(job->strip, p->inner - column), scratch);
  }
}

static void execute(const at_plan *base, const struct run *run) {
  const struct reduce_plan *plan = (const struct reduce_plan *)base;
  struct job job = {.kernels = base->choice.variant->kernel, .in = run->inputs[0], .parts = plan_tasks(base)};
  float *spare = run->shared;
  for (size_t i = 0; i < plan->pass_count; i++) {
    job.pass = &plan->passes[i];
    job.out = i + 1 < plan->pass_count ? spare : run->output;
    if (output_floats(job.pass)) {
      const size_t wanted = divide_up(job.pass->inner, divide_up(job.parts, job.pass->outer));
      job.strip = round_up(even_block(wanted, STRIP_COLUMNS), CACHE_LINE / sizeof(float));
      parallel_for(&run->team, job.parts, run_part, &job);
    }
    job.in = job.out;
    if (job.out == spare) spare += output_floats(job.pass);
  }
}

/* A bit for each axis, counted from the last. */
static at_status read_axes(const at_mean_desc *desc, uint64_t *axes) {
  const int64_t rank = (int64_t)desc->input.rank;
  if (desc->axis_count > desc->input.rank)
    return invalid("axis names %zu axes, but x has shape %s", desc->axis_count, SHAPE_TEXT(&desc->input));
  for (size_t i = 0; i < desc->axis_count; i++) {
    const int64_t axis = desc->axes[i];
    if (axis < -rank || axis >= rank)
      return invalid("axis is %" PRId64 ", expected %" PRId64 " to %" PRId64 " for x of shape %s", axis, -rank,
                     rank - 1, SHAPE_TEXT(&desc->input));
    const uint64_t bit = UINT64_C(1) << (axis < 0 ? -1 - axis : rank - 1 - axis);
    if (*axes & bit) return invalid("axis names %" PRId64 " twice, expected distinct axes", axis);
    *axes |= bit;
  }
  return AT_OK;
}

static void find_passes(struct reduce_plan *plan, at_shape shape, uint64_t axes, bool keeps_length) {
  size_t inner = 1;
  while (shape.rank) {
    size_t length = 1;
    for (; shape.rank && !(axes & 1); axes >>= 1) inner *= shape.dims[--shape.rank];
    for (; shape.rank && (axes & 1); axes >>= 1) length *= shape.dims[--shape.rank];
    if (length != 1)
      plan->passes[plan->pass_count++] = (struct pass){shape_elements(&shape), length, inner, keeps_length ? length : 1};
  }
  if (!plan->pass_count) plan->passes[plan->pass_count++] = (struct pass){1, 1, inner, 1};
}

static at_status build_plan(struct reduce_plan *plan, const at_mean_desc *desc, const char *op, bool keeps_length) {
  const at_shape *input = &desc->input;
  uint64_t axes = 0;
  TRY(shape_check(input, "x"));
  TRY(read_axes(desc, &axes));
  at_shape output = {0};
  for (size_t axis = 0; axis < input->rank; axis++) {
    const bool shrinks = !keeps_length && (axes >> (input->rank - 1 - axis) & 1);
    if (!shrinks || desc->keepdims) output.dims[output.rank++] = shrinks ? 1 : input->dims[axis];
  }
  TRY(plan_set_output(&plan->base, &output));
  plan_add_input(&plan->base, input, keeps_length);
  find_passes(plan, *input, axes, keeps_length);
  for (size_t i = 0; i + 1 < plan->pass_count; i++)
    plan->base.shared_bytes += output_floats(&plan->passes[i]) * sizeof(float);
  plan->base.scratch_bytes = STRIP_SCRATCH_BYTES;
  plan->base.execute = execute;

  struct signature signature = signature_of_shape(input);
  snprintf(signature.kind, sizeof signature.kind, "%s float32 axes", op);
  snprintf(signature.options, sizeof signature.options, "%" PRIx64, axes);
  const struct reduce_kernels *kernels = default_kernel(signature.kind);
  return plan_choose(&plan->base, &signature, NULL, (double)shape_elements(input) / build.lanes * kernels->cost);
}

static at_status build_mean(at_plan *plan, const void *desc) {
  return build_plan((struct reduce_plan *)plan, desc, "mean", false);
}

static at_status build_softmax(at_plan *plan, const void *descriptor) {
  const at_softmax_desc *desc = descriptor;
  if (desc->axis_count != 1) return invalid("axis names %zu axes, expected one", desc->axis_count);
  return build_plan((struct reduce_plan *)plan, desc, "softmax", true);
}

at_status at_mean_plan(const at_mean_desc *desc, at_plan **plan) {
  return plan_create(build_mean, sizeof(struct reduce_plan), desc, sizeof *desc, plan);
}

at_status at_softmax_plan(const at_softmax_desc *desc, at_plan **plan) {
  return plan_create(build_softmax, sizeof(struct reduce_plan), desc, sizeof *desc, plan);
}
