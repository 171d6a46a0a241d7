/* Small arithmetic, errors and memory, for all the plain C code. */
#pragma once

#include <string.h>

#include "api.h"

enum { CACHE_LINE = 64 };

static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }
static inline int64_t min_int(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_int(int64_t a, int64_t b) { return a > b ? a : b; }
static inline size_t divide_up(size_t a, size_t b) { return (a + b - 1) / b; }
static inline size_t round_up(size_t a, size_t multiple) { return divide_up(a, multiple) * multiple; }

static inline int64_t clamp_index(int64_t x, int64_t low, int64_t high) {
  return x < low ? low : x > high ? high : x;
}

/* Rounds down, as Python's // does. The divisor is positive. */
static inline int64_t divide_down(int64_t a, int64_t b) { return a / b - (a % b < 0); }

/* Either may be NULL. */
static inline bool text_equal(const char *a, const char *b) { return a == b || (a && b && !strcmp(a, b)); }

struct range {
  size_t begin, end;
};

/* One of `parts` pieces of `count` items, whose sizes differ by one at the most. */
static inline struct range share_of(size_t count, size_t parts, size_t part) {
  if (parts == 1) return (struct range){0, count};
  const size_t each = count / parts, longer = count % parts, begin = part * each + min_size(part, longer);
  return (struct range){begin, begin + each + (part < longer)};
}

/* The block size, at most `limit`, that cuts `count` into the fewest and most even blocks. */
static inline size_t even_block(size_t count, size_t limit) {
  return count <= limit ? max_size(count, 1) : divide_up(count, divide_up(count, limit));
}

/* Record the calling thread's last error, and return the status. */
at_status fail(at_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));
at_status out_of_memory(size_t bytes);
#define invalid(...) fail(AT_INVALID_ARGUMENT, __VA_ARGS__)

#define TRY(call)                           \
  do {                                      \
    const at_status status_ = (call);       \
    if (status_ != AT_OK) return status_;   \
  } while (0)

/* Copies a caller's descriptor, which may be older and shorter than ours; the rest becomes zero. */
at_status read_descriptor(void *ours, size_t our_size, const void *theirs);

/* Aligned to a cache line, on huge pages if large, and released by free(). NULL if memory is short. */
void *allocate(size_t bytes);
