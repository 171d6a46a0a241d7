/* Counts what a program allocates, if it is linked with --wrap for each of these functions. */
#include <stdatomic.h>
#include <stddef.h>

static atomic_int allocations;

#define COUNT(type, name, parameters, arguments) \
  type __real_##name parameters;                 \
  type __wrap_##name parameters {                \
    allocations++;                               \
    return __real_##name arguments;              \
  }

COUNT(void *, malloc, (size_t a), (a))
COUNT(void *, calloc, (size_t a, size_t b), (a, b))
COUNT(void *, realloc, (void *a, size_t b), (a, b))
COUNT(void *, aligned_alloc, (size_t a, size_t b), (a, b))
COUNT(int, posix_memalign, (void **a, size_t b, size_t c), (a, b, c))
COUNT(void *, mmap, (void *a, size_t b, int c, int d, int e, long f), (a, b, c, d, e, f))
COUNT(int, pthread_create, (void *a, void *b, void *c, void *d), (a, b, c, d))
