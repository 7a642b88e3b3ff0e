#include "cli/log/part_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

static int open_regular(const char *path, off_t *ret_size)
{
    AUTO_CLOSE int fd = file_open(AT_FDCWD, path, O_RDONLY | O_NOCTTY | O_NONBLOCK, 0, 0);
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)))
        return -EINVAL;
    *ret_size = fd < 0 ? 0 : status.st_size;
    return take_fd(&fd);
}

/* Plain comes first, since a part only ever turns from plain to compressed. */
static int open_part(const char *path, uint64_t number, struct part_file *file)
{
    for (int is_compressed = 0; is_compressed <= 1; is_compressed++) {
        AUTO_FREE char *name = record_part_name(path, number, is_compressed);
        off_t size;
        AUTO_CLOSE int fd = open_regular(name, &size);
        if (fd == -ENOENT || fd == -ENAMETOOLONG || (fd >= 0 && size == 0))
            continue;
        if (fd < 0)
            return fd;
        gzFile compressed = is_compressed ? gzdopen(fd, "rb") : NULL;
        if (is_compressed && !compressed)
            return -ENOMEM;
        *file = (struct part_file){ take_ptr(&name), number, false, take_fd(&fd), compressed };
        return 0;
    }
    return -ENOENT;
}

static int list_parts(const char *path, struct record_parts *parts)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = file_open(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0, 0);
    int r = folder < 0 ? folder : record_parts_list(folder, path_last_name(path), parts);
    return r == -ENOENT || r == -EACCES ? 0 : r;
}

int part_file_open(const char *path, uint64_t number, struct part_file *file)
{
    part_file_done(file);
    int r = open_part(path, number, file);
    if (r != -ENOENT)
        return r;
    /* Before the listing: if it is rotated at once, it is among the parts. */
    off_t size;
    AUTO_CLOSE int current = open_regular(path, &size);
    AUTO_RECORD_PARTS struct record_parts parts = { 0 };
    r = current < 0 && current != -ENOENT ? current : list_parts(path, &parts);
    if (r < 0)
        return r;
    for (size_t i = 0; i < parts.count; i++)
        if (parts.items[i].number >= number &&
            (r = open_part(path, parts.items[i].number, file)) != -ENOENT)
            return r;
    *file = (struct part_file){ .path = string_copy(path),
                                .number = record_parts_next(&parts),
                                .is_current = true,
                                .fd = current < 0 ? -1 : take_fd(&current) };
    return 0;
}

void part_file_done(struct part_file *file)
{
    if (file->compressed)
        gzclose(file->compressed);
    else
        fd_close(&file->fd);
    free(file->path);
    *file = PART_FILE_NONE;
}

int part_file_read(struct part_file *file, off_t offset, uint8_t *room, unsigned len)
{
    if (!file->compressed)
        return file->fd < 0 ? 0 : or_errno(pread(file->fd, room, len, offset));
    int r =
        gzseek(file->compressed, offset, SEEK_SET) < 0 ? -1 : gzread(file->compressed, room, len);
    int status;
    gzerror(file->compressed, &status);
    return r <= 0 && status != Z_OK ? -EBADMSG : r < 0 ? -EIO : r;
}
