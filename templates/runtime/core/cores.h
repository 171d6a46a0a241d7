#pragma once

/* The CPUs that this process may keep busy: its affinity mask, capped by its cgroups' quotas. */
int usable_cores(void);
