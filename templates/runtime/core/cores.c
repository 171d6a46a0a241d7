#include "runtime/core/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Tests point this at a tree of their own. */
#ifndef SYSTEM_ROOT
#define SYSTEM_ROOT ""
#endif

static int read_numbers(const char *folder, const char *name, long numbers[2]) {
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  const int count = fscanf(file, "%ld %ld", &numbers[0], &numbers[1]);
  fclose(file);
  return count;
}

/* The whole CPUs that one cgroup allows, in either version of the hierarchy. */
static long quota_of(const char *folder) {
  long numbers[3];
  const int found = read_numbers(folder, "cpu.max", numbers) == 2 ||
                    (read_numbers(folder, "cpu.cfs_quota_us", numbers) == 1 &&
                     read_numbers(folder, "cpu.cfs_period_us", numbers + 1) == 1);
  if (!found || numbers[0] <= 0 || numbers[1] <= 0) return LONG_MAX;
  return numbers[0] < numbers[1] ? 1 : numbers[0] / numbers[1];
}

static long within_quotas(long cores) {
  FILE *groups = fopen(SYSTEM_ROOT "/proc/self/cgroup", "re");
  if (!groups) return cores;
  /* A line is "id:controllers:path", with no controllers in version 2. */
  for (char line[PATH_MAX / 2]; fgets(line, sizeof line, groups);) {
    char *rest = line, folder[PATH_MAX];
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":");
    const char *group = strsep(&rest, "\n");
    if (!group) continue;
    const char *mount = *controllers ? NULL : SYSTEM_ROOT "/sys/fs/cgroup";
    for (const char *name; (name = strsep(&controllers, ","));)
      if (!strcmp(name, "cpu")) mount = SYSTEM_ROOT "/sys/fs/cgroup/cpu";
    if (!mount) continue;
    snprintf(folder, sizeof folder, "%s%s/", mount, group);
    for (char *slash; (slash = strrchr(folder + strlen(mount), '/'));) {
      *slash = '\0';
      const long quota = quota_of(folder);
      if (quota < cores) cores = quota;
    }
  }
  fclose(groups);
  return cores;
}

int usable_cores(void) {
  cpu_set_t allowed[8];
  const long cores = sched_getaffinity(0, sizeof allowed, allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                                   : CPU_COUNT_S(sizeof allowed, allowed);
  return cores < 1 ? 1 : (int)within_quotas(cores);
}
