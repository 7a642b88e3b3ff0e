#include "supervisor/files/own_fd.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

#include "lib/base/file.h"

static int directory;

static void open_directory(void)
{
    directory = or_errno(open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC));
}

int own_fd_directory(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_directory);
    return directory;
}

struct fd_path own_fd_name(int fd)
{
    struct fd_path name;
    snprintf(name.text, sizeof(name.text), "%d", fd);
    return name;
}

struct fd_path own_fd_path(int fd)
{
    struct fd_path path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

int own_fd_reopen(int fd, int flags)
{
    return or_errno(openat(own_fd_directory(), own_fd_name(fd).text, flags | O_CLOEXEC | O_NOCTTY));
}

int own_fd_describe(int fd, char text[PATH_MAX])
{
    return link_read(own_fd_directory(), own_fd_name(fd).text, text);
}

int link_read(int dir, const char *name, char text[PATH_MAX])
{
    int len = or_errno(readlinkat(dir, name, text, PATH_MAX));
    if (len < 0)
        return len;
    if (len == PATH_MAX)
        return -ENAMETOOLONG;
    text[len] = '\0';
    return len;
}
