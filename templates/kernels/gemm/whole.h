/* A small product whose shape is compiled in. */
#pragma once

#include "runtime/core/base.h"

struct whole_product {
  size_t m, n, k;
  at_status (*run)(const void *a, const void *b, void *c); /* it never fails; the status lets a caller jump to it */
};
