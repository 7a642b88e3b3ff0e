#include "supervisor/decide/history/pages.h"

#include "lib/base/memory.h"
#include "policy/map.h"
#include "supervisor/decide/history/store.h"

/* The rows come last, so that reading the totals alone touches no more of the file. */
static const char schema[] =
    "CREATE TABLE pages(owner INTEGER, key BLOB, last_ns INTEGER, expiry_ns INTEGER, totals BLOB,"
    "  totals_checksum INTEGER, rows_checksum INTEGER, rows BLOB, UNIQUE (owner, key, last_ns));"
    "CREATE INDEX pages_by_expiry ON pages(expiry_ns);"
    "CREATE TABLE fold(until_ns INTEGER, checksum INTEGER); INSERT INTO fold VALUES (0, 0);";

void pages_done(struct pages *pages)
{
    sqlite3_finalize(take_ptr(&pages->next));
    sqlite3_finalize(take_ptr(&pages->insert));
    buffer_done(&pages->totals);
    buffer_done(&pages->rows);
}

static int64_t fold_checksum(int64_t until_ns)
{
    return rule_checksum(slice_of_string("fold"), until_ns);
}

int pages_open(struct pages *pages, struct error *err)
{
    int64_t version, checksum;
    if (!store_query_number(pages->db, "PRAGMA user_version", &version))
        return store_fail(pages->db, err);
    pages->until_ns = 0;
    if (version == FORMAT_OF_EVENTS)
        return 0;
    if (!store_query_number(pages->db, "SELECT until_ns FROM fold", &pages->until_ns) ||
        !store_query_number(pages->db, "SELECT checksum FROM fold", &checksum))
        return store_fail(pages->db, err);
    return checksum == fold_checksum(pages->until_ns)
               ? 0
               : store_refuse_damage(pages->db, "the time of its pages fails its checksum", err);
}

static int64_t page_checksum(const struct archive_page *page, struct slice content)
{
    uint64_t key = hash_bytes((uint64_t)page->table, page->key);
    return (int32_t)hash_bytes(key * 0x9e3779b97f4a7c15 + (uint64_t)page->last_ns, content);
}

static void bind_place(sqlite3_stmt *statement, const struct archive_page *page)
{
    sqlite3_bind_int64(statement, 1, page->table);
    sqlite3_bind_blob64(statement, 2, page->key.ptr, page->key.len, SQLITE_STATIC);
    sqlite3_bind_int64(statement, 3, page->last_ns);
}

static struct slice keep_column(struct buffer *copy, sqlite3_stmt *statement, int column)
{
    struct slice bytes = store_column_bytes(statement, column);
    copy->max_len = SIZE_MAX / 4;
    buffer_truncate(copy, 0);
    buffer_append(copy, bytes.ptr, bytes.len);
    return buffer_slice(copy);
}

static const char *read_next(void *context, struct archive_page *page, bool wants_rows)
{
    struct pages *pages = context;
    if (!pages->next)
        pages->next = store_prepare(
            pages->db,
            "SELECT last_ns, totals, totals_checksum, iif(?4, rows, NULL), rows_checksum "
            "FROM pages WHERE owner = ?1 AND key = ?2 AND last_ns > ?3 "
            "ORDER BY last_ns LIMIT 1");
    sqlite3_stmt *next = pages->next;
    bind_place(next, page);
    sqlite3_bind_int(next, 4, wants_rows);
    int status = sqlite3_step(next), r = 0;
    page->totals = (struct slice){ 0 };
    if (status == SQLITE_ROW) {
        page->last_ns = sqlite3_column_int64(next, 0);
        page->totals = keep_column(&pages->totals, next, 1);
        page->rows = keep_column(&pages->rows, next, 3);
        if (sqlite3_column_int64(next, 2) != page_checksum(page, page->totals) ||
            (wants_rows && sqlite3_column_int64(next, 4) != page_checksum(page, page->rows)))
            r = store_refuse_damage(pages->db, "a page fails its checksum", &pages->failure);
    } else if (status != SQLITE_DONE) {
        r = store_fail(pages->db, &pages->failure);
    }
    sqlite3_reset(next);
    return r < 0 ? pages->failure.text : NULL;
}

struct archive pages_archive(struct pages *pages)
{
    return (struct archive){ pages->until_ns > 0 ? read_next : NULL, pages, pages->until_ns };
}

static bool write_page(void *context, const struct archive_page *page)
{
    sqlite3_stmt *insert = context;
    sqlite3_reset(insert);
    bind_place(insert, page);
    sqlite3_bind_int64(insert, 4, page->expiry_ns);
    sqlite3_bind_blob64(insert, 5, page->totals.ptr, page->totals.len, SQLITE_STATIC);
    sqlite3_bind_int64(insert, 6, page_checksum(page, page->totals));
    sqlite3_bind_int64(insert, 7, page_checksum(page, page->rows));
    sqlite3_bind_blob64(insert, 8, page->rows.ptr, page->rows.len, SQLITE_STATIC);
    return sqlite3_step(insert) == SQLITE_DONE;
}

/* Takes `sql`. */
static bool execute(sqlite3 *db, char *sql)
{
    AUTO_FREE char *text = sql;
    return sqlite3_exec(db, text, NULL, NULL, NULL) == SQLITE_OK;
}

bool pages_drop_expired(struct pages *pages, int64_t now_ns)
{
    return pages->until_ns == 0 ||
           execute(pages->db,
                   string_format("DELETE FROM pages WHERE expiry_ns < %lld", (long long)now_ns));
}

bool pages_fold(struct pages *pages, struct monitor *monitor, int64_t latest_ns)
{
    sqlite3 *db = pages->db;
    int64_t since_ns = pages->until_ns;
    if (!execute(db, string_format("BEGIN; %s PRAGMA user_version = %d", since_ns ? "" : schema,
                                   FORMAT_WITH_PAGES)))
        return false;
    /* Two rules that are written alike share their pages. */
    if (!pages->insert)
        pages->insert =
            store_prepare(db, "INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
    pages->until_ns = latest_ns;
    return monitor_fold(monitor, since_ns, write_page, pages->insert) &&
           pages_drop_expired(pages, latest_ns) &&
           execute(db,
                   string_format(
                       "DELETE FROM events WHERE timepoint < (SELECT max(timepoint) FROM events);"
                       "UPDATE fold SET until_ns = %lld, checksum = %lld; COMMIT",
                       (long long)latest_ns, (long long)fold_checksum(latest_ns)));
}

bool pages_clear(struct pages *pages)
{
    bool has_pages = pages->until_ns > 0;
    pages->until_ns = 0;
    return execute(pages->db, string_format("DELETE FROM events; %s PRAGMA user_version = %d",
                                            has_pages ? "DROP TABLE pages; DROP TABLE fold;" : "",
                                            FORMAT_OF_EVENTS));
}
