#include "gateway/proxy/spool.h"

#include <pthread.h>
#include <stdatomic.h>

#include "gateway/proxy/ask.h"
#include "lib/base/file.h"
#include "lib/sys/thread.h"

static _Atomic uint64_t total_len;

struct spool spool_empty(void)
{
    return (struct spool){ .tail = buffer_with_limit(SPOOL_MEMORY_MAX), .fd = -1 };
}

void spool_done(struct spool *spool)
{
    total_len -= spool->len;
    buffer_done(&spool->tail);
    fd_close(&spool->fd);
    *spool = spool_empty();
}

int spool_append(struct spool *spool, struct slice bytes)
{
    spool->len += bytes.len;
    if (atomic_fetch_add(&total_len, bytes.len) + bytes.len > SPOOLS_TOTAL_MAX)
        return -EFBIG;
    if (bytes.len <= SPOOL_MEMORY_MAX - spool->tail.len) {
        buffer_append(&spool->tail, bytes.ptr, bytes.len);
        return 0;
    }
    if (spool->fd < 0)
        spool->fd = ask_file(ASK_SPOOL_FILE, NULL);
    int r = spool->fd < 0 ? spool->fd : file_write_all(spool->fd, buffer_slice(&spool->tail));
    buffer_truncate(&spool->tail, 0);
    return r < 0 ? r : file_write_all(spool->fd, bytes);
}

int spool_read(const struct spool *spool, uint64_t offset, size_t max_len, struct buffer *out)
{
    uint64_t file_len = spool->len - spool->tail.len;
    uint64_t left = (offset < file_len ? file_len : spool->len) - offset;
    size_t len = left < max_len ? left : max_len;
    if (len == 0)
        return 0;
    uint8_t *room = buffer_reserve(out, len);
    if (!room)
        return -E2BIG;
    if (offset >= file_len)
        memcpy(room, spool->tail.data + (offset - file_len), len);
    else if (pread(spool->fd, room, len, (off_t)offset) != (ssize_t)len)
        return -EIO;
    buffer_commit(out, len);
    return (int)len;
}

static pthread_mutex_t loading_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unloaded = PTHREAD_COND_INITIALIZER;
static uint64_t loaded_len;

void spool_begin_loading(const struct spool *spool)
{
    AUTO_LOCK(&loading_lock);
    while (spool->fd >= 0 && loaded_len + spool->len > 2 * MCP_MESSAGE_MAX)
        pthread_cond_wait(&unloaded, &loading_lock);
    loaded_len += spool->len;
}

void spool_end_loading(const struct spool *spool)
{
    AUTO_LOCK(&loading_lock);
    loaded_len -= spool->len;
    pthread_cond_broadcast(&unloaded);
}
