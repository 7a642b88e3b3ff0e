#include "gateway/network/pump.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

struct direction {
    struct stream *from, *to;
    struct pollfd *from_wait, *to_wait;
    int64_t *count;
    bool is_over;
    bool met_reset; /* which the kernel tells only once, here to a write */
};

static int stop_signal = -1;

void pump_prepare(void)
{
    stop_signal = eventfd(0, EFD_CLOEXEC);
}

void pump_stop_all(void)
{
    eventfd_write(stop_signal, 1);
}

/* Returns 1 if it should be called again at once, or 0 to wait for what it has noted. */
static int step(const struct pump *pump, struct direction *way, const struct direction *back)
{
    struct slice *unsent = &way->from->input;
    if (way->is_over)
        return 0;
    int r = unsent->len > 0 ? 1 : stream_try_read(way->from);
    if (r == -EAGAIN) {
        way->from_wait->events |= way->from->read_waits_for;
        return 0;
    }
    if (r == 0 && back->met_reset)
        r = -ECONNRESET;
    /* Only a WebSocket has TLS here, and its own frames tell whether it ended properly. */
    if (r < 0 && !way->from->tls)
        return r;
    if (r <= 0) {
        stream_end_output(way->to);
        way->is_over = true;
        return 0;
    }
    if (pump->may_pass && !pump->may_pass(pump->context))
        return -EPERM;

    size_t len = unsent->len;
    r = stream_try_write(way->to, unsent);
    *way->count += (int64_t)(len - unsent->len);
    way->met_reset = r == -ECONNRESET;
    if (r == -EAGAIN)
        way->to_wait->events |= way->to->write_waits_for;
    else if (r < 0)
        way->is_over = true; /* but what that peer has sent is still delivered */
    return r == 0;
}

static int wait_for_peers(const struct pump *pump, struct direction ways[2], struct pollfd waits[3])
{
    /* A peer that has hung up would wake every call. */
    for (size_t i = 0; i < 2; i++)
        ways[i].to_wait->fd = ways[i].to_wait->events || !ways[i].is_over ? ways[i].to->fd : -1;
    waits[2] = (struct pollfd){ .fd = stop_signal, .events = POLLIN };
    int step_ms = pump->may_pass ? PUMP_REVIEW_INTERVAL_MS : pump->idle_timeout_ms;
    short events = waits[0].events; /* which stream_poll() changes */
    for (int idle_ms = step_ms; stream_poll(pump->client, waits, 3, step_ms) == 0;
         idle_ms += step_ms) {
        if (idle_ms >= pump->idle_timeout_ms)
            return -ETIMEDOUT;
        if (!pump->may_pass(pump->context))
            return -EPERM;
        waits[0].events = events;
    }
    if (waits[2].revents)
        return -ECANCELED;
    for (size_t i = 0; i < 2; i++)
        ways[i].is_over |= (ways[i].to_wait->revents & (POLLHUP | POLLERR)) != 0;
    return 0;
}

int pump_run(struct pump *pump)
{
    struct pollfd waits[3];
    struct direction ways[] = {
        { pump->client, pump->server, &waits[0], &waits[1], .count = &pump->bytes_sent },
        { pump->server, pump->client, &waits[1], &waits[0], .count = &pump->bytes_received },
    };
    /* A peer that has closed looks like one that has only stopped sending, until it is probed. */
    stream_keep_alive(pump->client->fd);
    stream_keep_alive(pump->server->fd);
    /* Bytes that can no longer be delivered must fail, and not be swallowed. */
    pump->client->closes_at_once = true;
    int r = 0;
    while (r >= 0) {
        waits[0] = waits[1] = (struct pollfd){ 0 };
        int sending = step(pump, &ways[0], &ways[1]);
        r = sending < 0 ? sending : step(pump, &ways[1], &ways[0]);
        if (r >= 0 && ways[0].is_over && ways[1].is_over)
            return 0;
        if (r == 0 && sending == 0)
            r = wait_for_peers(pump, ways, waits);
    }
    stream_break_off(pump->client);
    stream_break_off(pump->server);
    return r;
}
