#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/sys/directory.h"
#include "supervisor/state/box_dir.h"

enum {
    ALIAS_MODE = 0500
};

/* Makes `name` a copy of `shim`, and tells which inode that is. */
static int install_copy(int bin, const char *name, const char *shim, struct stat *ret)
{
    AUTO_CLOSE int source = or_errno(open(shim, O_RDONLY | O_CLOEXEC));
    AUTO(file_unmap) struct slice wanted = file_map(source);
    if (!wanted.ptr)
        return source < 0 ? source : or_errno(-1);

    AUTO_CLOSE int copy = file_open(bin, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0, 0);
    AUTO(file_unmap) struct slice present = file_map(copy);
    if (slice_equal(wanted, present) && fstat(copy, ret) == 0 &&
        (ret->st_mode & ALLPERMS) == ALIAS_MODE)
        return 0;
    int r = file_replace(bin, name, wanted, ALIAS_MODE, false);
    return r < 0 ? r : or_errno(fstatat(bin, name, ret, AT_SYMLINK_NOFOLLOW));
}

static int install(int bin, const char *shim, const struct strings *names)
{
    AUTO_STRINGS struct strings present = { 0 };
    struct stat copy = { 0 }, status;
    int r = install_copy(bin, names->items[0], shim, &copy);
    if (r == 0)
        r = directory_list(bin, &present);
    for (size_t i = 0; r == 0 && i < present.count; i++) {
        const char *name = present.items[i];
        r = or_errno(fstatat(bin, name, &status, AT_SYMLINK_NOFOLLOW));
        if (r == 0 && (status.st_ino != copy.st_ino || !strings_contain(names, name)))
            r = or_errno(unlinkat(bin, name, 0));
    }
    for (size_t i = 1; r == 0 && i < names->count; i++)
        if (linkat(bin, names->items[0], bin, names->items[i], 0) < 0 && errno != EEXIST)
            r = -errno;
    return r;
}

int box_dir_install_aliases(const struct box_dir *box, const char *shim,
                            const struct strings *names, struct error *err)
{
    int r = install(box->bin.fd, shim, names);
    return r < 0 ? error_system(err, r, "cannot install the aliases in %s", box->bin.path) : 0;
}
