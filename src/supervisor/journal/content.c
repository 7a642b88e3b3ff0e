#include "supervisor/journal/content.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

#include "lib/base/file.h"
#include "supervisor/files/own_fd.h"

#define LARGE_BYTES MIB
#define FREE_BYTES_MIN (64 * MIB) /* that a large copy leaves on the disk */

int content_open(int fd, int flags)
{
    int opened = own_fd_reopen(fd, flags | O_NONBLOCK);
    struct stat status;
    struct fd_path path = own_fd_path(fd);
    if (opened != -EACCES || fstat(fd, &status) < 0 ||
        chmod(path.text, status.st_mode | S_IRUSR | S_IWUSR) < 0)
        return opened;
    opened = own_fd_reopen(fd, flags | O_NONBLOCK);
    chmod(path.text, status.st_mode);
    return opened;
}

static int copy_range(int from, int to, off_t offset, off_t end)
{
    if (offset > 0 && lseek(to, offset, SEEK_SET) < 0)
        return or_errno(-1);
    while (offset < end) {
        ssize_t len = TEMP_FAILURE_RETRY(sendfile(to, from, &offset, (size_t)(end - offset)));
        if (len <= 0)
            return or_errno(len);
    }
    return 0;
}

/* A disk image may be mostly holes, which take neither time nor room. */
static int copy_large(int from, int to, off_t size)
{
    struct stat status;
    struct statvfs disk;
    if (fstat(from, &status) == 0 && fstatvfs(to, &disk) == 0 &&
        disk.f_bavail * disk.f_frsize < (uint64_t)status.st_blocks * S_BLKSIZE + FREE_BYTES_MIN)
        return -ENOSPC;
    for (off_t end = 0; end < size;) {
        off_t start = lseek(from, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            break;
        end = start < 0 ? start : lseek(from, start, SEEK_HOLE);
        int r = end < 0 ? or_errno(-1) : copy_range(from, to, start, end < size ? end : size);
        if (r < 0)
            return r;
    }
    return or_errno(ftruncate(to, size));
}

int content_copy(int from, int to, uint64_t size)
{
    if (size == 0 || ioctl(to, FICLONE, from) == 0)
        return 0;
    return size > LARGE_BYTES ? copy_large(from, to, (off_t)size)
                              : copy_range(from, to, 0, (off_t)size);
}

int content_store(int folder, int fd, const struct file_state *file, uint64_t size)
{
    AUTO_CLOSE int from = content_open(fd, O_RDONLY);
    struct content_name part = content_name(file, "part");
    AUTO_CLOSE int to =
        from < 0 ? from : file_open(folder, part.text, O_WRONLY | O_CREAT | O_TRUNC, 0600, 0);
    if (to < 0)
        return to;
    int r = content_copy(from, to, size);
    if (r == 0)
        r = or_errno(renameat(folder, part.text, folder, content_name(file, "copy").text));
    if (r < 0)
        unlinkat(folder, part.text, 0);
    return r;
}
