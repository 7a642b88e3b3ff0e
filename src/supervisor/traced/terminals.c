/* /dev/pts is the host's, so a sandbox is shown only the terminals that it has made. Each is kept
 * as a descriptor, which gives EIO once the terminal has gone, whoever has its number by then. */
#include <sys/ioctl.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/proc.h"
#include "supervisor/traced/traced.h"

enum {
    TERMINALS_MAX = 256 /* for each /dev/pts */
};

struct made_terminal {
    pid_t keeper; /* 0 for the sandboxes that share theirs */
    unsigned number;
    int fd; /* O_PATH */
};

static struct made_terminal *terminals;
static size_t terminal_count;

static void forget_those_gone(void)
{
    for (size_t i = terminal_count; i-- > 0;) {
        if (!fd_has_name(terminals[i].fd)) {
            fd_close(&terminals[i].fd);
            terminals[i] = terminals[--terminal_count];
        }
    }
}

static pid_t owner_for(const struct mediator *mediator)
{
    return view_find(mediator->view, "/dev/pts")->source ? 0 : mediator->backend_state->keeper;
}

static int find(pid_t keeper, unsigned number)
{
    AUTO_LOCK(&traced_lock);
    forget_those_gone();
    for (size_t i = 0; i < terminal_count; i++)
        if (terminals[i].number == number && terminals[i].keeper == keeper)
            return or_errno(fcntl(terminals[i].fd, F_DUPFD_CLOEXEC, 0));
    return -ENOENT;
}

int traced_open_terminal(const struct mediator *mediator, const char *name)
{
    int number;
    if (text_equal(name, "ptmx"))
        return or_errno(open("/dev/ptmx", O_PATH | O_CLOEXEC));
    return proc_parse_number(slice_of_string(name), &number)
               ? find(owner_for(mediator), (unsigned)number)
               : -ENOENT;
}

int traced_open_peer(struct caller *caller, int master, int flags)
{
    AUTO_CLOSE int copy = caller_descriptor(caller, master);
    int kept_flags = (flags & (O_ACCMODE | O_NONBLOCK)) | O_NOCTTY | O_CLOEXEC;
    AUTO_CLOSE int peer = copy < 0 ? copy : or_errno(ioctl(copy, TIOCGPTPEER, kept_flags));
    return open_give(caller, peer, flags);
}

int traced_note_opened(const struct mediator *mediator, const struct target *target, int fd)
{
    if (!target_is_in(target, REGION_TERMINALS) ||
        !text_equal(path_last_name(target->path), "ptmx"))
        return 0;
    struct made_terminal made = { .keeper = owner_for(mediator) };
    if (ioctl(fd, TIOCGPTN, &made.number) < 0 ||
        (made.fd = ioctl(fd, TIOCGPTPEER, O_PATH | O_CLOEXEC)) < 0)
        return or_errno(-1);

    size_t own_count = 0;
    AUTO_LOCK(&traced_lock);
    forget_those_gone();
    for (size_t i = 0; i < terminal_count; i++)
        own_count += terminals[i].keeper == made.keeper;
    if (own_count >= TERMINALS_MAX) {
        close(made.fd);
        return -ENOSPC;
    }
    *ARRAY_APPEND(terminals, terminal_count) = made;
    return 0;
}
