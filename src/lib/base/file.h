/* Descriptors and whole files. Functions return a negative errno on failure. */
#pragma once

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* Closes the descriptor, if any, and leaves -1 and the old errno behind. */
static inline void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
#define AUTO_CLOSE AUTO(fd_close)

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Turns a libc result into this project's convention. */
static inline int or_errno(long result)
{
    if (result >= 0)
        return (int)result;
    return errno > 0 ? -errno : -EIO;
}

struct file_identity {
    dev_t device;
    ino_t inode;
};

static inline struct file_identity identity_of(const struct stat *status)
{
    return (struct file_identity){ status->st_dev, status->st_ino };
}

static inline bool identity_is(struct file_identity identity, const struct stat *status)
{
    return identity.device == status->st_dev && identity.inode == status->st_ino;
}

static inline bool same_file(const struct stat *a, const struct stat *b)
{
    return identity_is(identity_of(a), b);
}

/* Both are false if `fd` cannot be examined, as when it is negative. */
bool fd_is_file(int fd, const struct stat *file);
bool fd_has_name(int fd);

/* openat2(2) with O_CLOEXEC added. `resolve` holds RESOLVE_* flags. */
int file_open(int dir, const char *path, int flags, mode_t mode, uint64_t resolve) MUST_CHECK;

/* Opens the file behind `fd`, which may be an O_PATH descriptor, without ever waiting. Gives
 * -EINVAL unless it is a regular one. */
int file_reopen_to_read(int fd) MUST_CHECK;

/* Whether `directory` has an entry of that name, be it a link that leads nowhere. */
bool path_exists_in(const char *directory, const char *name);

/* The S_IFMT bits of what `path` leads to, or 0 with errno set. */
mode_t file_type(const char *path);
/* 0 if it cannot be told. */
uint64_t file_size(int fd);

/* Lets this process open as many descriptors as its hard limit allows. */
void file_raise_limit(void);
/* A descriptor whose only use is to be given up later, or -1. */
int file_reserve(void) MUST_CHECK;
/* accept4(2) with SOCK_CLOEXEC added. Out of descriptors, it spends the one that it keeps in
 * *reserve, and leaves -1 there: a client that is accepted can be refused, and need not wait. */
int file_accept(int listener, int flags, int *reserve) MUST_CHECK;

/* Appends what is left of `fd`; -EFBIG past the buffer's maximum. */
int file_read_all(int fd, struct buffer *content) MUST_CHECK;
int file_read(int dir, const char *path, struct buffer *content) MUST_CHECK;
/* Reads the start of a file with one call, and ends `text` with a NUL. Returns the length. */
int file_read_head(int dir, const char *path, char *text, size_t size);
/* All of `fd`, mapped for reading; or an empty slice, with errno set. */
struct slice file_map(int fd) MUST_CHECK;
void file_unmap(struct slice *content);
int file_write_all(int fd, struct slice content) MUST_CHECK;

/* Replaces `name` in `dir` in one step. A durable replacement also survives a power cut. */
int file_replace(int dir, const char *name, struct slice content, mode_t mode, bool durable)
    MUST_CHECK;

/* Makes `path` and whatever is missing above it. */
int file_make_directories(const char *path, mode_t mode, struct error *err) MUST_CHECK;
/* Removes a temporary directory, up to the first entry that will not go. Follows no link. */
void file_remove_tree(const char *path);
