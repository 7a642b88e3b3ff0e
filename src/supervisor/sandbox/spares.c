#include "supervisor/sandbox/spares.h"

#include <poll.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/sys/thread.h"
#include "lib/wire/launcher.h"

/* A spare does not see a file system that the host has mounted since it was built. */
enum {
    SPARE_LIFETIME_MS = 60000
};

static void put_identities(struct buffer *identities, const struct view *view)
{
    for (size_t i = 0; i < view->count; i++) {
        struct stat status = { 0 };
        if (view->regions[i].kind != REGION_HOST && view->regions[i].kind != REGION_DENIED)
            continue;
        message_put_number(identities, lstat(view->regions[i].path, &status));
        message_put_number(identities, (int64_t)status.st_dev);
        message_put_number(identities, (int64_t)status.st_ino);
    }
}

struct build_order build_order_for(const struct sandbox_plan *plan)
{
    struct build_order order = { .body = buffer_with_limit(WIRE_MESSAGE_MAX),
                                 .network = plan->network ? plan->network->namespace : -1,
                                 .identities = buffer_with_limit(WIRE_MESSAGE_MAX) };
    message_put_number(&order.body, sandbox_landlock_abi());
    message_put_number(&order.body, plan->untrapped);
    message_put_string(&order.body, plan->directory ? plan->directory : "");
    wire_put_view(&order.body, plan->view);
    if (!plan->is_repeated)
        return order;
    put_identities(&order.identities, plan->view);
    struct stat directory;
    if (plan->directory && lstat(plan->directory, &directory) == 0)
        message_put_number(&order.identities, (int64_t)directory.st_ino);
    return order;
}

void build_order_done(struct build_order *order)
{
    buffer_done(&order->body);
    buffer_done(&order->identities);
}

static struct spare take_out(struct spares *spares, size_t index)
{
    struct kept_spare *kept = &spares->kept[index];
    struct spare spare = kept->spare;
    build_order_done(&kept->order);
    memmove(kept, kept + 1, (--spares->count - index) * sizeof(*kept));
    return spare;
}

/* Its PID 1 ends when the socket closes. */
static void discard(struct spares *spares, size_t index)
{
    struct spare spare = take_out(spares, index);
    close(spare.socket);
    close(spare.start_socket);
}

/* It was killed, or met a shortage that may be over by now. */
static bool has_ended(const struct spare *spare)
{
    struct pollfd state = { .fd = spare->socket };
    return poll(&state, 1, 0) != 0;
}

bool spares_take(struct spares *spares, const struct build_order *order, struct spare *ret)
{
    int64_t now_ms = clock_monotonic_ms();
    AUTO_LOCK(&spares->lock);
    for (size_t i = 0; i < spares->count;) {
        const struct kept_spare *kept = &spares->kept[i];
        if (kept->order.network != order->network ||
            !slice_equal(buffer_slice(&kept->order.body), buffer_slice(&order->body))) {
            i++;
        } else if (now_ms - kept->built_ms > SPARE_LIFETIME_MS || has_ended(&kept->spare) ||
                   !slice_equal(buffer_slice(&kept->order.identities),
                                buffer_slice(&order->identities))) {
            discard(spares, i);
        } else {
            *ret = take_out(spares, i);
            return true;
        }
    }
    return false;
}

void spares_keep(struct spares *spares, struct build_order *order, struct spare spare)
{
    AUTO_LOCK(&spares->lock);
    if (spares->count == SPARES_MAX)
        discard(spares, 0);
    spares->kept[spares->count++] = (struct kept_spare){ *order, spare, clock_monotonic_ms() };
    *order = (struct build_order){ 0 };
}

void spares_done(struct spares *spares)
{
    while (spares->count > 0)
        discard(spares, 0);
}
