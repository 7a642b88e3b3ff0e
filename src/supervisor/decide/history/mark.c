#include "supervisor/decide/history/mark.h"

#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "supervisor/decide/history/store.h"

/* The file is never synced, so it may lag, which costs only vigilance. It may also reach the disk
 * before the WAL does: after a restart of the machine, only `synced_ns` is a promise. */
struct content {
    int64_t synced_ns;
    int64_t written_ns;
    char boot_id[40];
};

/* Stays empty if it cannot be read. */
static void read_boot_id(struct content *content)
{
    file_read_head(AT_FDCWD, "/proc/sys/kernel/random/boot_id", content->boot_id,
                   sizeof(content->boot_id));
}

struct mark mark_beside(const char *history_path)
{
    return (struct mark){ string_format("%s.mark", history_path), -1 };
}

void mark_done(struct mark *mark)
{
    fd_close(&mark->fd);
    free(mark->path);
}

static int read_promise(const struct mark *mark, int64_t *ret_time_ns)
{
    struct content stored = { 0 }, now = { 0 };
    AUTO_CLOSE int fd = or_errno(open(mark->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    int r = fd < 0 ? fd : or_errno(pread(fd, &stored, sizeof(stored), 0));
    if (r < 0)
        return r;
    read_boot_id(&now);
    bool is_same_boot =
        now.boot_id[0] && memcmp(stored.boot_id, now.boot_id, sizeof(now.boot_id)) == 0;
    *ret_time_ns = is_same_boot ? stored.written_ns : stored.synced_ns;
    return 0;
}

int mark_check(const struct mark *mark, sqlite3 *db, struct error *err)
{
    int64_t promised_ns = 0, latest_ns;
    int r = read_promise(mark, &promised_ns);
    if (r < 0)
        return r == -ENOENT ? 0 : error_system(err, r, "cannot read %s", mark->path);
    if (!store_query_number(db,
                            "SELECT coalesce((SELECT time_ns FROM events "
                            "ORDER BY timepoint DESC LIMIT 1), 0)",
                            &latest_ns))
        return store_fail(db, err);
    if (latest_ns >= promised_ns)
        return 0;
    return store_refuse_damage(db,
                               "its latest events are missing, as when its -wal file is lost or "
                               "an older copy is put back",
                               err);
}

int mark_remove(struct mark *mark, struct error *err)
{
    fd_close(&mark->fd);
    int r = or_errno(unlink(mark->path));
    if (r == 0) {
        AUTO_FREE char *parent = path_parent(mark->path);
        AUTO_CLOSE int dir = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        r = or_errno(dir < 0 ? dir : fsync(dir));
    }
    return r < 0 && r != -ENOENT ? error_system(err, r, "cannot remove %s", mark->path) : 0;
}

static int put(const struct mark *mark, const struct content *content, size_t from, size_t to)
{
    int len = or_errno(pwrite(mark->fd, (const char *)content + from, to - from, (off_t)from));
    return len < 0 ? len : (size_t)len < to - from ? -ENOSPC : 0;
}

int mark_written(struct mark *mark, int64_t time_ns)
{
    struct content content = { .written_ns = time_ns };
    size_t end = offsetof(struct content, boot_id);
    if (mark->fd < 0) {
        mark->fd = or_errno(open(mark->path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600));
        read_boot_id(&content);
        end = sizeof(content);
    }
    return mark->fd < 0 ? mark->fd : put(mark, &content, offsetof(struct content, written_ns), end);
}

int mark_synced(const struct mark *mark, int64_t time_ns)
{
    return put(mark, &(struct content){ .synced_ns = time_ns }, 0,
               offsetof(struct content, written_ns));
}
