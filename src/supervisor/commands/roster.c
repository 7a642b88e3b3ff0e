#include "supervisor/commands/roster.h"

#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/sys/thread.h"

void roster_enter(struct roster *roster, struct roster_entry *entry)
{
    pthread_mutex_lock(&roster->lock);
    while (roster->is_closed)
        pthread_cond_wait(&roster->changed, &roster->lock);
    LIST_INSERT_HEAD(&roster->entries, entry, link);
    pthread_mutex_unlock(&roster->lock);
}

void roster_leave(struct roster *roster, struct roster_entry *entry)
{
    pthread_mutex_lock(&roster->lock);
    LIST_REMOVE(entry, link);
    pthread_cond_broadcast(&roster->changed);
    pthread_mutex_unlock(&roster->lock);
}

void roster_close(struct roster *roster, int patience_ms, struct strings *remaining)
{
    int64_t end_ms = clock_monotonic_ms() + patience_ms;
    pthread_mutex_lock(&roster->lock);
    roster->is_closed = true;
    while (!LIST_EMPTY(&roster->entries) &&
           thread_wait_until(&roster->changed, &roster->lock, end_ms))
        ;
    for (struct roster_entry *entry = LIST_FIRST(&roster->entries); entry;
         entry = LIST_NEXT(entry, link))
        strings_add(remaining, entry->text);
    pthread_mutex_unlock(&roster->lock);
}

void roster_dismiss(struct roster *roster)
{
    pthread_mutex_lock(&roster->lock);
    for (struct roster_entry *entry = LIST_FIRST(&roster->entries); entry;
         entry = LIST_NEXT(entry, link))
        shutdown(entry->socket, SHUT_RD);
    while (!LIST_EMPTY(&roster->entries))
        pthread_cond_wait(&roster->changed, &roster->lock);
    pthread_mutex_unlock(&roster->lock);
}

void roster_open(struct roster *roster)
{
    pthread_mutex_lock(&roster->lock);
    roster->is_closed = false;
    pthread_cond_broadcast(&roster->changed);
    pthread_mutex_unlock(&roster->lock);
}
