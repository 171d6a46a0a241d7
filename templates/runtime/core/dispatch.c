#include "runtime/core/dispatch.h"

#include <math.h>
#include <stdlib.h>

/* A tie goes to the larger count. */
static size_t nearest_tuned_count(const struct context *context) {
  const long wanted = (long)context->threads;
  long nearest = context->isa->threads;
  for (const int *count = context->isa->thread_counts; *count; count++) {
    const long closer = labs(nearest - wanted) - labs(*count - wanted);
    if (closer > 0 || (closer == 0 && *count > nearest)) nearest = *count;
  }
  return nearest;
}

static double at_least_one(int64_t size) { return size ? (double)size : 1; }

/* 1 for the same problem, more for others, and infinite for those that are too far apart. */
static double distance(const struct op *op, const void *winner, const void *key, const int64_t sizes[KEY_SIZES]) {
  if (!op->same_kind(winner, key)) return INFINITY;
  int64_t theirs[KEY_SIZES];
  op->sizes(winner, theirs);
  double product = op->same_options(winner, key) ? 1 : 2;
  for (size_t i = 0; i < KEY_SIZES; i++) {
    const double a = at_least_one(theirs[i]), b = at_least_one(sizes[i]), ratio = a > b ? a / b : b / a;
    product *= ratio <= NEAREST_FACTOR ? ratio : INFINITY;
  }
  return product;
}

static bool is_eligible(const struct dispatch_row *row, size_t threads, uint32_t packing) {
  return row->threads == threads && (!packing || !row->variant.packing || row->variant.packing == packing);
}

struct choice choose_variant(const struct context *context, const struct op *op, const void *key, uint32_t packing) {
  const size_t threads = nearest_tuned_count(context);
  int64_t sizes[KEY_SIZES];
  op->sizes(key, sizes);
  const struct dispatch_row *nearest = NULL;
  double least = INFINITY;
  for (const struct dispatch_row *row = context->isa->tables[op->index].winners; row->threads; row++) {
    const double apart = is_eligible(row, threads, packing) ? distance(op, row->key, key, sizes) : INFINITY;
    if (apart < least && (apart == 1 || row->applies(key))) nearest = row, least = apart;
  }
  if (!nearest) return choose_default(context, op, key, packing);
  return (struct choice){&nearest->variant, least == 1 ? TUNED : NEAREST};
}

struct choice choose_default(const struct context *context, const struct op *op, const void *key, uint32_t packing) {
  const size_t threads = nearest_tuned_count(context);
  for (const struct dispatch_row *row = context->isa->tables[op->index].defaults; row->threads; row++)
    if (is_eligible(row, threads, packing) && row->applies(key)) return (struct choice){&row->variant, DEFAULT};
  return (struct choice){0};
}
