#pragma once

#include <sched.h>
#include <stdbool.h>

struct cpu_mask {
  cpu_set_t sets[8];
};

/* The CPUs that the process may run on, however the calling thread is pinned. False if Linux does not say. */
bool process_affinity(struct cpu_mask *mask);

/* How many CPUs this process may keep busy: those, capped by its cgroups' quotas. */
int usable_cores(void);
