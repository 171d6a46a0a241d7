#include "runtime/core/context.h"

#include <stdatomic.h>
#include <string.h>

#include "simd/processor.h"

at_status at_check_cpu(void) {
  static atomic_bool passed; /* under a hypervisor, asking the CPU takes microseconds */
  if (passed) return AT_OK;
  for (const char *const *feature = library_isa.features; *feature; feature++)
    if (!processor_has(*feature))
      return fail(AT_UNSUPPORTED_CPU, "this library was built for %s, but this CPU lacks %s; tune on this machine",
                  library_isa.name, *feature);
  passed = true;
  return AT_OK;
}

at_status at_set_num_threads(int count) {
  if (count < 1) return invalid("the number of threads is %d, expected at least 1", count);
  threadpool_resize(&library_pool, count);
  return AT_OK;
}

int at_get_num_threads(void) { return threadpool_size(&library_pool, library_isa.threads); }

struct context library_context(void) { return (struct context){&library_isa, &library_pool, at_get_num_threads()}; }

const struct named_kernel *find_kernel(const struct isa *isa, const char *name) {
  for (const struct named_kernel *row = isa->named_kernels; row->name; row++)
    if (!strcmp(row->name, name)) return row;
  return NULL;
}
