#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/sys/directory.h"
#include "supervisor/state/box_dir.h"

enum {
    ALIAS_MODE = 0500
};

struct mapped_file {
    struct stat status;
    struct slice content;
};

static void mapped_file_done(struct mapped_file *file)
{
    if (file->content.ptr)
        munmap((void *)file->content.ptr, file->content.len);
}

static int map_file(int dir, const char *path, struct mapped_file *file)
{
    AUTO_CLOSE int fd = file_open(dir, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0, 0);
    int r = fd < 0 ? fd : or_errno(fstat(fd, &file->status));
    if (r < 0)
        return r;
    size_t len = (size_t)file->status.st_size;
    const void *bytes = mmap(NULL, len, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (bytes == MAP_FAILED)
        return or_errno(-1);
    file->content = slice_of(bytes, len);
    return 0;
}

/* Makes `name` a copy of `shim`, and tells which inode that is. */
static int install_copy(int bin, const char *name, const char *shim, struct stat *ret)
{
    AUTO(mapped_file_done) struct mapped_file wanted = { 0 }, present = { 0 };
    int r = map_file(AT_FDCWD, shim, &wanted);
    if (r == 0 &&
        (map_file(bin, name, &present) < 0 || (present.status.st_mode & ALLPERMS) != ALIAS_MODE ||
         !slice_equal(wanted.content, present.content)))
        r = file_replace(bin, name, wanted.content, ALIAS_MODE, false);
    return r < 0 ? r : or_errno(fstatat(bin, name, ret, AT_SYMLINK_NOFOLLOW));
}

static int install(int bin, const char *shim, const struct strings *names)
{
    AUTO_STRINGS struct strings present = { 0 };
    struct stat copy, status;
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
