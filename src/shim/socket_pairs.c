/* Loaded into every dynamically linked program. A Unix datagram socket can send to any path, so
 * many sandboxes refuse to make one. A pair of sequenced-packet sockets keeps messages apart just
 * as well, and some programs, such as socat, crash without their pair. */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int socketpair(int domain, int type, int protocol, int fds[2])
{
    int flags = type & (SOCK_CLOEXEC | SOCK_NONBLOCK);
    long r = syscall(SYS_socketpair, domain, type, protocol, fds);
    if (r < 0 && domain == AF_UNIX && type == (SOCK_DGRAM | flags))
        r = syscall(SYS_socketpair, domain, SOCK_SEQPACKET | flags, protocol, fds);
    return (int)r;
}
