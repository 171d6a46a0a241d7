/* A model's shape arithmetic: instructions on a table of sizes, and the conditions that those must meet.
 * The table starts with the free dimensions. */
#pragma once

#include "runtime/core/base.h"

typedef uint32_t slot; /* in the table */

/* As OPERATIONS in autotune/graph/sizes.py. The float ones work on the bits of a float32. */
enum size_op {
  SIZE_ADD,
  SIZE_MULTIPLY,
  SIZE_DIVIDE,
  SIZE_MINIMUM,
  SIZE_MAXIMUM,
  SIZE_IS_POSITIVE,
  SIZE_IS_ZERO,
  SIZE_SELECT,
  SIZE_TO_FLOAT,
  SIZE_FROM_FLOAT,
  SIZE_FLOAT_ADD,
  SIZE_FLOAT_SUBTRACT,
  SIZE_FLOAT_MULTIPLY,
  SIZE_FLOAT_DIVIDE,
  SIZE_FLOAT_FLOOR,
  SIZE_FLOAT_CEIL,
  SIZE_FLOAT_SQRT,
};

#define LARGEST_SIZE ((int64_t)1 << 40)

struct instruction {
  enum size_op op;
  slot result, a, b, c;
};

struct requirement {
  slot condition;
  const char *node, *text; /* with a {} for each size that it shows */
  slot shown[3];
};

at_status evaluate_sizes(int64_t *table, const struct instruction *instructions, size_t count);
at_status check_requirements(const int64_t *table, const struct requirement *requirements, size_t count);

/* Puts a node's name before the last error. */
at_status blame_node(at_status status, const char *name);
