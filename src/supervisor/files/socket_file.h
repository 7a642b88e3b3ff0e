/* Unix sockets in the host's directories, where the box's own lie beside those of the user's other
 * programs. Any thread may call these. */
#pragma once

#include <sys/un.h>

#include "supervisor/files/target.h"

/* Binds `socket` to the target's entry, with this thread's umask. */
int socket_file_make(int socket, const struct target *target) MUST_CHECK;
/* For a back end that binds by itself, and has no right to ask a socket for its file. The names
 * must have been held alone since before the bind. */
void socket_file_note_made(int socket, const struct target *target);
/* Whether either has been told of this file. */
bool socket_file_is_own(const struct target *target);
/* Whether no socket is bound to it any more. A server does not notice the question. */
bool socket_file_is_abandoned(const struct target *target);
/* Leads this process to the target, whatever becomes of its path. */
struct sockaddr_un socket_file_address(const struct target *target);
