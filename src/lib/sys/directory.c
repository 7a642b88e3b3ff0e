#include "lib/sys/directory.h"

#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

DIR *directory_of_fd(int fd)
{
    errno = -fd;
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        fd_close(&fd);
    return directory;
}

const struct dirent *directory_next(DIR *directory)
{
    errno = 0;
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            return entry;
    return NULL;
}

int directory_list(int dir, struct strings *names)
{
    AUTO_DIRECTORY DIR *directory =
        directory_of_fd(or_errno(openat(dir, ".", O_DIRECTORY | O_CLOEXEC)));
    for (const struct dirent *entry; directory && (entry = directory_next(directory));)
        strings_add(names, entry->d_name);
    return -errno;
}
