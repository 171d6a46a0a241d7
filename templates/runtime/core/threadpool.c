#include "runtime/core/threadpool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "simd/processor.h"
#include "runtime/core/cores.h"
#include "runtime/core/tables.h"

enum {
  MAX_THREADS = 256,
  SPIN_NANOSECONDS = 300000, /* bridges the gap between two layers, even when Python calls them */
  SPINS_PER_CLOCK_READ = 32,
};

/* What a worker reads to start shares one cache line, since each line costs a trip between cores. */
static struct {
  alignas(2 * CACHE_LINE) atomic_uint epoch; /* odd while a job is open */
  struct team team;
  task_function *run;
  const void *context;
  size_t count;
  uint64_t float_mode;

  alignas(2 * CACHE_LINE) atomic_int inside; /* workers that may be reading the job */
  alignas(2 * CACHE_LINE) atomic_int sleepers;
  alignas(2 * CACHE_LINE) atomic_bool busy;
  size_t workers;

  struct {
    alignas(2 * CACHE_LINE) atomic_size_t taken;
  } shares[MAX_THREADS];
} pool;

static atomic_int requested_threads; /* 0 until someone sets it */
static atomic_int current_threads;   /* 0 until it is worked out, and again after a fork */

at_status at_set_num_threads(int count) {
  if (count < 1) return invalid("the number of threads is %d, expected at least 1", count);
  requested_threads = count;
  current_threads = 0;
  return AT_OK;
}

int at_get_num_threads(void) {
  int count = current_threads;
  if (!count) {
    const size_t wanted = requested_threads ? requested_threads : build.threads;
    current_threads = count = (int)min_size(min_size(wanted, usable_cores()), MAX_THREADS);
  }
  return count;
}

/* A thread starts with the same share in every call, whose data its cache may still hold. Then it
 * helps the others, so that a slow or sleeping thread holds nobody up. */
static void work(size_t thread) {
  const size_t threads = pool.team.threads;
  void *scratch = pool.team.scratch + thread * pool.team.scratch_bytes;
  for (size_t turn = 0, owner = thread; turn < threads; turn++, owner = owner + 1 < threads ? owner + 1 : 0) {
    const struct range share = share_of(pool.count, threads, owner);
    atomic_size_t *taken = &pool.shares[owner].taken;
    for (size_t task; share.begin + *taken < share.end && (task = share.begin + (*taken)++) < share.end;)
      pool.run(pool.context, task, scratch);
  }
}

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static unsigned await_epoch_after(unsigned seen, bool spin) {
  const int64_t deadline = nanoseconds() + SPIN_NANOSECONDS;
  for (unsigned spins = 1; spin && pool.epoch == seen; spins++) {
    processor_relax();
    if (spins % SPINS_PER_CLOCK_READ == 0) spin = nanoseconds() < deadline;
  }
  while (pool.epoch == seen) {
    pool.sleepers++;
    syscall(SYS_futex, &pool.epoch, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
    pool.sleepers--;
  }
  return pool.epoch;
}

static void *worker(void *argument) {
  const size_t thread = (size_t)argument;
  for (unsigned seen = 0;;) {
    seen = await_epoch_after(seen, (int)thread < current_threads);
    if (seen % 2 == 0) continue;
    pool.inside++;
    if (pool.epoch == seen && thread < pool.team.threads) {
      if (float_mode() != pool.float_mode) set_float_mode(pool.float_mode);
      work(thread);
    }
    pool.inside--;
  }
  return NULL;
}

/* If the system refuses a thread, the others take its share. */
static void start_workers(size_t wanted) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pthread_t id; pool.workers < wanted && !pthread_create(&id, NULL, worker, (void *)(pool.workers + 1));) {
    pthread_detach(id);
    pool.workers++;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void forget_workers(void) {
  memset(&pool, 0, sizeof pool);
  current_threads = 0;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

void parallel_for(const struct team *team, size_t count, task_function *run, const void *context) {
  size_t threads = min_size(team->threads, count);
  if (threads > 1) threads = min_size(threads, at_get_num_threads());
  if (threads <= 1 || atomic_exchange(&pool.busy, true)) {
    for (size_t task = 0; task < count; task++) run(context, task, team->scratch);
    return;
  }
  if (pool.workers < threads - 1) start_workers(threads - 1);
  for (size_t thread = 0; thread < threads; thread++)
    atomic_store_explicit(&pool.shares[thread].taken, 0, memory_order_relaxed);
  pool.team = (struct team){threads, team->scratch, team->scratch_bytes};
  pool.run = run;
  pool.context = context;
  pool.count = count;
  pool.float_mode = float_mode();

  pool.epoch++;
  if (pool.sleepers) syscall(SYS_futex, &pool.epoch, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
  work(0);
  pool.epoch++;
  for (unsigned spins = 1; pool.inside; spins++) {
    processor_relax();
    if (spins % 1024 == 0) sched_yield(); /* the worker may be waiting for this very core */
  }
  pool.busy = false;
}
