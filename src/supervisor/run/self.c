#include "supervisor/run/self.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/sys/confine.h"

/* A socket stays in the host's network. Only a connected Unix stream is bound to its peer: a TCP
 * socket can be disconnected, and connected anew (connect(2), AF_UNSPEC). */
static bool can_choose_its_peer(int fd)
{
    struct sockaddr_storage peer = { 0 };
    int type;
    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) < 0)
        return false;
    return type == SOCK_DGRAM ||
           getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) }) < 0 ||
           peer.ss_family != AF_UNIX;
}

/* A closed standard stream would be the next descriptor that Box opens, and reach the agent. */
int self_take_standard_streams(struct inheritance *inheritance, struct error *err)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        struct stat status;
        if (fstat(fd, &status) < 0 && open("/dev/null", O_RDWR) != fd)
            return error_system(err, -errno, "cannot open /dev/null");
        if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode))
            return error_set(err, -EISDIR, "a standard stream is a directory");
        if (can_choose_its_peer(fd))
            return error_set(err, -EPERM,
                             "a standard stream is a socket that could reach past the gateway; "
                             "put a pipe in between");
        inheritance_add_fd(inheritance, fd, fd);
    }
    return 0;
}

/* The mediator acts on the workload's behalf, so root's power over files must not be there to lend.
 * No thread has started yet, and each will inherit this. */
int self_drop_capabilities(struct error *err)
{
    int r = confine_capabilities(0);
    return r < 0 ? error_system(err, r, "cannot drop capabilities") : 0;
}

int self_prepare(struct inheritance *inheritance, struct launcher **ret_launcher, struct error *err)
{
    if (sandbox_memory_is_closed())
        return error_of_machine(
            err,
            error_set(err, -EPERM,
                      "Box cannot read its sandboxes' calls while kernel.yama.ptrace_scope is 3"));
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_system(err, -errno, "cannot close Box's memory to other processes");
    *inheritance = inheritance_of_self();
    umask(077);
    int r = self_take_standard_streams(inheritance, err);
    if (r == 0)
        r = launcher_start(ret_launcher, err);
    if (r == 0)
        r = self_drop_capabilities(err);
    /* The launcher has started by now, so the workload keeps the operator's own limit. */
    file_raise_limit();
    return r;
}
