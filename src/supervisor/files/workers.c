#include "supervisor/files/workers.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/names.h"

/* Linux 6.6: the caller and the mediator hand one CPU back and forth. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1UL

enum {
    WORKERS_MAX = 256,       /* so one less call can be waiting at once */
    EXTRA_WORKERS_MAX = 512, /* beyond each sandbox's first, in the whole box */
    STOP_RETRY_MS = 2,
    /* Each call wakes every thread that is receiving, so few may be. */
    RECEIVERS_MAX = 2,
    /* A call from another thread than the last adds to the crowding, and any other takes one off.
     */
    CROWDING_STEP = 8,
    CROWDED = 64,
    CROWDING_MAX = 256,
};

struct workers {
    struct mediator *mediator;
    atomic_int receiving; /* workers that are waiting for a call, or on their way to */
    atomic_int running;   /* those, and the ones that are answering a call without a wait */
    atomic_int last_caller, crowding;
    atomic_bool stopping;

    pthread_mutex_t lock; /* guards the rest, and no other is taken under it */
    pthread_cond_t roused, ended;
    size_t resting, rousings;
    pthread_t threads[WORKERS_MAX];
    size_t count, ended_count;
};

static atomic_int cpu_count;
/* A worker outlasts the call that it was made for, so the limit on processes does not bound these.
 */
static atomic_size_t extra_workers;

static void *work(void *argument);

static int add_worker(struct workers *workers)
{
    bool is_extra = workers->count > 0;
    if (workers->count == WORKERS_MAX || workers->stopping)
        return -EAGAIN;
    int r = is_extra && ++extra_workers > EXTRA_WORKERS_MAX
                ? -EAGAIN
                : thread_start(&workers->threads[workers->count], work, workers);
    if (r < 0)
        extra_workers -= is_extra;
    else
        workers->count++;
    return r;
}

/* Sees that some worker will receive the next call. */
static int ensure_receiver(struct workers *workers)
{
    if (workers->receiving > 0)
        return 0;
    AUTO_LOCK(&workers->lock);
    workers->receiving++;
    workers->running++;
    int r = 0;
    if (workers->resting > workers->rousings) {
        workers->rousings++;
        pthread_cond_signal(&workers->roused);
    } else if ((r = add_worker(workers)) < 0) {
        workers->receiving--;
        workers->running--;
    }
    return r;
}

/* Returns once this worker counts as receiving. */
static void rest_unless_needed(struct workers *workers)
{
    int wanted = workers->crowding >= CROWDED ? RECEIVERS_MAX : 1;
    for (int count = workers->receiving; count < wanted;)
        if (atomic_compare_exchange_weak(&workers->receiving, &count, count + 1))
            return;
    AUTO_LOCK(&workers->lock);
    workers->running--;
    workers->resting++;
    while (workers->rousings == 0 && !workers->stopping)
        pthread_cond_wait(&workers->roused, &workers->lock);
    workers->rousings -= workers->rousings > 0;
    workers->resting--;
}

/* It is only an estimate, so workers may overwrite each other's. */
static bool is_crowded_after(struct workers *workers, pid_t thread)
{
    int crowding = workers->crowding;
    crowding += atomic_exchange(&workers->last_caller, thread) != thread ? CROWDING_STEP : -1;
    if (crowding >= 0 && crowding <= CROWDING_MAX)
        workers->crowding = crowding;
    return crowding >= CROWDED;
}

static bool sandbox_has_ended(int listener)
{
    struct pollfd state = { .fd = listener };
    return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP);
}

/* False when no call will come any more. */
static bool answer_one(struct workers *workers, struct caller_cache *cache)
{
    struct mediator *mediator = workers->mediator;
    struct caller caller = { .mediator = mediator, .cache = cache };
    if (ioctl(mediator->listener, SECCOMP_IOCTL_NOTIF_RECV, &caller.notification) < 0)
        return errno == EINTR || (errno == ENOENT && !sandbox_has_ended(mediator->listener));
    workers->receiving--;
    if (is_crowded_after(workers, caller_thread(&caller)) && workers->running < cpu_count)
        ensure_receiver(workers);
    dispatch(&caller);
    rest_unless_needed(workers);
    return true;
}

static void *work(void *argument)
{
    thread_allow_interruption();

    struct workers *workers = argument;
    struct caller_cache cache = CALLER_CACHE_INIT;
    while (!workers->stopping && answer_one(workers, &cache))
        continue;
    caller_cache_done(&cache);
    AUTO_LOCK(&workers->lock);
    if (++workers->ended_count == workers->count)
        pthread_cond_signal(&workers->ended);
    return NULL;
}

int workers_start(struct mediator *mediator)
{
    struct workers *workers = mediator->workers = NEW(struct workers);
    *workers =
        (struct workers){ mediator, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .roused = PTHREAD_COND_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER };

    ioctl(mediator->listener, NOTIF_SET_FLAGS, SYNC_WAKE_UP);

    cpu_set_t cpus;
    if (cpu_count == 0)
        cpu_count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
    return ensure_receiver(workers);
}

void workers_free(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->roused);
    /* A signal that arrives just before a thread blocks is lost, hence the repetition. */
    while (workers->ended_count < workers->count) {
        for (size_t i = 0; i < workers->count; i++)
            pthread_kill(workers->threads[i], SIGRTMIN);
        thread_wait_until(&workers->ended, &workers->lock, clock_monotonic_ms() + STOP_RETRY_MS);
    }
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->count; i++)
        pthread_join(workers->threads[i], NULL);
    extra_workers -= workers->count > 0 ? workers->count - 1 : 0;
    free(workers);
}

/* Comes before a wait. On success, the worker counts itself as running again afterwards. */
static int step_aside(struct caller *caller)
{
    struct workers *workers = caller->mediator->workers;
    names_release(caller);
    int r = ensure_receiver(workers);
    workers->running -= r == 0;
    return r;
}

/* Once its call has been received, only a fatal signal wakes the caller. Any other is noticed here.
 * Returns 0 to keep waiting. */
static int reason_to_give_up(const struct caller *caller)
{
    struct caller_status status;
    if (caller->mediator->workers->stopping || caller_status(caller, &status) < 0 ||
        !caller_is_waiting(caller))
        return -ESRCH;
    if (status.has_signal || (status.process_has_signal && status.is_only_thread))
        return RESTART_AFTER_SIGNAL;
    /* The kernel prefers the first thread, but another may have been chosen, and then the request
     * to restart would reach the program as an error number. */
    return status.process_has_signal && status.process == caller_thread(caller) ? -EINTR : 0;
}

int workers_wait_for(struct caller *caller, int (*attempt)(void *context), void *context)
{
    int r = step_aside(caller);
    if (r < 0)
        return r;
    while ((r = thread_attempt(attempt, context)) == -EINTR && (r = reason_to_give_up(caller)) == 0)
        continue;
    caller->mediator->workers->running++;
    return r;
}

void caller_pause(struct caller *caller, unsigned duration_us)
{
    bool has_stepped_aside = step_aside(caller) == 0;
    usleep(duration_us);
    caller->mediator->workers->running += has_stepped_aside;
}

void workers_wait_until_readable(struct caller *caller, int fd)
{
    struct workers *workers = caller->mediator->workers;
    if (step_aside(caller) < 0)
        return;
    struct pollfd readable = { .fd = fd, .events = POLLIN };
    struct caller_status status;
    /* For a traced process, only SIGKILL ends the kernel's wait. */
    while (poll(&readable, 1, THREAD_PATIENCE_MS) <= 0 && !workers->stopping &&
           caller_is_waiting(caller) && (caller_status(caller, &status) < 0 || !status.is_doomed))
        continue;
    workers->running++;
}
