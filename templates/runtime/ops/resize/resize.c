/* Plans a resize. An NCHW batch is taken as images of one channel.
 *
 * A bilinear one stretches each input line once, and then blends two such lines into each output line.
 */
#include "kernels/resize/resize.h"

#include <inttypes.h>

#include "runtime/core/plan.h"

struct resize_axis {
  size_t in, out;
  float step;
};

struct resize_plan {
  at_plan base;
  struct resize_axis y, x;
  size_t channels, stride; /* of the output's pixels */
  size_t line_stride;
  bool bilinear, align_corners;
};

/* PyTorch's arithmetic, in float32 as there. */
static struct tap tap_at(const struct resize_plan *plan, const struct resize_axis *axis, size_t index) {
  float place = (float)index * axis->step;
  if (plan->bilinear && !plan->align_corners) place = ((float)index + 0.5f) * axis->step - 0.5f;
  if (place < 0) place = 0;
  const size_t first = axis->in == axis->out ? index : min_size((size_t)place, axis->in - 1);
  if (axis->in == axis->out) return (struct tap){first, first, 0};
  return (struct tap){first, min_size(first + 1, axis->in - 1), place - (float)first > 1 ? 1 : place - (float)first};
}

static size_t line_floats(const struct resize_plan *plan) { return round_up(plan->x.out * plan->channels, 16); }

static void resize_lines(const at_plan *base, const struct run *run, struct range lines, void *scratch) {
  const struct resize_plan *plan = (const struct resize_plan *)base;
  const struct resize_kernels *kernels = base->choice.variant->kernel;
  const size_t pixels = plan->x.out, channels = plan->channels, in_line = plan->x.in * channels;
  float *const stretched[2] = {scratch, (float *)scratch + line_floats(plan)}; /* by the parity of their line */
  struct tap *taps = (struct tap *)(stretched[1] + line_floats(plan));
  for (size_t i = 0; i < pixels; i++) taps[i] = tap_at(plan, &plan->x, i);
  size_t held[2] = {SIZE_MAX, SIZE_MAX}, image = lines.begin / plan->y.out, row = lines.begin % plan->y.out;
  for (size_t line = lines.begin; line < lines.end; line++) {
    const struct tap tap = tap_at(plan, &plan->y, row);
    const size_t sources[2] = {image * plan->y.in + tap.first, image * plan->y.in + tap.second};
    const float *x = run->inputs[0];
    float *out = (float *)run->outputs[0] + line * plan->line_stride;
    if (plan->bilinear) {
      for (size_t i = 0; i < 2; i++)
        if (held[sources[i] % 2] != sources[i])
          kernels->stretch(stretched[sources[i] % 2], x + (held[sources[i] % 2] = sources[i]) * in_line, taps, pixels, channels);
      kernels->blend(out, plan->stride, stretched[sources[0] % 2], stretched[sources[1] % 2], tap.weight, pixels, channels);
    } else if (held[0] == sources[0] && plan->stride == channels) {
      memcpy(out, out - plan->line_stride, pixels * channels * sizeof *out);
    } else {
      kernels->pick(out, plan->stride, x + (held[0] = sources[0]) * in_line, taps, pixels, channels);
    }
    if (++row == plan->y.out) row = 0, image++;
  }
}

static at_status run_resize(const at_plan *plan, const struct run *run) {
  return share_rows(plan, run, run->rows, resize_lines);
}

static at_status measure(struct resize_axis *axis, const char *name, int64_t in, int64_t out, bool align_corners) {
  if (out < 0) return invalid("size holds %" PRId64 ", expected at least 0", out);
  if (out && !in) return invalid("x has a %s of 0, expected at least 1", name);
  const float step = !align_corners ? (float)in / (float)out : out > 1 ? (float)(in - 1) / (float)(out - 1) : 0;
  *axis = (struct resize_axis){in, out, step};
  return AT_OK;
}

static at_status plan_resize(at_plan *base, const void *descriptor) {
  struct resize_plan *plan = (struct resize_plan *)base;
  const at_resize_desc *desc = descriptor;
  const at_shape *x = &desc->input;
  TRY(shape_check(x, "x"));
  if (x->rank != 4) return invalid("x has shape %s, expected 4 dimensions", SHAPE_TEXT(x));
  if (desc->layout != AT_NHWC && desc->layout != AT_NCHW) return invalid("the layout is %d, expected NHWC or NCHW", (int)desc->layout);
  if (desc->align_corners && !desc->bilinear) return invalid("align_corners is set, but it is for the bilinear mode alone");
  const bool planar = desc->layout == AT_NCHW;
  TRY(measure(&plan->y, "height", x->dims[1 + planar], desc->size_of_output[0], desc->align_corners));
  TRY(measure(&plan->x, "width", x->dims[2 + planar], desc->size_of_output[1], desc->align_corners));
  at_shape output = *x;
  memcpy(output.dims + 1 + planar, desc->size_of_output, sizeof desc->size_of_output);
  TRY(plan_add_output(base, &output, AT_FLOAT32));
  TRY(plan_add_input(base, x, AT_FLOAT32, false));
  plan->bilinear = desc->bilinear;
  plan->align_corners = desc->align_corners;
  plan->channels = planar ? 1 : x->dims[3];
  plan->stride = planar ? 1 : base->outputs[0].row_stride;
  plan->line_stride = base->outputs[0].row_stride * (planar ? 1 : plan->x.out);
  base->rows = x->dims[0] * (planar ? x->dims[1] : 1) * plan->y.out;
  base->scratch_bytes = 2 * line_floats(plan) * sizeof(float) + plan->x.out * sizeof(struct tap);
  base->run = run_resize;
  const struct resize_key key = {
      .shape = dims_of(x),
      .size = {plan->y.out, plan->x.out},
      .mode = desc->bilinear,
      .align_corners = desc->align_corners,
      .layout = desc->layout,
  };
  return plan_choose(base, &key, (double)shape_elements(&output) / base->context.isa->lanes * (planar ? 12 : 6));
}

const struct planner resize_planner = {sizeof(struct resize_plan), plan_resize};
