#include "runtime/ops/gemm/scales.h"

#include <float.h>
#include <math.h>

#include "runtime/ops/common/bytes.h"

#define ROOT_OF_INT32 46340

/* Rounding adds up to a half to each integer, and float32 may underrate a norm a little. */
struct limits limits_for(double largest, size_t k, double headroom) {
  return (struct limits){largest, (ROOT_OF_INT32 / headroom - sqrt((double)k) / 2) * (1 - 0x1p-14)};
}

static inline double larger(double a, double b) { return a > b ? a : b; }
static inline double largest_of(struct extent extent) { return larger(extent.high, -extent.low); }

void measure_rows(const struct isa *isa, struct extent *extents, struct matrix x) {
  isa->scaling->measure(extents, x.data, x.stride, x.rows, x.k);
  for (size_t row = 0; row < x.rows; row++) {
    const double largest = largest_of(extents[row]);
    if (!largest || (largest > 0x1p-40 && largest < 0x1p40)) continue;
    /* Their squares may not fit float32. */
    const float *values = x.data + row * x.stride;
    extents[row].squares = 0;
    for (size_t i = 0; i < x.k; i++) extents[row].squares += (double)values[i] * values[i];
  }
}

float scale_within(struct extent extent, struct limits limits) {
  const double scale = larger(largest_of(extent) / limits.largest, sqrt(extent.squares) / limits.norm);
  return isfinite(extent.squares) ? (float)larger(scale, FLT_MIN) : NAN;
}

/* A few rows at a time, which are then still in L1, and whose square roots overlap. */
void quantize_rows(const struct isa *isa, void *to, size_t to_stride, float *scales, struct matrix x, struct limits limits,
                   enum integer_form form) {
  enum { MOST = 8 };
  const size_t step = x.k <= 512 ? MOST : 2;
  struct extent extents[MOST];
  for (size_t first = 0; first < x.rows; first += step) {
    const size_t count = min_size(step, x.rows - first);
    measure_rows(isa, extents, (struct matrix){x.data + first * x.stride, count, x.k, x.stride});
    for (size_t i = 0; i < count; i++) scales[first + i] = scale_within(extents[i], limits);
    for (size_t row = first; row < first + count; row++)
      isa->scaling->round((char *)to + row * to_stride, x.data + row * x.stride, x.k, 1 / scales[row], form);
  }
}

/* One pass over a matrix, in a share of its rows for each thread. */
struct pass {
  const struct isa *isa;
  struct matrix x;
  size_t parts;
  struct extent *extents, *totals;
  char *to;
  at_quant quant; /* of the form, or uint8 for the exact quotient */
  enum integer_form form;
};

/* If it may, it makes dense rows into a single long one. */
static struct matrix share(const struct pass *p, size_t part, bool may_join, size_t *first) {
  const struct range rows = share_of(p->x.rows, p->parts, part);
  const struct matrix x = {p->x.data + rows.begin * p->x.stride, rows.end - rows.begin, p->x.k, p->x.stride};
  *first = rows.begin;
  return may_join && x.stride == x.k ? (struct matrix){x.data, 1, x.rows * x.k, 0} : x;
}

static void include(struct extent *total, struct extent part) {
  if (part.low < total->low) total->low = part.low;
  if (part.high > total->high) total->high = part.high;
  total->squares += part.squares;
}

static void measure_share(const void *context, size_t part, void *scratch) {
  (void)scratch;
  const struct pass *p = context;
  size_t first;
  const struct matrix x = share(p, part, !p->extents, &first);
  struct extent total = {0}, own;
  if (p->extents) measure_rows(p->isa, p->extents + first, x);
  for (size_t row = 0; row < x.rows; row++) {
    if (!p->extents) measure_rows(p->isa, &own, (struct matrix){x.data + row * x.stride, 1, x.k, 0});
    include(&total, p->extents ? p->extents[first + row] : own);
  }
  p->totals[part] = total;
}

struct extent measure_matrix(const struct isa *isa, const struct team *team, struct extent *extents, struct matrix x) {
  struct extent totals[team->threads], total = {0};
  parallel_for(team, team->threads, measure_share, &(struct pass){isa, x, team->threads, extents, totals, .to = NULL});
  for (size_t part = 0; part < team->threads; part++) include(&total, totals[part]);
  return total;
}

static void quantize_share(const void *context, size_t part, void *scratch) {
  (void)scratch;
  const struct pass *p = context;
  size_t first;
  const struct matrix x = share(p, part, true, &first);
  for (size_t row = 0; row < x.rows && x.k; row++) {
    char *to = p->to + (first + row) * p->x.k * (p->form == AS_INT16 ? 2 : 1);
    if (p->quant.dtype == AT_UINT8)
      quantize_floats(p->isa, to, x.data + row * x.stride, x.k, &p->quant);
    else
      p->isa->scaling->round(to, x.data + row * x.stride, x.k, 1 / p->quant.scale, p->form);
  }
}

void quantize_matrix(const struct isa *isa, const struct team *team, void *to, struct matrix x, float scale,
                     enum integer_form form) {
  parallel_for(team, team->threads, quantize_share, &(struct pass){isa, x, team->threads, .to = to, .quant.scale = scale, .form = form});
}

at_quant quantize_to_range(const struct isa *isa, const struct team *team, uint8_t *to, struct matrix x) {
  const struct extent extent = measure_matrix(isa, team, NULL, x);
  const float scale = !isfinite(extent.squares) ? NAN : extent.high == extent.low ? 1 : (extent.high - extent.low) / 255;
  at_quant quant = {AT_UINT8, 1, 0};
  if (scale > 0 && isfinite(scale)) quant = (at_quant){AT_UINT8, scale, (int32_t)min_int(lrintf(-extent.low / scale), 255)};
  parallel_for(team, team->threads, quantize_share, &(struct pass){isa, x, team->threads, .to = (char *)to, quant, AS_UINT8});
  quant.scale = scale;
  return quant;
}
