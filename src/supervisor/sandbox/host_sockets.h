/* The `sockets` lists: Unix sockets of the host that a sandbox may connect to. */
#pragma once

#include "config/process.h"
#include "lib/view/view.h"

/* One entry, as it was found when the run began. */
struct host_socket {
    const struct path_list *list; /* the one that names it */
    char *source;                 /* canonical */
    dev_t device;
    ino_t inode;
    char *path;     /* in the sandbox */
    char *variable; /* that is set to `path` there, or NULL */
};

struct host_sockets {
    struct host_socket *items;
    size_t count;
    struct strings known_hosts; /* canonical; for a sandbox that has the ssh agent */
};

/* Finds and discloses every list's entries. One that is not there is left out with a warning. Call
 * host_sockets_done() on the zeroed `sockets` either way. */
int host_sockets_judge(const struct config *config, const struct processes *processes,
                       struct host_sockets *sockets, struct error *err) MUST_CHECK;
void host_sockets_done(struct host_sockets *sockets);

void view_add_host_sockets(struct view *view, const struct host_sockets *sockets,
                           const struct path_list *list);
void host_sockets_add_variables(const struct host_sockets *sockets, const struct path_list *list,
                                struct strings *variables);
