/* Unix sockets in the host's directories, where the box's own lie beside those of the user's other
 * programs. Any thread may call these. */
#pragma once

#include <linux/netlink.h>
#include <sys/un.h>

#include "lib/wire/loopback.h"
#include "supervisor/files/target.h"

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)

/* The address of a socket of any family. */
struct socket_name {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_nl netlink;
        union loopback_address internet;
        struct sockaddr_storage storage;
    };
    socklen_t len;
};

/* Binds `socket` to the target's entry, with this thread's umask. */
int socket_file_make(int socket, const struct target *target) MUST_CHECK;
/* For a back end that binds by itself, and has no right to ask a socket for its file. The names
 * must have been held alone since before the bind. */
void socket_file_note_made(int socket, const struct target *target);
/* Whether either has been told of this file. */
bool socket_file_is_own(const struct target *target);
/* Whether no socket is bound to it any more. A server does not notice the question. */
bool socket_file_is_abandoned(const struct target *target);
/* Leads this process to the open file, whatever becomes of its path. */
struct sockaddr_un socket_file_address(int file);
