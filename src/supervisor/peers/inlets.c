#include "supervisor/peers/inlets.h"

#include <stdatomic.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"

void inlets_add(struct inlets *inlets, struct inlet inlet)
{
    struct inlet *added = NEW(struct inlet);
    *added = inlet;
    while (!atomic_compare_exchange_weak(&inlets->first, &added->next, added))
        continue;
}

void inlets_done(struct inlets *inlets)
{
    while (inlets->first) {
        AUTO_FREE struct inlet *inlet = inlets->first;
        inlets->first = inlet->next;
        fd_close(&inlet->network);
    }
}

int inlets_connect(struct inlets *inlets, int64_t listener_id)
{
    for (const struct inlet *inlet = inlets->first; inlet; inlet = inlet->next)
        if (inlet->listener_id == listener_id)
            return network_connect(inlet->launcher, inlet->network, inlet->port);
    return -ENOENT;
}
