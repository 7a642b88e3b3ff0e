#include "supervisor/peers/inlets.h"

#include "lib/base/file.h"
#include "lib/base/memory.h"

void inlets_add(struct inlets *inlets, struct inlet inlet)
{
    pthread_mutex_lock(&inlets->lock);
    *ARRAY_APPEND(inlets->items, inlets->count) = inlet;
    pthread_mutex_unlock(&inlets->lock);
}

void inlets_done(struct inlets *inlets)
{
    for (size_t i = 0; i < inlets->count; i++)
        fd_close(&inlets->items[i].network);
    free(inlets->items);
}

int inlets_connect(struct inlets *inlets, int64_t listener_id)
{
    struct inlet found = { 0 };
    pthread_mutex_lock(&inlets->lock);
    for (size_t i = 0; i < inlets->count; i++)
        if (inlets->items[i].listener_id == listener_id)
            found = inlets->items[i];
    pthread_mutex_unlock(&inlets->lock);
    return found.launcher ? network_connect(found.launcher, found.network, found.port) : -ENOENT;
}
