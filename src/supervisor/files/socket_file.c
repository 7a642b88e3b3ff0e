#include "supervisor/files/socket_file.h"

#include <linux/landlock.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"
#include "supervisor/files/own_fd.h"

#define OPEN_BOUND_FILE SIOCPROTOPRIVATE /* SIOCUNIXFILE, whose header clashes with <sys/un.h> */

enum {
    OWN_FILES_MAX = 1024 /* that still have a name. A further one is made, but not remembered */
};

/* The descriptor keeps the inode's number from going to another file. */
static struct own_socket_file {
    int fd;
    struct stat status;
} own_files[OWN_FILES_MAX];
static size_t own_file_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Takes ownership of `file`. */
static void remember(int file)
{
    struct own_socket_file made = { .fd = file };
    AUTO_LOCK(&lock);
    for (size_t i = own_file_count; i-- > 0;) {
        if (!fd_has_name(own_files[i].fd)) {
            fd_close(&own_files[i].fd);
            own_files[i] = own_files[--own_file_count];
        }
    }
    if (own_file_count < OWN_FILES_MAX && made.fd >= 0 && fstat(made.fd, &made.status) == 0)
        own_files[own_file_count++] = made;
    else
        fd_close(&made.fd);
}

bool socket_file_is_own(const struct target *target)
{
    bool is_own = false;
    AUTO_LOCK(&lock);
    for (size_t i = 0; i < own_file_count; i++)
        is_own |= same_file(&own_files[i].status, &target->status);
    return is_own;
}

struct binding_job {
    int socket;
    const struct target *target;
    int result;
};

/* The directory from which the typed name leads straight down to the target, or NULL. */
static char *start_of_typed(const struct target *target)
{
    const char *steps = target->typed;
    while (text_starts_with(steps, "./"))
        steps += strlen("./");
    size_t len = strlen(target->path) - MIN(strlen(steps), strlen(target->path));
    if (!text_equal(&target->path[len], steps) || (len > 0 && target->path[len - 1] != '/'))
        return NULL;
    return string_copy_n(target->path, MAX(len, 1));
}

/* The kernel shows a socket under the name that bound it, and servers hand that on to their
 * clients. It takes a second lookup, which Landlock keeps beneath the directory that was judged. */
static int bind_as_typed(int socket, const struct target *target)
{
    struct landlock_ruleset_attr handled = { .handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_SOCK };
    struct landlock_path_beneath_attr rule = { LANDLOCK_ACCESS_FS_MAKE_SOCK, target->parent };
    AUTO_CLOSE int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    if (ruleset < 0 ||
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0 ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 || fchdir(target->parent) < 0)
        return or_errno(-1);

    AUTO_FREE char *start = start_of_typed(target);
    const char *text = start && chdir(start) == 0 ? target->typed : target->entry_name;
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    /* Either text came out of such an address. */
    memcpy(name.sun_path, text, strnlen(text, sizeof(name.sun_path)));
    return or_errno(bind(socket, (struct sockaddr *)&name, sizeof(name)));
}

static void *bind_on_own_thread(void *argument)
{
    struct binding_job *job = argument;
    job->result = bind_as_typed(job->socket, job->target);
    return NULL;
}

/* The thread takes its Landlock rule away with it. */
int socket_file_make(int socket, const struct target *target)
{
    struct binding_job job = { .socket = socket, .target = target };
    pthread_t thread;
    int r = thread_start(&thread, bind_on_own_thread, &job);
    if (r < 0)
        return r;
    pthread_join(thread, NULL);
    /* The socket itself tells its file, since the path could lead to one of the host's by now. */
    if (job.result == 0)
        remember(ioctl(socket, OPEN_BOUND_FILE));
    return job.result;
}

struct sockaddr_un socket_file_address(int file)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", own_fd_path(file).text);
    return address;
}

static bool refuses(int file, int type)
{
    AUTO_CLOSE int probe = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = socket_file_address(file);
    return probe >= 0 && connect(probe, (struct sockaddr *)&address, sizeof(address)) < 0 &&
           errno == ECONNREFUSED;
}

/* A datagram socket sends nothing when it connects, and a server of another type gives EPROTOTYPE.
 */
bool socket_file_is_abandoned(const struct target *target)
{
    return refuses(target->fd, SOCK_DGRAM);
}

/* Another box could still have put a server of the host's there. The new socket has yet to listen.
 */
void socket_file_note_made(int socket, const struct target *target)
{
    int type = 0;
    getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
    AUTO_CLOSE int file =
        openat(target->parent, target->entry_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file >= 0 && refuses(file, type))
        remember(take_fd(&file));
}
