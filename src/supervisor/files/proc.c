#include "supervisor/files/proc.h"

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/own_fd.h"

enum {
    NUMBER_DIGITS_MAX = 9
};

bool proc_parse_number(struct slice name, int *ret)
{
    if (name.len == 0 || name.len > NUMBER_DIGITS_MAX || (name.ptr[0] == '0' && name.len > 1))
        return false;
    int number = 0;
    for (size_t i = 0; i < name.len; i++) {
        if (name.ptr[i] < '0' || name.ptr[i] > '9')
            return false;
        number = number * 10 + (name.ptr[i] - '0');
    }
    *ret = number;
    return true;
}

enum proc_entry proc_classify(const struct region *region, const char *path)
{
    if (!region || region->kind != REGION_PROC)
        return PROC_OTHER;
    struct slice rest = slice_of_string(path), first;
    if (!slice_skip_prefix(&rest, region->path) || !slice_skip_prefix(&rest, "/"))
        return PROC_OTHER;
    if (slice_is(rest, "self"))
        return PROC_SELF;
    if (slice_is(rest, "thread-self"))
        return PROC_THREAD_SELF;
    int process;
    if (!slice_take_until(&rest, '/', &first) || !proc_parse_number(first, &process))
        return PROC_OTHER;
    if (process != 1)
        return PROC_OF_PROCESS;
    /* What `ps` reads of every process. */
    return slice_is_one_of(rest, "stat statm status comm") ? PROC_OTHER : PROC_OF_INIT;
}

int proc_follow_link(const struct mediator *mediator, const struct target *link, unsigned *ret_held)
{
    /* No process of a sandbox can change its root. */
    if (text_equal(path_last_name(link->path), "root"))
        return mounts_open_in_view(mediator, "/");
    AUTO_FREE char *parent_path = path_parent(link->path);
    AUTO_CLOSE int parent = mounts_open_in_view(mediator, parent_path);
    if (parent < 0)
        return parent;
    int fd = or_errno(openat(parent, path_last_name(link->path), O_PATH | O_CLOEXEC));

    /* The link's mode shows how the file is open. The process can swap the descriptor meanwhile, so
     * that is trusted only for pipes, which the kernel would let the caller reopen anyway. */
    char text[PATH_MAX];
    if (fd >= 0 && own_fd_describe(fd, text) > 0 && text_starts_with(text, "pipe:"))
        *ret_held = (link->status.st_mode & S_IRUSR ? ACCESS_READ : 0) |
                    (link->status.st_mode & S_IWUSR ? ACCESS_WRITE : 0);
    return fd;
}
