/* What the measuring process calls, besides the library's own API. No part of a tuned library.
 * cffi reads this file as it is, so it has no preprocessor lines, and the API's own types are void here. */

/* Makes a user's function known by its name, in place of the one before. */
void harness_define(const char *name, const void *kernel);

/* These give a status, as the API does. A reshape takes the members of struct reshape. */
int harness_create(const char *op, const void *descriptor, int threads, void *plan);
int harness_reshape(void *plan, const void *shapes, const int64_t *const *input_strides,
                    const int64_t *const *output_strides, const struct variant *variant);
int harness_run(const void *plan, const void *const *inputs, void *const *outputs, size_t first_row, size_t end_row);

size_t harness_rows(const void *plan);

/* One call of a user's kernel, without a plan, and the scratch space that it needs. */
void harness_call_kernel(const void *kernel, const void *const *inputs, void *output, size_t begin, size_t end,
                         void *scratch);
size_t harness_scratch_bytes(const void *kernel);

/* The packed weights that the plan reads, or NULL. */
const void *harness_packed_weights(const void *plan);

/* Seconds that `calls` runs take, or a negative number if one fails. */
double harness_time(const void *plan, const void *const *inputs, void *const *outputs, size_t calls);

/* As harness_time, but before each call the weights are evicted to L3, or all the way to memory. */
double harness_time_cold(const void *plan, const void *const *inputs, void *const *outputs, size_t calls,
                         bool to_memory);

/* Operations a second, and bytes a second when each thread copies within `bytes` of its own. */
double harness_peak_operations(const void *probes, size_t threads, int bits); /* 32 means float32 */
double harness_peak_bandwidth(const void *probes, size_t threads, size_t bytes);
