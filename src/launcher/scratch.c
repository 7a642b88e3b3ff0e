/* Each sandbox's private trees are directories of one tmpfs, so that one size limits them all.
 * They are STAGE_SCRATCH/<sandbox>/0, /1 and so on, and go when the sandbox's PID 1 has ended. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>

#include "launcher/launcher.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/directory.h"

struct owner {
    pid_t pid1;
    uint64_t serial;
};

static const char *root = STAGE_SCRATCH;
static struct owner *owners;
static size_t owner_count;
static uint64_t next_serial; /* a PID 1 inherits its own */

static char *directory_of(uint64_t serial)
{
    return string_format("%s/%llu", root, (unsigned long long)serial);
}

char *scratch_make_tree(void)
{
    static unsigned tree_count;
    AUTO_FREE char *directory = directory_of(next_serial);
    AUTO_FREE char *path = string_format("%s/%u", directory, tree_count);
    if ((tree_count == 0 && mkdir(directory, 0700) < 0) || mkdir(path, MODE_PRIVATE_TREE) < 0)
        return NULL;
    tree_count++;
    return take_ptr(&path);
}

void scratch_assign(pid_t pid1)
{
    *ARRAY_APPEND(owners, owner_count) = (struct owner){ pid1, next_serial++ };
}

/* The launcher may have no capability, and a directory any mode. A failure shows in what follows.
 * A rename that the mediator is still finishing may have put a link in the directory's place. */
static void open_up(int parent, const char *name)
{
    int ignored = fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    (void)ignored;
}

/* Gives a directory the first number in `queue` that is free after *last. */
static void enqueue(int parent, const char *name, int queue, size_t *last)
{
    char number[24];
    open_up(parent, name);
    do
        snprintf(number, sizeof(number), "%zu", ++*last);
    while (renameat2(parent, name, queue, number, RENAME_NOREPLACE) < 0 && errno == EEXIST);
}

/* Removes the directory `index`, after moving those in it to the end of the queue. With no descent,
 * a tree of any depth takes two descriptors, and no link is ever followed. */
static bool remove_level(int queue, size_t index, size_t *last)
{
    AUTO_FREE char *name = string_format("%zu", index);
    open_up(queue, name);
    AUTO_DIRECTORY DIR *level = directory_of_fd(
        file_open(queue, name, O_RDONLY | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV));
    if (!level)
        return false;
    *last = *last > index ? *last : index;
    for (const struct dirent *entry; (entry = directory_next(level));)
        if (or_errno(unlinkat(dirfd(level), entry->d_name, 0)) == -EISDIR)
            enqueue(dirfd(level), entry->d_name, queue, last);
    unlinkat(queue, name, AT_REMOVEDIR);
    return true;
}

static void remove_trees(const char *directory)
{
    AUTO_CLOSE int queue = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t index = 0, last = 0; remove_level(queue, index, &last);)
        index++;
    rmdir(directory);
}

void scratch_release(pid_t pid1)
{
    for (size_t i = 0; i < owner_count; i++) {
        if (owners[i].pid1 == pid1) {
            AUTO_FREE char *directory = directory_of(owners[i].serial);
            remove_trees(directory);
            owners[i] = owners[--owner_count];
            return;
        }
    }
}

/* The queue gets a new name, since a killed launcher may have left one with gaps in it. */
void scratch_clear(void)
{
    AUTO_FREE char *directory = string_format("%s/old-XXXXXX", root);
    AUTO_DIRECTORY DIR *top = mkdtemp(directory) ? opendir(root) : NULL;
    if (!top)
        return;
    AUTO_CLOSE int queue = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    size_t last = SIZE_MAX;
    for (const struct dirent *entry; (entry = directory_next(top));)
        if (!text_equal(entry->d_name, path_last_name(directory)))
            enqueue(dirfd(top), entry->d_name, queue, &last);
    remove_trees(directory);
    rmdir(root);
}

void scratch_move(const char *path)
{
    root = path;
    scratch_clear();
    must(mkdir(root, S_IRWXU), "cannot make %s afresh", root);
}
