#include "runtime/core/dispatch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/core/shape.h"

enum { NEAREST_FACTOR = 4 };

const struct variant *forced_variant;

struct signature signature_of_shape(const at_shape *shape) {
  struct signature signature = {0};
  for (size_t back = 0; back < shape->rank; back++) {
    int64_t *dim = &signature.dims[min_size(back, SIGNATURE_DIMS - 1)];
    *dim = (*dim ? *dim : 1) * dim_from_end(shape, back);
  }
  return signature;
}

/* Every tuned count has its rows among the defaults. A tie goes to the larger count. */
static int nearest_tuned_count(void) {
  const int current = at_get_num_threads();
  int nearest = build.threads;
  for (const struct fallback *row = defaults; row->kind; row++) {
    const int closer = abs(nearest - current) - abs(row->threads - current);
    if (closer > 0 || (closer == 0 && row->threads > nearest)) nearest = row->threads;
  }
  return nearest;
}

static double size_of(int64_t dim) { return dim ? (double)dim : 1; }

/* 1 for the very problem, more for others, and infinite for those too far away. */
static double unlikeness(const struct winner *winner, const struct signature *signature) {
  double product = strcmp(winner->options, signature->options) ? 2 : 1;
  for (size_t i = 0; i < SIGNATURE_DIMS; i++) {
    const double a = size_of(winner->dims[i]), b = size_of(signature->dims[i]), ratio = a > b ? a / b : b / a;
    product *= ratio <= NEAREST_FACTOR ? ratio : INFINITY;
  }
  return product;
}

static bool serves(const struct fallback *row, const char *kind) {
  return !strncmp(row->kind, kind, strlen(row->kind));
}

static bool admits(const struct fallback *row, const struct signature *signature) {
  double volume = 1;
  for (size_t i = 0; i < SIGNATURE_DIMS; i++) {
    const double size = size_of(signature->dims[i]);
    if (size < row->at_least[i] || (row->at_most[i] && size > row->at_most[i])) return false;
    volume *= size;
  }
  return volume >= row->min_volume;
}

struct choice choose_variant(const struct signature *signature, applies_function *applies, const void *problem) {
  if (forced_variant) return (struct choice){forced_variant, "forced", NULL};

  const int threads = nearest_tuned_count();
  const struct winner *nearest = NULL;
  double least = INFINITY;
  for (const struct winner *row = winners; row->kind; row++) {
    if (row->threads != threads || strcmp(row->kind, signature->kind)) continue;
    const double distance = unlikeness(row, signature);
    if (distance < least && (distance == 1 || !applies || applies(&row->variant, problem))) {
      nearest = row;
      least = distance;
    }
  }
  if (!nearest) return choose_default(signature, applies, problem);
  return least == 1 ? (struct choice){&nearest->variant, "tuned", NULL}
                    : (struct choice){&nearest->variant, "nearest", nearest};
}

struct choice choose_default(const struct signature *signature, applies_function *applies, const void *problem) {
  const int threads = nearest_tuned_count();
  for (const struct fallback *row = defaults; row->kind; row++)
    if (row->threads == threads && serves(row, signature->kind) && admits(row, signature) &&
        (!applies || applies(&row->variant, problem)))
      return (struct choice){&row->variant, "default", NULL};
  return (struct choice){0};
}

const void *default_kernel(const char *kind) {
  const void *kernel = forced_variant ? forced_variant->kernel : NULL; /* a user's function, on trial */
  for (const struct fallback *row = defaults; row->kind; row++)
    if (serves(row, kind)) kernel = row->variant.kernel;
  return kernel;
}
