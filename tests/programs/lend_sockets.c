/* Lets a test act as the workload. Standard input is a Unix socket, on which this sends its
 * environment, and then a new TCP socket of its network namespace for each byte that it reads. */
#include <sys/socket.h>

#include "lib/base/file.h"
#include "lib/wire/message.h"

int main(void)
{
    AUTO_BUFFER struct buffer environment = buffer_with_limit(MIB);
    for (char **entry = environ; *entry; entry++)
        message_put_string(&environment, *entry);
    int r = message_send(STDIN_FILENO, 0, &environment, NULL, 0);
    for (char byte; r == 0 && read(STDIN_FILENO, &byte, 1) == 1;) {
        AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM, 0);
        r = message_send(STDIN_FILENO, 0, NULL, &fd, 1);
    }
    return r < 0;
}
