#include "supervisor/decide/history/history.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "lib/base/file.h"
#include "lib/sys/thread.h"
#include "policy/temporal/table.h"
#include "supervisor/decide/history/mark.h"
#include "supervisor/decide/history/pages.h"
#include "supervisor/decide/history/store.h"

enum {
    SYNC_DELAY_MS = 1000,
};

struct history {
    sqlite3 *db;
    char *log_path;
    sqlite3_stmt *insert;
    struct pages pages;
    struct monitor *monitor; /* NULL until one has been served */
    size_t unfolded_count, fold_interval;
    struct mark mark;
    _Atomic int64_t latest_ns;
    _Atomic(char *) failure;
    atomic_uint_fast64_t appended, synced;

    pthread_mutex_t sync_lock;
    int log; /* our own descriptor for SQLite's WAL, to sync it while events are appended */

    struct ticker syncer;
};

const char *history_failure(const struct history *history)
{
    return history->failure;
}

static const char *fail(struct history *history, const char *verb, const char *why)
{
    char *none = NULL, *text = string_format("cannot %s the history: %s", verb, why);
    if (!atomic_compare_exchange_strong(&history->failure, &none, text))
        free(text);
    return history->failure;
}

static bool check_mark(struct history *history, int r)
{
    if (r < 0)
        fail(history, "write", strerrordesc_np(-r));
    return r >= 0;
}

/* SQLite syncs the WAL's name when it starts one, and the database before it reuses the WAL. */
const char *history_sync(struct history *history)
{
    uint_fast64_t needed = history->appended;
    if (history->synced >= needed)
        return history->failure;
    AUTO_LOCK(&history->sync_lock);
    if (history->synced < needed) {
        needed = history->appended;
        int64_t latest_ns = history->latest_ns;
        if (history->log < 0)
            history->log = open(history->log_path, O_RDONLY | O_CLOEXEC);
        if (history->log < 0 || fdatasync(history->log) < 0)
            fail(history, "sync", strerrordesc_np(errno));
        else
            check_mark(history, mark_synced(&history->mark, latest_ns));
        history->synced = needed;
    }
    return history->failure;
}

static void sync_in_background(void *history)
{
    /* The next decision reports a failure. */
    const char *ignored __attribute__((unused)) = history_sync(history);
}

static bool execute(struct history *history, sqlite3_stmt *statement)
{
    bool is_done = sqlite3_step(statement) == SQLITE_DONE;
    if (!is_done)
        fail(history, "write", store_failure_text(history->db));
    sqlite3_reset(statement);
    return is_done;
}

static void fold_if_due(struct history *history)
{
    if (history->unfolded_count < history->fold_interval)
        return;
    history->unfolded_count = 0;
    if (!pages_fold(&history->pages, history->monitor, history->latest_ns))
        fail(history, "write", store_failure_text(history->db));
}

/* The latest event stays, expired or not, for the mark to be compared with. */
static void drop_expired(struct history *history, int64_t now_ns)
{
    AUTO_STATEMENT sqlite3_stmt *prune =
        store_prepare(history->db, "DELETE FROM events WHERE expiry_ns < ? "
                                   "AND timepoint < (SELECT max(timepoint) FROM events)");
    sqlite3_bind_int64(prune, 1, now_ns);
    if (execute(history, prune) && !pages_drop_expired(&history->pages, now_ns))
        fail(history, "write", store_failure_text(history->db));
}

int history_serve(struct history *history, struct monitor *monitor, int64_t now_ns,
                  struct strings *notices, int64_t *ret_time_ns, struct error *err)
{
    if (history_sync(history))
        return error_set(err, -EIO, "%s", history->failure);
    struct recovered recovered;
    int r =
        store_recover(&history->pages, &history->mark, monitor, now_ns, notices, &recovered, err);
    if (r < 0 && !sqlite3_get_autocommit(history->db))
        fail(history, "write", store_failure_text(history->db));
    if (r < 0)
        return r;
    history->monitor = monitor;
    history->latest_ns = *ret_time_ns = recovered.latest_ns;
    history->unfolded_count = recovered.event_count;
    fold_if_due(history);
    return history->failure ? error_set(err, -EIO, "%s", history->failure) : 0;
}

int history_open(const char *path, bool record_is_committed, size_t fold_interval,
                 struct history **ret_history, struct error *err)
{
    sqlite3 *db;
    int r = store_open(path, record_is_committed, &db, err);
    if (r < 0)
        return r;
    struct history *history = NEW(struct history);
    *history =
        (struct history){ .db = db,
                          .pages.db = db,
                          .fold_interval = fold_interval,
                          .log_path = string_format("%s-wal", path),
                          .mark = mark_beside(path),
                          .log = -1,
                          .sync_lock = PTHREAD_MUTEX_INITIALIZER,
                          .syncer = { sync_in_background, history, .period_ms = SYNC_DELAY_MS } };
    *ret_history = history;
    return 0;
}

const char *history_append(struct history *history, const struct stored_event *event)
{
    if (history->failure)
        return history->failure;
    if (!history->insert)
        history->insert =
            store_prepare(history->db, "INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?)");
    sqlite3_stmt *insert = history->insert;
    sqlite3_bind_int64(insert, 1, event->timepoint);
    sqlite3_bind_int64(insert, 2, event->time_ns);
    sqlite3_bind_int64(insert, 3, event->expiry_ns);
    sqlite3_bind_int(insert, 4, event->is_replaceable);
    sqlite3_bind_blob64(insert, 5, event->body.ptr, event->body.len, SQLITE_STATIC);
    sqlite3_bind_int64(insert, 6, event_checksum(event));
    if (!execute(history, insert) ||
        !check_mark(history, mark_written(&history->mark, event->time_ns)))
        return history->failure;
    history->latest_ns = event->time_ns;
    history->appended++;
    history->unfolded_count++;
    fold_if_due(history);
    int r = ticker_start(&history->syncer);
    return r < 0 ? fail(history, "sync", strerrordesc_np(-r)) : history->failure;
}

void history_close(struct history *history, int64_t now_ns)
{
    if (!history)
        return;
    ticker_stop(&history->syncer);

    if (history->monitor && !history->failure)
        drop_expired(history, now_ns);
    sqlite3_finalize(history->insert);
    pages_done(&history->pages);
    /* Closing moves the WAL into the database, and syncs both. */
    if (history->monitor)
        sqlite3_close(history->db);
    else
        store_abandon(&history->db);
    /* A WAL that is still there was not moved. */
    if (!history->failure && history->synced < history->appended &&
        access(history->log_path, F_OK) < 0)
        check_mark(history, mark_synced(&history->mark, history->latest_ns));
    mark_done(&history->mark);
    fd_close(&history->log);
    free(history->failure);
    free(history->log_path);
    free(history);
}
