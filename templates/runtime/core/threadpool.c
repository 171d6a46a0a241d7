#include "runtime/core/threadpool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "simd/processor.h"
#include "runtime/core/cores.h"

enum {
  MAX_THREADS = 256,
  SPIN_NANOSECONDS = 300000, /* bridges the gap between two layers, even when Python calls them */
  SPINS_PER_CLOCK_READ = 32,
};

struct threadpool {
  /* What a worker reads to start shares one cache line, since each further line costs a transfer between cores. */
  alignas(2 * CACHE_LINE) atomic_uint epoch; /* odd while a job is open */
  unsigned threads;
  char *scratch;
  size_t scratch_bytes;
  task_function *run;
  const void *context;
  size_t count;
  uint64_t float_mode;

  alignas(2 * CACHE_LINE) atomic_int inside; /* workers that may be reading the job */
  alignas(2 * CACHE_LINE) atomic_int sleepers;
  alignas(2 * CACHE_LINE) atomic_bool busy;
  size_t workers;

  alignas(2 * CACHE_LINE) atomic_int requested; /* 0 until it is set or first asked for */
  atomic_int cores;                             /* 0 until they are counted, and again after a resize or a fork */

  struct share {
    alignas(2 * CACHE_LINE) atomic_size_t taken;
    struct threadpool *pool; /* how the share's worker finds the rest */
  } shares[MAX_THREADS];
} library_pool;

void threadpool_resize(struct threadpool *pool, int threads) {
  pool->cores = 0;
  pool->requested = threads;
}

/* The size itself is never stored, so a thread that asks for it cannot overwrite another's resize. */
int threadpool_size(struct threadpool *pool, int usual) {
  int cores = pool->cores;
  if (!cores) pool->cores = cores = (int)min_size(usable_cores(), MAX_THREADS);
  if (!pool->requested) atomic_compare_exchange_strong(&pool->requested, &(int){0}, usual);
  return (int)min_size(pool->requested, cores);
}

/* A thread starts with the same share in every call, whose data its cache may still hold. Then it
 * helps the others, so that a slow or sleeping thread holds nobody up. */
static void work(struct threadpool *pool, size_t thread) {
  const size_t threads = pool->threads;
  void *scratch = pool->scratch + thread * pool->scratch_bytes;
  for (size_t visited = 0, owner = thread; visited < threads; visited++, owner = owner + 1 < threads ? owner + 1 : 0) {
    const struct range share = share_of(pool->count, threads, owner);
    atomic_size_t *taken = &pool->shares[owner].taken;
    for (size_t task; share.begin + *taken < share.end && (task = share.begin + (*taken)++) < share.end;)
      pool->run(pool->context, task, scratch);
  }
}

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static unsigned await_epoch_after(struct threadpool *pool, unsigned seen, bool spin) {
  const int64_t deadline = nanoseconds() + SPIN_NANOSECONDS;
  for (unsigned spins = 1; spin && pool->epoch == seen; spins++) {
    processor_relax();
    if (spins % SPINS_PER_CLOCK_READ == 0) spin = nanoseconds() < deadline;
  }
  while (pool->epoch == seen) {
    pool->sleepers++;
    syscall(SYS_futex, &pool->epoch, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
    pool->sleepers--;
  }
  return pool->epoch;
}

static void *worker(void *argument) {
  struct share *share = argument;
  struct threadpool *pool = share->pool;
  const size_t thread = share - pool->shares;
  for (unsigned seen = 0;;) {
    seen = await_epoch_after(pool, seen, thread < min_size(pool->requested, pool->cores));
    if (seen % 2 == 0) continue;
    pool->inside++;
    if (pool->epoch == seen && thread < pool->threads) {
      if (float_mode() != pool->float_mode) set_float_mode(pool->float_mode);
      work(pool, thread);
    }
    pool->inside--;
  }
  return NULL;
}

/* If the system refuses a thread, the others take its share. */
static void start_workers(struct threadpool *pool, size_t wanted) {
  struct cpu_mask allowed;
  const bool is_known = process_affinity(&allowed);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pthread_t id; pool->workers < wanted; pool->workers++) {
    struct share *share = &pool->shares[pool->workers + 1];
    share->pool = pool;
    if (pthread_create(&id, NULL, worker, share)) break;
    /* A new thread inherits the caller's mask, which may be a single core. */
    if (is_known) pthread_setaffinity_np(id, sizeof allowed.sets, allowed.sets);
    pthread_detach(id);
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* fork() copies none of the workers, so the child starts new ones. */
static void forget_workers(void) {
  const int requested = library_pool.requested;
  memset(&library_pool, 0, sizeof library_pool);
  library_pool.requested = requested;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

void parallel_for(const struct team *team, size_t count, task_function *run, const void *context) {
  struct threadpool *pool = team->pool;
  size_t threads = min_size(team->threads, count);
  if (threads > 1) threads = min_size(threads, threadpool_size(pool, (int)threads));
  if (threads <= 1 || atomic_exchange(&pool->busy, true)) {
    for (size_t task = 0; task < count; task++) run(context, task, team->scratch);
    return;
  }
  if (pool->workers < threads - 1) start_workers(pool, threads - 1);
  for (size_t thread = 0; thread < threads; thread++)
    atomic_store_explicit(&pool->shares[thread].taken, 0, memory_order_relaxed);
  pool->threads = (unsigned)threads;
  pool->scratch = team->scratch;
  pool->scratch_bytes = team->scratch_bytes;
  pool->run = run;
  pool->context = context;
  pool->count = count;
  pool->float_mode = float_mode();

  pool->epoch++;
  if (pool->sleepers) syscall(SYS_futex, &pool->epoch, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
  work(pool, 0);
  pool->epoch++;
  for (unsigned spins = 1; pool->inside; spins++) {
    processor_relax();
    if (spins % 1024 == 0) sched_yield(); /* the worker may be waiting for this very core */
  }
  pool->busy = false;
}
