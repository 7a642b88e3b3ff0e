/* Lets a test act as the workload. Standard input is a Unix socket, on which this sends its
 * environment, and then a new TCP socket of its network for each port that it reads. The socket is
 * connected to that port on loopback, unless it is 0. */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "lib/base/file.h"
#include "lib/wire/message.h"

int main(void)
{
    AUTO_BUFFER struct buffer environment = buffer_with_limit(MIB);
    for (char **entry = environ; *entry; entry++)
        message_put_string(&environment, *entry);
    int r = message_send(STDIN_FILENO, 0, &environment, NULL, 0);
    struct sockaddr_in to = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    while (r == 0 && read(STDIN_FILENO, &to.sin_port, sizeof(to.sin_port)) > 0) {
        AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM, 0);
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        if (to.sin_port && connect(fd, (struct sockaddr *)&to, sizeof(to)) < 0)
            return 1;
        r = message_send(STDIN_FILENO, 0, NULL, &fd, 1);
    }
    return r < 0;
}
