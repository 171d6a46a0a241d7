/* What the measuring process calls, besides the library's own API. No part of a tuned library. */
#pragma once

#include "api.h"
#include "runtime/core/variant.h"

#pragma GCC visibility push(default)

/* Makes every later plan use this variant; NULL restores dispatch. */
void harness_force(const struct variant *variant);

/* Seconds that `calls` runs take, or a negative number if one fails. */
double harness_time(const at_plan *plan, const void *const *inputs, void *output, size_t calls);

/* The packed weights of the plan that was made last for the layer. */
const void *harness_latest_weights(const at_layer *layer);

/* As harness_time, but before each call those weights go to L3, or all the way to memory. */
double harness_time_cold(const at_plan *plan, const void *const *inputs, void *output, size_t calls,
                         const void *weights, bool to_memory);

/* Operations a second, and bytes a second when each thread copies within `bytes` of its own. */
double harness_peak_operations(const void *probes, size_t threads, bool integers);
double harness_peak_bandwidth(const void *probes, size_t threads, size_t bytes);

#pragma GCC visibility pop
