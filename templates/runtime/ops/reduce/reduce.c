/* Plans mean and softmax.
 *
 * The kernels take the innermost run of neighbouring axes. If a mean has further runs, a strip of the
 * output gathers the kernels' results along them, so that nothing as large as the array is kept.
 */
#include "kernels/reduce/reduce.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtime/ops/elementwise/bytes.h"
#include "runtime/core/plan.h"

/* Axes that one index walks together, innermost first. */
struct walk {
  size_t rank, count;
  size_t sizes[AT_MAX_RANK], strides[AT_MAX_RANK];
};

struct reduce_plan {
  at_plan base;
  size_t length, inner; /* the innermost run that is reduced, and the elements within it */
  size_t kept;          /* of `length` in the output: 1 for a mean, all for softmax */
  size_t width, strip;  /* outputs that lie side by side in the input too, and how many make one item */
  size_t fold;          /* if not zero, a mean takes so many narrow rows side by side */
  struct walk outer, further;
  struct requantization requantization;
};

struct strip_space {
  char for_kernels[STRIP_SCRATCH_BYTES];
  double totals[STRIP_COLUMNS];
  float means[STRIP_COLUMNS], folded[STRIP_COLUMNS];
};

static void walk_add(struct walk *walk, size_t size, size_t stride) {
  walk->sizes[walk->rank] = size;
  walk->strides[walk->rank++] = stride;
  walk->count *= size;
}

static size_t walk_offset(const struct walk *walk, size_t index) {
  size_t offset = 0;
  for (size_t axis = 0; index; index /= walk->sizes[axis++])
    offset += index % walk->sizes[axis] * walk->strides[axis];
  return offset;
}

static void fold_rows(const struct reduce_plan *plan, float *out, const char *in, struct strip_space *space) {
  const struct reduce_kernels *kernels = plan->base.choice.variant->kernel;
  const size_t inner = plan->inner, wide = plan->fold * inner, turns = plan->length / plan->fold;
  const size_t rest = plan->length % plan->fold;
  kernels->down_columns(space->folded, in, turns, wide, wide, space->for_kernels);
  in += turns * wide * plan->base.inputs[0].element_bytes;
  if (rest) kernels->down_columns(out, in, rest, inner, inner, space->for_kernels);
  for (size_t j = 0; j < inner; j++) {
    double total = 0;
    for (size_t i = j; i < wide; i += inner) total += space->folded[i];
    out[j] = (float)((total * (double)turns + (rest ? (double)out[j] * (double)rest : 0)) / (double)plan->length);
  }
}

static void reduce_strip(const struct reduce_plan *plan, float *out, const void *in, size_t count,
                         struct strip_space *space) {
  const struct reduce_kernels *kernels = plan->base.choice.variant->kernel;
  if (plan->inner == 1)
    kernels->along_rows(out, in, count, plan->length);
  else if (plan->fold)
    fold_rows(plan, out, in, space);
  else
    kernels->down_columns(out, in, plan->length, plan->inner, count, space->for_kernels);
}

static void gather_strips(const struct reduce_plan *plan, float *out, const char *in, size_t count,
                          struct strip_space *space) {
  for (size_t j = 0; j < count; j++) space->totals[j] = 0;
  for (size_t turn = 0; turn < plan->further.count; turn++) {
    reduce_strip(plan, space->means, in + walk_offset(&plan->further, turn) * plan->base.inputs[0].element_bytes,
                 count, space);
    for (size_t j = 0; j < count; j++) space->totals[j] += space->means[j];
  }
  for (size_t j = 0; j < count; j++) out[j] = (float)(space->totals[j] / (double)plan->further.count);
}

struct job {
  const struct reduce_plan *plan;
  const struct run *run;
  size_t parts;
};

static void run_part(const void *context, size_t part, void *scratch) {
  const struct job *job = context;
  const struct reduce_plan *plan = job->plan;
  struct strip_space *space = scratch;
  const size_t strips = divide_up(plan->width, plan->strip);
  const size_t in_step = plan->inner == 1 ? plan->length : 1, out_step = plan->inner == 1 ? plan->kept : 1;
  const struct range share = share_of(plan->outer.count * strips, job->parts, part);
  for (size_t item = share.begin; item < share.end; item++) {
    const size_t outer = item / strips, first = item % strips * plan->strip;
    const size_t count = min_size(plan->strip, plan->width - first), bytes = plan->base.output.element_bytes;
    const char *in = (const char *)job->run->inputs[0] + (walk_offset(&plan->outer, outer) + first * in_step) * bytes;
    void *out = (char *)job->run->output + (outer * plan->kept * plan->width + first * out_step) * bytes;
    float *floats = bytes == 1 ? space->means : out;
    if (plan->further.count == 1)
      reduce_strip(plan, floats, in, count, space);
    else
      gather_strips(plan, floats, in, count, space);
    if (bytes > 1) continue;
    for (size_t j = 0; j < count; j++) floats[j] -= plan->requantization.zero_point;
    quantize_floats(out, floats, count, &plan->requantization.steps);
  }
}

static void execute(const at_plan *base, const struct run *run) {
  const struct job job = {(const struct reduce_plan *)base, run, plan_tasks(base)};
  parallel_for(&run->team, job.parts, run_part, &job);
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

/* Takes the next run of kept or reduced axes off the end of a shape. An axis of size 1 joins either. */
static size_t take_run(at_shape *shape, uint64_t *axes, bool reduced) {
  size_t size = 1;
  for (; shape->rank && ((*axes & 1) == reduced || dim_from_end(shape, 0) == 1); *axes >>= 1)
    size *= shape->dims[--shape->rank];
  return size;
}

static void find_runs(struct reduce_plan *plan, at_shape shape, uint64_t axes) {
  plan->inner = take_run(&shape, &axes, false);
  plan->length = take_run(&shape, &axes, true);
  plan->width = plan->inner == 1 ? take_run(&shape, &axes, false) : plan->inner;
  plan->outer.count = plan->further.count = 1;
  for (size_t stride = plan->length * plan->width; shape.rank;) {
    const bool reduced = axes & 1;
    const size_t size = take_run(&shape, &axes, reduced);
    walk_add(reduced ? &plan->further : &plan->outer, size, stride);
    stride *= size;
  }
}

/* Narrow rows would leave the kernel's registers part empty. */
static size_t fold_for(size_t inner, size_t length) {
  enum { NARROW = 160, FULL = 64, LEAST_TURNS = 16 };
  size_t fold = 1;
  while (fold * inner % FULL && 2 * fold * inner <= STRIP_COLUMNS) fold *= 2;
  return inner > 1 && inner < NARROW && fold > 1 && length >= LEAST_TURNS * fold ? fold : 0;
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
  TRY(requantization_init(&plan->requantization, &desc->input_quant, &desc->output_quant));
  TRY(plan_set_output(&plan->base, &output, desc->output_quant.dtype));
  plan_add_input(&plan->base, input, desc->input_quant.dtype, keeps_length);
  find_runs(plan, *input, axes);
  plan->kept = keeps_length ? plan->length : 1;
  plan->base.scratch_bytes = sizeof(struct strip_space);
  plan->base.execute = execute;

  struct signature signature = signature_of_shape(input);
  name_kind(&signature, &plan->base, op, "axes");
  snprintf(signature.options, sizeof signature.options, "%" PRIx64, axes);
  const struct reduce_kernels *kernels = default_kernel(signature.kind);
  TRY(plan_choose(&plan->base, &signature, NULL, (double)shape_elements(input) / build.lanes * kernels->cost));
  const size_t wanted = divide_up(plan->width, divide_up(plan_tasks(&plan->base), max_size(plan->outer.count, 1)));
  plan->strip = round_up(even_block(wanted, STRIP_COLUMNS), plan->inner == 1 ? 1 : CACHE_LINE / sizeof(float));
  if (!keeps_length && (plan->fold = fold_for(plan->inner, plan->length))) plan->strip = plan->inner;
  return AT_OK;
}

static at_status build_mean(at_plan *plan, const void *desc) {
  return build_plan((struct reduce_plan *)plan, desc, "mean", false);
}

static at_status build_softmax(at_plan *plan, const void *descriptor) {
  const at_softmax_desc *desc = descriptor;
  if (desc->axis_count != 1) return invalid("axis names %zu axes, expected one", desc->axis_count);
  if (desc->input_quant.dtype != AT_FLOAT32) return invalid("softmax has no quantized form");
  return build_plan((struct reduce_plan *)plan, desc, "softmax", true);
}

at_status at_mean_plan(const at_mean_desc *desc, at_plan **plan) {
  return plan_create(build_mean, sizeof(struct reduce_plan), desc, sizeof *desc, plan);
}

at_status at_softmax_plan(const at_softmax_desc *desc, at_plan **plan) {
  return plan_create(build_softmax, sizeof(struct reduce_plan), desc, sizeof *desc, plan);
}
