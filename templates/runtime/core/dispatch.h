/* Finds the variant for a key: its own winner, else the nearest one, else a default. */
#pragma once

#include "runtime/core/context.h"
#include "runtime/core/op.h"

enum { NEAREST_FACTOR = 4 }; /* the most by which a size may differ from a winner's */

struct dispatch_row {
  size_t threads;                   /* that it was tuned for; 0 ends a list */
  const void *key;                  /* NULL for a default */
  bool (*applies)(const void *key); /* whether it may serve another key than its own */
  struct variant variant;
};

struct dispatch_table {
  const struct dispatch_row *winners, *defaults;
};

struct choice {
  const struct variant *variant; /* NULL if none applies */
  enum { GIVEN, TUNED, NEAREST, DEFAULT } source;
};

/* Unless `packing` is 0, variants that pack their weights in another layout are passed over. */
struct choice choose_variant(const struct context *context, const struct op *op, const void *key, uint32_t packing);

/* The same, as if nothing had been tuned. */
struct choice choose_default(const struct context *context, const struct op *op, const void *key, uint32_t packing);
