#include "supervisor/peers/mcp/server_log.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"

#define FOLDER "mcp"

int server_log_open(struct server_log *log, const struct box_dir *box_dir, const char *server,
                    struct error *err)
{
    AUTO_FREE char *name = string_format(FOLDER "/%s.log", server);
    log->path = path_join(box_dir->private.path, name);
    mkdirat(box_dir->private.fd, FOLDER, 0700);
    log->fd = file_open(box_dir->private.fd, name, O_RDWR | O_CREAT | O_APPEND, 0600,
                        RESOLVE_NO_SYMLINKS);
    return log->fd < 0 ? error_system(err, log->fd, "cannot open %s", log->path) : 0;
}

void server_log_done(struct server_log *log)
{
    free(take_ptr(&log->path));
    fd_close(&log->fd);
}

void server_log_append_tail(const struct server_log *log, size_t len, struct buffer *out)
{
    size_t size = file_size(log->fd);
    uint8_t *room = buffer_reserve(out, len);
    ssize_t got = room ? pread(log->fd, room, len, (off_t)(size > len ? size - len : 0)) : 0;
    if (got > 0)
        buffer_commit(out, (size_t)got);
}

/* A full disk costs the log, and not the server. */
static void store(struct server_log *log, struct slice text)
{
    /* Several processes of one server share the file. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    AUTO_BUFFER struct buffer kept = buffer_with_limit(SERVER_LOG_MAX);
    AUTO_LOCK(&lock);
    int r = 0;
    if (file_size(log->fd) + text.len > SERVER_LOG_MAX) {
        server_log_append_tail(log, SERVER_LOG_MAX / 2, &kept);
        r = or_errno(ftruncate(log->fd, 0));
    }
    buffer_append(&kept, text.ptr, text.len);
    if (r == 0)
        r = file_write_all(log->fd, buffer_slice(&kept));
}

void server_log_add(struct server_log *log, struct slice text)
{
    AUTO_BUFFER struct buffer safe = buffer_with_limit(SERVER_LOG_MAX / 2);
    for (struct slice line; slice_take_until(&text, '\n', &line);) {
        text_append_escaped(&safe, line);
        buffer_append_byte(&safe, '\n');
    }
    text_append_escaped(&safe, text);
    store(log, buffer_slice(&safe));
}
