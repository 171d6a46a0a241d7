/* Plans a group norm: one pass finds each group's moments, and a second applies an affine to each channel. */
#include "kernels/norm/group_norm.h"

#include <inttypes.h>
#include <math.h>

#include "runtime/core/plan.h"

/* In NHWC, threads share an image by parts of a fixed size, so that the sums do not depend on their number. */
enum { COST = 8, PART_PIXELS = 8 * MOMENT_ROWS };

struct group_norm_plan {
  at_plan base;
  size_t pixels, channels, groups, members; /* a group's members are its channels */
  size_t parts;
  size_t weight, bias; /* indices of the inputs, or 0 where one is absent */
  double eps;
};

/* Of x - origin, where the origin is the group's first element. That keeps the variance from cancelling. */
struct sums {
  double first, second;
};

struct image {
  const struct group_norm_plan *plan;
  const struct run *run;
  size_t index;
  struct sums *sums; /* of each part and group */
  struct affines affines;
};

static const struct group_norm_kernels *kernels_of(const struct group_norm_plan *plan) {
  return plan->base.choice.variant->kernel;
}

static void add_column(struct sums *total, double origin, const struct column_moments *m, size_t column, const float *x,
                       size_t rows, size_t stride) {
  const double center = m->centers[column] - origin, sum = m->sums[column], squares = m->squares[column];
  const bool may_underflow = squares < 0x1p-80 && m->centers[column] && fabsf(m->centers[column]) < 0x1p-20f;
  if (squares < 0x1p120 && !may_underflow) {
    total->first += (double)rows * center + sum;
    total->second += squares + center * (2 * sum + (double)rows * center);
    return;
  }
  for (size_t i = 0; i < rows; i++) {
    const double d = x[i * stride + column] - origin;
    total->first += d, total->second += d * d;
  }
}

/* Fills the affines of a group's channels, from `slot` on. Two terms hold the mean, since one float cannot. */
static void set_affines(const struct group_norm_plan *plan, const struct run *run, struct affines a, size_t slot,
                        size_t group, double origin, struct sums total) {
  const double count = (double)plan->pixels * (double)plan->members, mean = total.first / count;
  const double variance = total.second / count - mean * mean;
  const double scale = 1 / sqrt((variance < 0 ? 0 : variance) + plan->eps);
  const float shift = (float)(origin + mean);
  for (size_t c = group * plan->members, end = c + plan->members; c < end; c++, slot++) {
    const double factor = plan->weight ? scale * ((const float *)run->inputs[plan->weight])[c] : scale;
    a.shifts[slot] = shift;
    a.scales[slot] = (float)factor;
    a.offsets[slot] = (float)((shift - origin - mean) * factor + (plan->bias ? ((const float *)run->inputs[plan->bias])[c] : 0));
  }
}

static struct affines affines_in(void *memory, size_t count) {
  float *floats = memory;
  return (struct affines){floats, floats + count, floats + 2 * count};
}

/* In NCHW, a group is one stretch of memory. */
static void normalize_groups(const at_plan *base, const struct run *run, struct range items, void *scratch) {
  const struct group_norm_plan *plan = (const struct group_norm_plan *)base;
  const size_t length = plan->members * plan->pixels;
  for (size_t item = items.begin; item < items.end; item++) {
    const float *x = (const float *)run->inputs[0] + item * length;
    struct sums total = {0, 0};
    for (size_t done = 0, rows, columns; done < length; done += rows * columns) {
      struct column_moments m;
      columns = min_size(length - done, MOMENT_COLUMNS / 2);
      rows = min_size((length - done) / columns, MOMENT_ROWS);
      kernels_of(plan)->moments(&m, x + done, rows, columns, columns);
      for (size_t j = 0; j < columns; j++) add_column(&total, x[0], &m, j, x + done, rows, columns);
    }
    const struct affines affines = affines_in(scratch, plan->members);
    set_affines(plan, run, affines, 0, item % plan->groups, x[0], total);
    kernels_of(plan)->by_row((float *)run->outputs[0] + item * length, x, plan->members, plan->pixels, affines);
  }
}

static at_status run_nchw(const at_plan *base, const struct run *run) {
  const size_t groups = ((const struct group_norm_plan *)base)->groups;
  return share_rows(base, run, (struct range){run->rows.begin * groups, run->rows.end * groups}, normalize_groups);
}

static const float *pixels_of(const struct image *image) {
  return (const float *)image->run->inputs[0] + image->index * image->plan->pixels * image->plan->channels;
}

static void sum_part(const void *context, size_t part, void *scratch) {
  (void)scratch;
  const struct image *image = context;
  const struct group_norm_plan *plan = image->plan;
  const float *x = pixels_of(image);
  struct sums *sums = memset(image->sums + part * plan->groups, 0, plan->groups * sizeof *sums);
  const size_t end = min_size((part + 1) * PART_PIXELS, plan->pixels);
  for (size_t pixel = part * PART_PIXELS; pixel < end; pixel += MOMENT_ROWS)
    for (size_t first = 0, group = 0, member = 0; first < plan->channels; first += MOMENT_COLUMNS) {
      const size_t rows = min_size(end - pixel, MOMENT_ROWS), columns = min_size(plan->channels - first, MOMENT_COLUMNS);
      const float *block = x + pixel * plan->channels + first;
      struct column_moments m;
      kernels_of(plan)->moments(&m, block, rows, plan->channels, columns);
      for (size_t j = 0; j < columns; j++) {
        add_column(&sums[group], x[group * plan->members], &m, j, block, rows, plan->channels);
        if (++member == plan->members) member = 0, group++;
      }
    }
}

static void apply_part(const void *context, size_t part, void *scratch) {
  (void)scratch;
  const struct image *image = context;
  const struct group_norm_plan *plan = image->plan;
  const size_t first = (image->index * plan->pixels + part * PART_PIXELS) * plan->channels;
  kernels_of(plan)->by_column((float *)image->run->outputs[0] + first, (const float *)image->run->inputs[0] + first,
                              min_size(plan->pixels - part * PART_PIXELS, PART_PIXELS), plan->channels, image->affines);
}

static void normalize_images(const at_plan *base, const struct run *run, struct range images, void *space,
                             const struct team *team) {
  const struct group_norm_plan *plan = (const struct group_norm_plan *)base;
  struct image image = {plan, run, 0, space, affines_in((struct sums *)space + plan->parts * plan->groups, plan->channels)};
  for (image.index = images.begin; image.index < images.end; image.index++) {
    parallel_for(team, plan->parts, sum_part, &image);
    for (size_t group = 0; group < plan->groups; group++) {
      struct sums total = {0, 0};
      for (size_t i = group; i < plan->parts * plan->groups; i += plan->groups)
        total.first += image.sums[i].first, total.second += image.sums[i].second;
      set_affines(plan, run, image.affines, group * plan->members, group, pixels_of(&image)[group * plan->members], total);
    }
    parallel_for(team, plan->parts, apply_part, &image);
  }
}

static void normalize_images_alone(const at_plan *base, const struct run *run, struct range images, void *scratch) {
  normalize_images(base, run, images, scratch, &(struct team){run->team.pool, 1, scratch, 0});
}

static at_status run_nhwc(const at_plan *base, const struct run *run) {
  if (run->rows.end - run->rows.begin >= ((const struct group_norm_plan *)base)->parts)
    return share_rows(base, run, run->rows, normalize_images_alone);
  normalize_images(base, run, run->rows, run->team.scratch, &run->team);
  return AT_OK;
}

static at_status plan_group_norm(at_plan *base, const void *descriptor) {
  struct group_norm_plan *plan = (struct group_norm_plan *)base;
  const at_group_norm_desc *desc = descriptor;
  const at_shape *x = &desc->input;
  TRY(shape_check(x, "x"));
  if (x->rank < 2) return invalid("x has shape %s, expected at least a batch and channels", SHAPE_TEXT(x));
  if (desc->layout != AT_NHWC && desc->layout != AT_NCHW) return invalid("the layout is %d, expected NHWC or NCHW", (int)desc->layout);
  if (!(desc->eps >= 0)) return invalid("eps is %g, expected at least 0", desc->eps);
  const at_shape channels = {1, {x->dims[desc->layout == AT_NCHW ? 1 : x->rank - 1]}};
  if (desc->groups < 1 || channels.dims[0] % desc->groups)
    return invalid("groups is %" PRId64 ", expected a divisor of the %" PRId64 " channels", desc->groups, channels.dims[0]);
  TRY(plan_add_output(base, x, AT_FLOAT32));
  TRY(plan_add_input(base, x, AT_FLOAT32, true));
  TRY(plan_add_optional(base, &plan->weight, "weight", &desc->weight, &channels, false));
  TRY(plan_add_optional(base, &plan->bias, "bias", &desc->bias, &channels, false));
  plan->channels = channels.dims[0];
  plan->groups = desc->groups;
  plan->members = plan->channels / plan->groups;
  plan->pixels = shape_elements(x) ? shape_elements(x) / x->dims[0] / plan->channels : 0;
  plan->parts = divide_up(plan->pixels, PART_PIXELS);
  plan->eps = desc->eps;
  base->rows = x->dims[0];
  base->scratch_bytes = plan->parts * plan->groups * sizeof(struct sums) + 3 * plan->channels * sizeof(float);
  base->run = desc->layout == AT_NCHW ? run_nchw : run_nhwc;
  const struct group_norm_key key = {.shape = dims_of(x), .groups = desc->groups, .layout = desc->layout};
  return plan_choose(base, &key, (double)shape_elements(x) / base->context.isa->lanes * COST);
}

const struct planner group_norm_planner = {sizeof(struct group_norm_plan), plan_group_norm};
