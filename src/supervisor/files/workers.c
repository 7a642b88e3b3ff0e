#include "supervisor/files/workers.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/dispatch.h"
#include "supervisor/files/names.h"

/* Linux 6.6: the caller and the mediator hand one CPU back and forth. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1UL

enum {
    WORKERS_MAX = 256,        /* so one less call can be waiting at once */
    EXTRA_WORKERS_MAX = 512,  /* beyond each sandbox's first, in the whole box */
    WAIT_CHECK_NS = 50000000, /* how often a waiting worker looks after its caller */
    STOP_RETRY_NS = 1000000,
};

struct workers {
    struct mediator *mediator;
    pthread_mutex_t lock;
    pthread_cond_t vacancy;
    bool has_receiver;
    size_t available; /* workers that are starting, or waiting to receive */
    atomic_bool stopping;
    pthread_t threads[WORKERS_MAX];
    size_t count;
};

static __thread bool is_receiver;
/* A worker outlasts the call that it was made for, so the limit on processes does not bound these.
 */
static atomic_size_t extra_workers;

static void do_nothing(int signal)
{
    (void)signal;
}

static bool become_receiver(struct workers *workers, bool is_new)
{
    pthread_mutex_lock(&workers->lock);
    workers->available += !is_new;
    while (workers->has_receiver && !workers->stopping)
        pthread_cond_wait(&workers->vacancy, &workers->lock);
    workers->available--;
    workers->has_receiver = is_receiver = true;
    pthread_mutex_unlock(&workers->lock);
    return !workers->stopping;
}

static bool sandbox_has_ended(int listener)
{
    struct pollfd state = { .fd = listener };
    return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP);
}

/* False when no call will come any more. */
static bool answer_one(struct mediator *mediator, struct caller_cache *cache)
{
    struct caller caller = { .mediator = mediator, .cache = cache };
    if (ioctl(mediator->listener, SECCOMP_IOCTL_NOTIF_RECV, &caller.notification) < 0)
        return errno == EINTR || (errno == ENOENT && !sandbox_has_ended(mediator->listener));
    dispatch(&caller);
    return true;
}

static void *work(void *argument)
{
    sigset_t interruption;
    sigemptyset(&interruption);
    sigaddset(&interruption, SIGRTMIN);
    pthread_sigmask(SIG_UNBLOCK, &interruption, NULL);

    struct workers *workers = argument;
    struct caller_cache cache = { .pidfd = -1 };
    bool goes_on = become_receiver(workers, true);
    while (goes_on && !workers->stopping)
        goes_on =
            is_receiver ? answer_one(workers->mediator, &cache) : become_receiver(workers, false);
    fd_close(&cache.pidfd);
    return NULL;
}

static int add_worker(struct workers *workers)
{
    if (workers->count == WORKERS_MAX || workers->stopping)
        return -EAGAIN;
    int r = thread_start(&workers->threads[workers->count], work, workers);
    if (r < 0)
        return r;
    workers->count++;
    workers->available++;
    return 0;
}

int workers_start(struct mediator *mediator)
{
    struct workers *workers = mediator->workers = NEW(struct workers);
    workers->mediator = mediator;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->vacancy, NULL);

    /* With no SA_RESTART, so that the signal ends a wait. */
    sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = do_nothing }, NULL);
    ioctl(mediator->listener, NOTIF_SET_FLAGS, SYNC_WAKE_UP);

    pthread_mutex_lock(&workers->lock);
    int r = add_worker(workers);
    pthread_mutex_unlock(&workers->lock);
    return r;
}

/* A signal that arrives just before the thread blocks is lost, hence the repetition. */
static void interrupt_and_join(pthread_t thread)
{
    struct timespec deadline;
    do {
        pthread_kill(thread, SIGRTMIN);
        int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + STOP_RETRY_NS;
        deadline = (struct timespec){ deadline_ns / 1000000000, deadline_ns % 1000000000 };
    } while (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == ETIMEDOUT);
}

void workers_free(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->vacancy);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->count; i++)
        interrupt_and_join(workers->threads[i]);
    extra_workers -= workers->count > 0 ? workers->count - 1 : 0;
    pthread_cond_destroy(&workers->vacancy);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

static int add_extra_worker(struct workers *workers)
{
    int r = ++extra_workers > EXTRA_WORKERS_MAX ? -EAGAIN : add_worker(workers);
    if (r < 0)
        extra_workers--;
    return r;
}

static int hand_over(struct workers *workers)
{
    if (!is_receiver)
        return 0;
    pthread_mutex_lock(&workers->lock);
    int r = workers->available > 0 ? 0 : add_extra_worker(workers);
    if (r == 0) {
        workers->has_receiver = is_receiver = false;
        pthread_cond_signal(&workers->vacancy);
    }
    pthread_mutex_unlock(&workers->lock);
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
    names_release(caller);
    int r = hand_over(caller->mediator->workers);
    if (r < 0)
        return r;

    struct sigevent tick = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN };
    tick._sigev_un._tid = gettid();
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &tick, &timer) < 0)
        return or_errno(-1);
    struct timespec period = { .tv_nsec = WAIT_CHECK_NS };
    timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL);
    while ((r = attempt(context)) == -EINTR && (r = reason_to_give_up(caller)) == 0)
        continue;
    timer_delete(timer);
    return r;
}

void workers_wait_until_readable(struct caller *caller, int fd)
{
    struct workers *workers = caller->mediator->workers;
    names_release(caller);
    if (hand_over(workers) < 0)
        return;
    struct pollfd readable = { .fd = fd, .events = POLLIN };
    while (poll(&readable, 1, WAIT_CHECK_NS / 1000000) <= 0 && !workers->stopping &&
           caller_is_waiting(caller))
        continue;
}
