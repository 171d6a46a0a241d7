#pragma once

#include "runtime/core/base.h"

/* Plans, runs and frees: the body of each function's own entry in the C API. */
at_status run_function(const char *name, size_t input_count, const void *const *inputs, float *out, size_t count);
