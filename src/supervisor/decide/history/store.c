#include "supervisor/decide/history/store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "policy/map.h"

#define ADVICE "Wipe the box directory to start again."

enum {
    APPLICATION_ID = 0x426f7848, /* "BoxH" */
    /* The header's read and write versions, where 2 means WAL (sqlite.org/fileformat.html). */
    HEADER_VERSIONS_OFFSET = 18,
    HEADER_VERSION_WAL = 2,
};

/* Each event is a commit of its own, which writes whole pages, so they are small. */
static const char schema[] =
    "PRAGMA page_size = 1024;"
    "CREATE TABLE rules(text BLOB PRIMARY KEY, first_timepoint INTEGER, checksum INTEGER);"
    "CREATE TABLE events(timepoint INTEGER PRIMARY KEY, time_ns INTEGER, expiry_ns INTEGER,"
    "  is_replaceable INTEGER, body BLOB, checksum INTEGER);"
    "CREATE UNIQUE INDEX replaceable_events ON events(body) WHERE is_replaceable;";

void store_abandon(sqlite3 **db)
{
    if (*db)
        sqlite3_db_config(*db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(*db);
}

sqlite3_stmt *store_prepare(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    return statement;
}

struct slice store_column_bytes(sqlite3_stmt *statement, int column)
{
    const void *bytes = sqlite3_column_blob(statement, column);
    return slice_of(bytes ? bytes : "", (size_t)sqlite3_column_bytes(statement, column));
}

int store_refuse_damage(sqlite3 *db, const char *what, struct error *err)
{
    return error_set(err, -EBADMSG, "the history %s is damaged: %s. " ADVICE,
                     sqlite3_db_filename(db, "main"), what);
}

const char *store_failure_text(sqlite3 *db)
{
    int code = sqlite3_errcode(db), system_error = sqlite3_system_errno(db);
    /* SQLite then tries to open the file for reading, and keeps only that error. */
    if (code == SQLITE_CANTOPEN && system_error == ENOENT)
        return "its -wal file cannot be created, as when the disk is full";
    bool is_from_system = (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && system_error > 0;
    return is_from_system ? strerrordesc_np(system_error) : sqlite3_errmsg(db);
}

int store_fail(sqlite3 *db, struct error *err)
{
    int code = sqlite3_errcode(db);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return store_refuse_damage(db, sqlite3_errmsg(db), err);
    return error_set(err, -EIO, "cannot use the history %s: %s", sqlite3_db_filename(db, "main"),
                     store_failure_text(db));
}

int64_t event_checksum(const struct stored_event *event)
{
    uint64_t key = (uint64_t)event->timepoint;
    key = key * 0x9e3779b97f4a7c15 + (uint64_t)event->time_ns;
    key = key * 0x9e3779b97f4a7c15 + (uint64_t)event->expiry_ns;
    return (int32_t)hash_bytes(key, event->body);
}

int64_t rule_checksum(struct slice text, int64_t first_timepoint)
{
    return (int32_t)hash_bytes((uint64_t)first_timepoint, text);
}

/* The whole file appears in one step, so that no crash leaves part of one. */
static int create(const char *path, struct error *err)
{
    AUTO(store_abandon) sqlite3 *db = NULL;
    AUTO_FREE char *sql = string_format("%s PRAGMA application_id = %d; PRAGMA user_version = %d;",
                                        schema, APPLICATION_ID, FORMAT_OF_EVENTS);
    sqlite3_int64 size = 0;
    uint8_t *image = NULL;
    if (sqlite3_open(":memory:", &db) || sqlite3_exec(db, sql, NULL, NULL, NULL) ||
        !(image = sqlite3_serialize(db, "main", &size, 0)))
        return error_set(err, -EIO, "cannot create the history %s: %s", path, sqlite3_errmsg(db));
    memset(&image[HEADER_VERSIONS_OFFSET], HEADER_VERSION_WAL, 2);

    AUTO_FREE char *parent = path_parent(path), *log = string_format("%s-wal", path);
    unlink(log);
    AUTO_CLOSE int dir = or_errno(open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC));
    int r = dir < 0 ? dir
                    : file_replace(dir, path_last_name(path), slice_of(image, (size_t)size), 0600,
                                   true);
    sqlite3_free(image);
    return r < 0 ? error_system(err, r, "cannot create the history %s", path) : 0;
}

bool store_query_number(sqlite3 *db, const char *sql, int64_t *ret)
{
    AUTO_STATEMENT sqlite3_stmt *statement = store_prepare(db, sql);
    if (sqlite3_step(statement) != SQLITE_ROW)
        return false;
    *ret = sqlite3_column_int64(statement, 0);
    return true;
}

static int check_format(sqlite3 *db, const char *path, struct error *err)
{
    int64_t application, version;
    if (!store_query_number(db, "PRAGMA application_id", &application) ||
        !store_query_number(db, "PRAGMA user_version", &version))
        return store_fail(db, err);
    if (application != APPLICATION_ID)
        return store_refuse_damage(db, "it is not a history of Box", err);
    if (version != FORMAT_OF_EVENTS && version != FORMAT_WITH_PAGES)
        return error_set(err, -ENOTSUP,
                         "the history %s has format %lld, and this build reads format %d. Use the "
                         "build that wrote it, or wipe the box directory to start again.",
                         path, (long long)version, FORMAT_WITH_PAGES);
    /* The check reads the whole file. Pages are checked one by one, as they are needed. */
    if (version == FORMAT_WITH_PAGES)
        return 0;

    AUTO_STATEMENT sqlite3_stmt *check = store_prepare(db, "PRAGMA quick_check(1)");
    if (sqlite3_step(check) != SQLITE_ROW)
        return store_fail(db, err);
    if (!slice_is(store_column_bytes(check, 0), "ok"))
        return store_refuse_damage(db, "its structure is broken", err);
    return 0;
}

static int open_existing(const char *path, sqlite3 **db, struct error *err)
{
    if (sqlite3_open_v2(path, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
        return error_system(err, -sqlite3_system_errno(*db), "cannot open the history %s", path);
    /* SQLite falls back to reading a file that it may not write. */
    if (sqlite3_db_readonly(*db, "main"))
        return error_set(err, -EACCES, "the history %s is not writable", path);
    /* An exclusive lock, taken before the first read, spares the WAL its shared-memory file. */
    if (sqlite3_exec(*db,
                     "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL;"
                     "PRAGMA wal_autocheckpoint = 4000; PRAGMA cache_size = -512;",
                     NULL, NULL, NULL))
        return store_fail(*db, err);
    return check_format(*db, path, err);
}

int store_find(const char *path, bool record_is_committed, int64_t *ret_size, struct error *err)
{
    struct stat status = { 0 };
    int r = or_errno(lstat(path, &status));
    if (r < 0 && r != -ENOENT)
        return error_system(err, r, "cannot open the history %s", path);
    if (r == 0 && !S_ISREG(status.st_mode))
        return error_set(err, -EINVAL, "the history %s is not a regular file", path);
    if (status.st_size == 0 && record_is_committed)
        return error_set(err, -ENOENT,
                         "the box record is committed, but the history %s %s. " ADVICE, path,
                         r < 0 ? "is absent" : "is empty");
    if (ret_size)
        *ret_size = status.st_size;
    return 0;
}

int store_open(const char *path, bool record_is_committed, sqlite3 **ret_db, struct error *err)
{
    int64_t size;
    int r = store_find(path, record_is_committed, &size, err);
    if (r < 0 || (size == 0 && (r = create(path, err)) < 0))
        return r;

    AUTO(store_abandon) sqlite3 *db = NULL;
    r = open_existing(path, &db, err);
    /* A first start that was killed before it committed the record leaves a history with no event.
     */
    int64_t has_events = 0;
    if (r == 0 && !record_is_committed &&
        !store_query_number(db, "SELECT EXISTS (SELECT 1 FROM events)", &has_events))
        r = store_fail(db, err);
    if (!record_is_committed && size > 0 && (r == -EBADMSG || has_events))
        return error_set(
            err, -EEXIST,
            "the box record is not committed, but the history %s holds %lld bytes. " ADVICE, path,
            (long long)size);
    if (r == 0)
        *ret_db = take_ptr(&db);
    return r;
}
