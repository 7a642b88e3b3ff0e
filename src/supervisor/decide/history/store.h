/* The history's file: its format, and opening and creating it. */
#pragma once

#include <sqlite3.h>

#include "lib/base/error.h"
#include "policy/event.h"

struct mark;
struct monitor;
struct pages;

enum {
    FORMAT_OF_EVENTS = 1,
    FORMAT_WITH_PAGES = 2, /* from the first fold on */
};

/* Refuses a history that is lost or no file, without opening it. `ret_size` may be NULL. */
int store_find(const char *path, bool record_is_committed, int64_t *ret_size, struct error *err)
    MUST_CHECK;

/* Opens a file of this format, after creating it if the box has never run. */
int store_open(const char *path, bool record_is_committed, sqlite3 **ret_db, struct error *err)
    MUST_CHECK;

/* Closes without writing, as after a refusal. */
void store_abandon(sqlite3 **db);

static inline void statement_release(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}
#define AUTO_STATEMENT AUTO(statement_release)

/* NULL on failure. Stepping or binding that fails in turn, so one check after the step will do. */
sqlite3_stmt *store_prepare(sqlite3 *db, const char *sql);
bool store_query_number(sqlite3 *db, const char *sql, int64_t *ret) MUST_CHECK;
struct slice store_column_bytes(sqlite3_stmt *statement, int column);

/* Why SQLite's last call failed, in the system's words if that is where it failed. */
const char *store_failure_text(sqlite3 *db);
/* These describe SQLite's last failure, or damage that we found, and yield a negative errno. */
int store_fail(sqlite3 *db, struct error *err);
int store_refuse_damage(sqlite3 *db, const char *what, struct error *err);

/* SQLite checks its own structure, but not what the rows hold. */
int64_t event_checksum(const struct stored_event *event);
int64_t rule_checksum(struct slice text, int64_t first_timepoint);

struct recovered {
    int64_t latest_ns;
    size_t event_count; /* that no page covers */
};

/* Matches the monitor's rules with the stored ones, and gives it the pages and the later events.
 * It adds a line to `notices` for each rule that starts empty. */
int store_recover(struct pages *pages, struct mark *mark, struct monitor *monitor, int64_t now_ns,
                  struct strings *notices, struct recovered *ret, struct error *err) MUST_CHECK;
