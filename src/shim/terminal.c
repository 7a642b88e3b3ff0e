#include "shim/terminal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "lib/base/file.h"

enum {
    COPY_CHUNK = 4096
};

int terminal_open(struct terminal *terminal)
{
    AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (master < 0 || unlockpt(master) < 0 || tcgetattr(STDIN_FILENO, &terminal->saved) < 0)
        return -1;
    int slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (slave < 0)
        return -1;
    tcsetattr(slave, TCSANOW, &terminal->saved);
    terminal->outer = STDIN_FILENO;
    terminal->master = take_fd(&master);
    terminal_copy_size(terminal);

    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    tcsetattr(terminal->outer, TCSADRAIN, &raw);
    return slave;
}

void terminal_copy_size(const struct terminal *terminal)
{
    struct winsize size;
    if (ioctl(terminal->outer, TIOCGWINSZ, &size) == 0)
        ioctl(terminal->master, TIOCSWINSZ, &size);
}

void terminal_copy_input(struct terminal *terminal)
{
    uint8_t bytes[COPY_CHUNK];
    ssize_t len = read(terminal->outer, bytes, sizeof(bytes));
    if (len < 0 && errno == EAGAIN)
        return;
    /* A long paste waits for the command to read it, while the command's output keeps flowing. */
    struct slice rest = slice_of(bytes, len > 0 ? (size_t)len : 0), written;
    while (rest.len > 0 && terminal->master >= 0) {
        ssize_t taken = write(terminal->master, rest.ptr, rest.len);
        if (taken >= 0)
            slice_take(&rest, (size_t)taken, &written);
        else if (errno != EAGAIN)
            break;
        else if (!terminal_copy_output(terminal))
            usleep(1000);
    }
    if (len <= 0)
        fd_close(&terminal->master);
}

bool terminal_copy_output(struct terminal *terminal)
{
    uint8_t bytes[COPY_CHUNK];
    ssize_t len = read(terminal->master, bytes, sizeof(bytes));
    if (len > 0 && file_write_all(STDOUT_FILENO, slice_of(bytes, (size_t)len)) == 0)
        return true;
    if (len >= 0 || errno != EAGAIN)
        fd_close(&terminal->master);
    return false;
}

void terminal_close(struct terminal *terminal)
{
    if (terminal->outer < 0)
        return;
    while (terminal_copy_output(terminal))
        continue;
    tcsetattr(terminal->outer, TCSADRAIN, &terminal->saved);
}
