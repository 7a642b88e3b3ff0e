/* PR_SET_DUMPABLE would close a process's memory to the mediator too, so the keeper keeps its
 * meaning instead: no other process reads its variables, and no core dump holds its memory.
 *
 * The mark is the process's coredump_filter, which like the real flag belongs to its memory and
 * passes through fork. The mediator guards /proc by it. */
#include <fcntl.h>

#include "launcher/traced/traced.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

static bool any_was_closed;

static int open_filter(pid_t id, int flags)
{
    AUTO_FREE char *path = string_format("/proc/%d/coredump_filter", id);
    return or_errno(open(path, flags | O_CLOEXEC));
}

static void read_filter(pid_t id, char ret[sizeof(CLOSED_MEMORY_FILTER)])
{
    AUTO_CLOSE int fd = open_filter(id, O_RDONLY);
    ssize_t len = read(fd, ret, strlen(CLOSED_MEMORY_FILTER));
    ret[len < 0 ? 0 : len] = '\0';
}

bool privacy_is_closed(pid_t id)
{
    char filter[sizeof(CLOSED_MEMORY_FILTER)] = "";
    if (any_was_closed)
        read_filter(id, filter);
    return text_equal(filter, CLOSED_MEMORY_FILTER);
}

int privacy_set(pid_t id, bool is_closed)
{
    if (is_closed == privacy_is_closed(id))
        return 0;
    any_was_closed = true;
    char usual[sizeof(CLOSED_MEMORY_FILTER)];
    read_filter(getpid(), usual);
    AUTO_FREE char *filter = string_format("0x%s", is_closed ? CLOSED_MEMORY_FILTER : usual);
    AUTO_CLOSE int fd = open_filter(id, O_WRONLY);
    return fd < 0 ? fd : file_write_all(fd, slice_of_string(filter));
}
