/* Building a sandbox takes longer than most commands do. So while one runs, the next like it is
 * built, and waits with no program. Each is still used only once. */
#pragma once

#include <pthread.h>

#include "supervisor/sandbox/sandbox.h"

/* All that makes one sandbox like another. */
struct build_order {
    struct buffer body; /* of WIRE_BUILD */
    int network;        /* borrowed; -1 for the host's */
    /* Which file each of its host paths led to. A spare has the files of that moment mounted. */
    struct buffer identities;
};

struct build_order build_order_for(const struct sandbox_plan *plan);
void build_order_done(struct build_order *order);

struct spare {
    int socket;
    int start_socket;
};

enum {
    SPARES_MAX = 4
};

struct spares {
    pthread_mutex_t lock;
    size_t count;
    struct kept_spare {
        struct build_order order;
        struct spare spare;
        int64_t built_ms;
    } kept[SPARES_MAX]; /* oldest first */
};
#define SPARES_NONE ((struct spares){ .lock = PTHREAD_MUTEX_INITIALIZER })

bool spares_take(struct spares *spares, const struct build_order *order, struct spare *ret);
/* Takes `spare`, and what `order` holds. The oldest makes room. */
void spares_keep(struct spares *spares, struct build_order *order, struct spare spare);
void spares_done(struct spares *spares);
