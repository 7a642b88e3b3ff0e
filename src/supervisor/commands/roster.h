/* The commands that are running, for a reload that has to wait for them or end them. Thread-safe.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "lib/base/string_list.h"

struct roster_entry {
    LIST_ENTRY(roster_entry) link;
    const char *text;
    int socket; /* to its alias */
};

struct roster {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    LIST_HEAD(, roster_entry) entries;
    bool is_closed;
};
#define ROSTER_INIT                                                            \
    {                                                                          \
        .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER \
    }

/* Waits while the roster is closed. */
void roster_enter(struct roster *roster, struct roster_entry *entry);
void roster_leave(struct roster *roster, struct roster_entry *entry);

/* Makes new commands wait, gives the others `patience_ms` to end, and lists those that remain. */
void roster_close(struct roster *roster, int patience_ms, struct strings *remaining);
/* Makes each command's alias look gone to it, and waits until all have left. */
void roster_dismiss(struct roster *roster);
void roster_open(struct roster *roster);
