#include "gateway/network/opaque.h"

#include <sys/mman.h>

#include "gateway/network/pump.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

enum {
    WEBSOCKET_IDLE_TIMEOUT_MS = 300 * 1000,
};

struct stream_review {
    const struct traffic *traffic;
    bool dial_rests_on_rule, handshake_rests_on_rule;
    uint64_t changes_seen;
    int64_t due_ms;
};

static const _Atomic uint64_t *changes;

int opaque_watch_changes(int fd)
{
    void *mapped = mmap(NULL, sizeof(*changes), PROT_READ, MAP_SHARED, fd, 0);
    fd_close(&fd);
    if (mapped == MAP_FAILED)
        return or_errno(-1);
    changes = mapped;
    return 0;
}

uint64_t opaque_count_changes(void)
{
    return *changes;
}

/* Most policies never name the action, and then no connection need wait for this question. */
bool opaque_tcp_is_open(const struct traffic *traffic)
{
    static _Atomic uint64_t unnamed_at = UINT64_MAX;
    uint64_t count = *changes;
    if (count == unnamed_at)
        return false;
    AUTO_RECEIVED_VERDICT struct received_verdict received = { 0 };
    bool is_open = ask_verdict(ASK_IS_OPEN, traffic, NULL, &received);
    if (received.verdict.kind == GATEWAY_REFUSE_UNNAMED)
        unnamed_at = count;
    return is_open;
}

/* An event is counted before its verdict is given. So bytes that come from a file are read here
 * only after the count has moved for that file's opening. */
static bool is_still_permitted(void *context)
{
    struct stream_review *review = context;
    uint64_t count = *changes;
    int64_t now_ms = clock_monotonic_ms();
    if (count == review->changes_seen && now_ms < review->due_ms)
        return true;
    review->changes_seen = count;
    review->due_ms = now_ms + PUMP_REVIEW_INTERVAL_MS; /* a window can close with no event */
    AUTO_RECEIVED_VERDICT struct received_verdict received = { 0 };
    return ask_verdict(ASK_REVIEW, review->traffic,
                       MESSAGE_NUMBERS(review->dial_rests_on_rule, review->handshake_rests_on_rule),
                       &received);
}

void opaque_carry(struct session *session, struct traffic traffic,
                  const struct gateway_verdict *handshake)
{
    session_add_address(session, &traffic);
    struct stream_review review = { .traffic = &traffic,
                                    .dial_rests_on_rule = session->upstream.rests_on_rule,
                                    .handshake_rests_on_rule =
                                        handshake && handshake->rests_on_rule };
    struct pump pump = { .client = session->client,
                         .server = &session->upstream.stream,
                         .idle_timeout_ms = traffic.kind == TRAFFIC_TCP ? TCP_IDLE_TIMEOUT_MS
                                                                        : WEBSOCKET_IDLE_TIMEOUT_MS,
                         .may_pass = is_still_permitted,
                         .context = &review };
    if (pump_run(&pump) == -ETIMEDOUT) {
        AUTO_FREE char *why = string_format("the connection to %s:%u has been silent for too long",
                                            traffic.host, session->destination.port);
        tell_problem(TELL_FAILED, &traffic, why);
    }
    tell(TELL_STREAM_ENDED, &traffic, MESSAGE_NUMBERS(pump.bytes_sent, pump.bytes_received));
}
