#include "lib/base/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/random.h"

enum {
    READ_CHUNK = 16384
};

bool fd_is_file(int fd, const struct stat *file)
{
    struct stat status;
    return fstat(fd, &status) == 0 && same_file(&status, file);
}

bool fd_has_name(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink > 0;
}

int file_open(int dir, const char *path, int flags, mode_t mode, uint64_t resolve)
{
    struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC),
                            .mode = mode,
                            .resolve = resolve };
    return or_errno(syscall(SYS_openat2, dir, path, &how, sizeof(how)));
}

int file_reopen_to_read(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return -EINVAL;
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", fd);
    return or_errno(open(link, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
}

bool path_exists_in(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    return lstat(path, &(struct stat){ 0 }) == 0;
}

mode_t file_type(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

uint64_t file_size(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

void file_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

int file_reserve(void)
{
    return eventfd(0, EFD_CLOEXEC);
}

int file_accept(int listener, int flags, int *reserve)
{
    if (*reserve < 0)
        *reserve = file_reserve();
    int fd = or_errno(accept4(listener, NULL, NULL, flags | SOCK_CLOEXEC));
    if (fd != -EMFILE && fd != -ENFILE)
        return fd;
    fd_close(reserve);
    return or_errno(accept4(listener, NULL, NULL, flags | SOCK_CLOEXEC));
}

int file_read_all(int fd, struct buffer *content)
{
    for (;;) {
        uint8_t chunk[READ_CHUNK];
        int len = or_errno(TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk))));
        if (len <= 0)
            return len;
        if (!buffer_append(content, chunk, (size_t)len))
            return -EFBIG;
    }
}

int file_read(int dir, const char *path, struct buffer *content)
{
    AUTO_CLOSE int fd = or_errno(openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
    return fd < 0 ? fd : file_read_all(fd, content);
}

int file_read_head(int dir, const char *path, char *text, size_t size)
{
    AUTO_CLOSE int fd = or_errno(openat(dir, path, O_RDONLY | O_CLOEXEC));
    int len = fd < 0 ? fd : or_errno(read(fd, text, size - 1));
    text[len < 0 ? 0 : len] = '\0';
    return len;
}

struct slice file_map(int fd)
{
    size_t len = file_size(fd);
    const void *bytes = mmap(NULL, len, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    return bytes == MAP_FAILED ? slice_of(NULL, 0) : slice_of(bytes, len);
}

void file_unmap(struct slice *content)
{
    if (content->ptr)
        munmap((void *)content->ptr, content->len);
}

int file_write_all(int fd, struct slice content)
{
    while (content.len > 0) {
        ssize_t len = TEMP_FAILURE_RETRY(write(fd, content.ptr, content.len));
        struct slice written;
        if (len < 0 || !slice_take(&content, (size_t)len, &written))
            return or_errno(-1);
    }
    return 0;
}

int file_replace(int dir, const char *name, struct slice content, mode_t mode, bool durable)
{
    char unique[13];
    random_hex(unique, sizeof(unique));
    AUTO_FREE char *draft = string_format("%s.%s.new", name, unique);
    AUTO_CLOSE int fd = file_open(dir, draft, O_WRONLY | O_CREAT | O_EXCL, mode, 0);
    if (fd < 0)
        return fd;

    int r = file_write_all(fd, content) ?: or_errno(fchmod(fd, mode));
    if (r == 0 && durable)
        r = or_errno(fsync(fd));
    if (r == 0)
        r = or_errno(renameat(dir, draft, dir, name));
    if (r < 0) {
        unlinkat(dir, draft, 0);
        return r;
    }
    if (!durable)
        return 0;
    AUTO_CLOSE int parent = file_open(dir, ".", O_RDONLY | O_DIRECTORY, 0, 0);
    return parent < 0 ? parent : or_errno(fsync(parent));
}

int file_make_directories(const char *path, mode_t mode, struct error *err)
{
    AUTO_FREE char *parents = string_format("%s/", path);
    for (char *slash = parents; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(parents, mode) < 0 && errno != EEXIST)
            return error_system(err, -errno, "cannot create %s", parents);
        *slash = '/';
    }
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void file_remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
