/* A listening socket in the box's directory. */
#pragma once

#include "lib/sys/connections.h"
#include "supervisor/state/box_dir.h"

struct box_socket {
    struct connections connections;
    char *path; /* NULL unless it listens */
    int listener, reserve;
};

/* `name` is relative to the directory. Set `connections` before the first accept. */
int box_socket_open(struct box_socket *server, const struct box_dir *box, const char *name,
                    struct error *err) MUST_CHECK;
/* Call it when `listener` is readable. */
int box_socket_accept(struct box_socket *server, struct error *err) MUST_CHECK;
/* Removes it, and stops its connections with `how`. Accepts a zeroed one. */
void box_socket_close(struct box_socket *server, int how);
