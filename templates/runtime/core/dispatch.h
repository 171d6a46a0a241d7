/* Finds the variant for a problem: its own winner, else the nearest one, else a default. */
#pragma once

#include "runtime/core/tables.h"

/* Each op's signature() in Python builds the same record for the winners. */
struct signature {
  char kind[256];               /* op, dtypes and layout: a winner never serves another kind */
  int64_t dims[SIGNATURE_DIMS]; /* zero counts as one */
  char options[512];            /* the rest, which only an exact match needs */
};

/* One whose dims are a shape's, counted from the last axis. */
struct signature signature_of_shape(const at_shape *shape);

struct choice {
  const struct variant *variant; /* NULL if the library has nothing of that kind */
  const char *source;
  const struct winner *borrowed; /* NULL, or the other problem, whose size may have decided some of it */
};

/* Whether a variant that was not tuned for the problem may serve it. NULL stands for a function that is always true. */
typedef bool applies_function(const struct variant *variant, const void *problem);

struct choice choose_variant(const struct signature *signature, applies_function *applies, const void *problem);

/* The same, as if nothing had been tuned. */
struct choice choose_default(const struct signature *signature, applies_function *applies, const void *problem);

/* The kernel of a kind's last and most general default, or NULL. */
const void *default_kernel(const char *kind);

/* Set by the timing harness, so that candidates run through the code that ships. */
extern const struct variant *forced_variant;
