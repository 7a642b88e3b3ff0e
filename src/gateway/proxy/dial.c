#include "gateway/proxy/dial.h"

#include <poll.h>
#include <sys/param.h>

#include "gateway/proxy/stream.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

enum {
    ATTEMPT_DELAY_MS = 250, /* RFC 8305, section 5 */
};

struct dial_race {
    const struct dial_plan *plan;
    const struct ip_address *order[ADDRESSES_MAX];
    struct pollfd attempts[ADDRESSES_MAX];
    size_t count;
    size_t begun;
    size_t under_way;
    int64_t next_attempt_ms;
    int last_failure;
};

/* Keeps the resolver's order within each family, and lets the families take turns (section 4). */
static void interleave(struct dial_race *race)
{
    const struct ip_addresses *found = &race->plan->addresses;
    size_t next[2] = { 0, 0 };
    for (size_t turn = 0; race->count < found->count; turn = !turn) {
        while (next[turn] < found->count &&
               (found->items[next[turn]].any.sa_family != found->items[0].any.sa_family) != turn)
            next[turn]++;
        if (next[turn] < found->count)
            race->order[race->count++] = &found->items[next[turn]++];
    }
}

/* Returns the socket if `code` is zero. */
static int end_attempt(struct dial_race *race, size_t index, int code)
{
    const struct dial_plan *plan = race->plan;
    AUTO_CLOSE int fd = take_fd(&race->attempts[index].fd);
    race->under_way--;
    if (plan->has_dialled)
        plan->has_dialled(plan->context, race->order[index], code < 0);
    if (code == 0)
        return take_fd(&fd);
    race->next_attempt_ms = 0;
    return race->last_failure = code;
}

static void begin_attempt(struct dial_race *race)
{
    const struct dial_plan *plan = race->plan;
    const struct ip_address *address = race->order[race->begun];
    if (plan->may_dial && !plan->may_dial(plan->context, address)) {
        race->count = race->begun;
        return;
    }
    sa_family_t family = address->any.sa_family;
    int fd = or_errno(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    socklen_t len = family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
    int r = fd < 0 ? fd : or_errno(connect(fd, &address->any, len));
    race->attempts[race->begun++] = (struct pollfd){ .fd = fd, .events = POLLOUT };
    race->under_way++;
    race->next_attempt_ms = clock_monotonic_ms() + ATTEMPT_DELAY_MS;
    if (r < 0 && r != -EINPROGRESS)
        end_attempt(race, race->begun - 1, r);
}

/* Returns the winner's socket, if there is one by `until_ms`. */
static int wait_for_attempts(struct dial_race *race, int64_t until_ms)
{
    int64_t left_ms = until_ms - clock_monotonic_ms();
    int fd = -1;
    if (poll(race->attempts, race->begun, (int)MAX(left_ms, 0)) <= 0)
        return fd;
    for (size_t i = 0; i < race->begun && fd < 0; i++) {
        int failure = EIO;
        if (!race->attempts[i].revents)
            continue;
        getsockopt(race->attempts[i].fd, SOL_SOCKET, SO_ERROR, &failure,
                   &(socklen_t){ sizeof(failure) });
        fd = end_attempt(race, i, -failure);
    }
    return fd;
}

static int run_race(struct dial_race *race)
{
    const struct dial_plan *plan = race->plan;
    int64_t deadline_ms = plan->deadline_ms;
    while (race->begun < race->count || race->under_way > 0) {
        int64_t now_ms = clock_monotonic_ms();
        int64_t next_ms = race->begun < race->count ? race->next_attempt_ms : INT64_MAX;
        if (now_ms >= deadline_ms)
            return -ETIMEDOUT;
        if (now_ms >= next_ms) {
            begin_attempt(race);
            /* A decision may have been pending for long, and that time is not the server's. */
            deadline_ms += clock_monotonic_ms() - now_ms;
            continue;
        }
        int fd = wait_for_attempts(race, MIN(next_ms, deadline_ms));
        if (fd >= 0)
            return fd;
    }
    return race->last_failure;
}

int dial(const struct dial_plan *plan)
{
    struct dial_race race = { .plan = plan, .last_failure = -EACCES };
    interleave(&race);
    int fd = run_race(&race);
    for (size_t i = 0; i < race.begun; i++)
        if (race.attempts[i].fd >= 0)
            end_attempt(&race, i, -ECANCELED);
    if (fd >= 0)
        stream_keep_alive(fd);
    return fd;
}

int dial_host(const char *host, uint16_t port, int64_t deadline_ms, struct error *err)
{
    struct dial_plan plan = { .deadline_ms = deadline_ms };
    int r = address_resolve(host, port, &plan.addresses, err);
    if (r < 0)
        return r;
    r = dial(&plan);
    return r < 0 ? error_system(err, r, "connection to %s:%u failed", host, port) : r;
}
