/* Start-up: which rules keep their history, and the events that they can still see. Everything is
 * read and checked before anything is written. */
#include <errno.h>

#include "policy/map.h"
#include "policy/temporal/monitor.h"
#include "supervisor/decide/history/history.h"
#include "supervisor/decide/history/mark.h"
#include "supervisor/decide/history/pages.h"
#include "supervisor/decide/history/store.h"

enum {
    NOTICES_MAX = 10,
    LABEL_MAX = 512
};

/* Until the stored events have been restored, a new rule's start is beyond them all. */
#define NOT_STARTED INT64_MAX

struct known_rule {
    struct map_entry entry; /* by canonical text */
    int64_t first_timepoint;
    bool is_in_policy;
};

struct recovery {
    sqlite3 *db;
    struct pages *pages;
    struct mark *mark;
    struct monitor *monitor;
    struct arena arena;
    struct map by_text;
    struct known_rule **rules; /* the stored ones, then the new ones */
    size_t rule_count;
    size_t kept_count;
    int64_t next_timepoint;
    struct recovered found;
};

static void recovery_done(struct recovery *recovery)
{
    map_done(&recovery->by_text);
    arena_done(&recovery->arena);
}

static struct known_rule *remember(struct recovery *recovery, struct slice text,
                                   int64_t first_timepoint)
{
    struct known_rule *rule = ARENA_NEW(&recovery->arena, struct known_rule);
    rule->first_timepoint = first_timepoint;
    map_insert(&recovery->by_text, &rule->entry, arena_copy(&recovery->arena, text));
    *ARENA_APPEND(&recovery->arena, recovery->rules, recovery->rule_count) = rule;
    return rule;
}

static int read_rules(struct recovery *recovery, struct error *err)
{
    AUTO_STATEMENT sqlite3_stmt *rows =
        store_prepare(recovery->db, "SELECT text, first_timepoint, checksum FROM rules");
    int status;
    while ((status = sqlite3_step(rows)) == SQLITE_ROW) {
        struct slice text = store_column_bytes(rows, 0);
        int64_t first_timepoint = sqlite3_column_int64(rows, 1);
        if (sqlite3_column_int64(rows, 2) != rule_checksum(text, first_timepoint))
            return store_refuse_damage(recovery->db, "a rule fails its checksum", err);
        remember(recovery, text, first_timepoint);
        if (first_timepoint > recovery->next_timepoint)
            recovery->next_timepoint = first_timepoint;
    }
    return status == SQLITE_DONE ? 0 : store_fail(recovery->db, err);
}

static void match_rules(struct recovery *recovery)
{
    size_t count;
    struct monitored_rule *const *rules = monitor_rules(recovery->monitor, &count);
    AUTO_BUFFER struct buffer text = buffer_with_limit(SIZE_MAX / 4);
    for (size_t i = 0; i < count; i++) {
        buffer_truncate(&text, 0);
        rule_append_canonical(rules[i]->rule, &text);
        struct known_rule *known = map_find(&recovery->by_text, buffer_slice(&text));
        if (!known)
            known = remember(recovery, buffer_slice(&text), NOT_STARTED);
        recovery->kept_count += !known->is_in_policy && known->first_timepoint != NOT_STARTED;
        known->is_in_policy = true;
        rules[i]->first_timepoint = known->first_timepoint;
        rules[i]->identity = (int64_t)hash_bytes(0, buffer_slice(&text));
    }
}

static int read_events(struct recovery *recovery, struct error *err)
{
    AUTO_STATEMENT sqlite3_stmt *rows = store_prepare(
        recovery->db,
        "SELECT timepoint, time_ns, expiry_ns, body, checksum FROM events ORDER BY timepoint");
    int status;
    while ((status = sqlite3_step(rows)) == SQLITE_ROW) {
        struct stored_event event = { .timepoint = sqlite3_column_int64(rows, 0),
                                      .time_ns = sqlite3_column_int64(rows, 1),
                                      .expiry_ns = sqlite3_column_int64(rows, 2),
                                      .body = store_column_bytes(rows, 3) };
        bool is_folded = event.time_ns <= recovery->pages->until_ns;
        const char *damage = sqlite3_column_int64(rows, 4) != event_checksum(&event)
                                 ? "an event fails its checksum"
                             : is_folded ? NULL
                                         : monitor_restore(recovery->monitor, &event);
        if (damage)
            return store_refuse_damage(recovery->db, damage, err);
        recovery->found.latest_ns = event.time_ns;
        recovery->found.event_count += !is_folded;
        if (event.timepoint >= recovery->next_timepoint)
            recovery->next_timepoint = saturating_add(event.timepoint, 1);
    }
    return status == SQLITE_DONE ? 0 : store_fail(recovery->db, err);
}

static bool write_rule(const struct recovery *recovery, sqlite3_stmt *insert,
                       const struct known_rule *rule)
{
    struct slice text = rule->entry.key;
    int64_t first_timepoint =
        rule->first_timepoint == NOT_STARTED ? recovery->next_timepoint : rule->first_timepoint;
    sqlite3_reset(insert);
    sqlite3_bind_blob64(insert, 1, text.ptr, text.len, SQLITE_STATIC);
    sqlite3_bind_int64(insert, 2, first_timepoint);
    sqlite3_bind_int64(insert, 3, rule_checksum(text, first_timepoint));
    return sqlite3_step(insert) == SQLITE_DONE;
}

/* This needs no sync of its own: the log is written in order, so no later event can outlive it. */
static int write_rules(const struct recovery *recovery, struct error *err)
{
    sqlite3 *db = recovery->db;
    int r = recovery->kept_count == 0 ? mark_remove(recovery->mark, err) : 0;
    if (r < 0)
        return r;
    AUTO_STATEMENT sqlite3_stmt *insert = store_prepare(db, "INSERT INTO rules VALUES (?, ?, ?)");
    if (sqlite3_exec(db, "BEGIN; DELETE FROM rules", NULL, NULL, NULL))
        return store_fail(db, err);
    if (recovery->kept_count == 0 && !pages_clear(recovery->pages))
        return store_fail(db, err);
    for (size_t i = 0; i < recovery->rule_count; i++)
        if (recovery->rules[i]->is_in_policy && !write_rule(recovery, insert, recovery->rules[i]))
            return store_fail(db, err);
    return sqlite3_exec(db, "COMMIT", NULL, NULL, NULL) ? store_fail(db, err) : 0;
}

static void start_new_rules(const struct recovery *recovery, struct strings *notices)
{
    size_t count, started = 0;
    struct monitored_rule *const *rules = monitor_rules(recovery->monitor, &count);
    for (size_t i = 0; i < count; i++) {
        bool is_new = rules[i]->first_timepoint == NOT_STARTED;
        if (is_new)
            rules[i]->first_timepoint = recovery->next_timepoint;
        /* A rule that comes back must not find the pages that it once had. */
        rules[i]->identity = (int64_t)hash_bytes(
            (uint64_t)rules[i]->identity, slice_of(&rules[i]->first_timepoint, sizeof(int64_t)));
        if (!is_new || ++started > NOTICES_MAX)
            continue;
        AUTO_BUFFER struct buffer label = buffer_with_limit(LABEL_MAX);
        rule_append_label(rules[i]->rule, &label);
        strings_add_owned(notices,
                          string_format("%s (rule %zu) is new or changed, so its history is reset",
                                        buffer_string(&label), rules[i]->rule->index + 1));
    }
    if (started > NOTICES_MAX)
        strings_add_owned(notices, string_format("the history of %zu more rules is reset",
                                                 started - NOTICES_MAX));
    monitor_resume(recovery->monitor, recovery->next_timepoint);
}

int store_recover(struct pages *pages, struct mark *mark, struct monitor *monitor, int64_t now_ns,
                  struct strings *notices, struct recovered *ret, struct error *err)
{
    sqlite3 *db = pages->db;
    AUTO(recovery_done)
    struct recovery recovery = { .db = db, .pages = pages, .mark = mark, .monitor = monitor };
    int r = mark_check(mark, db, err);
    if (r == 0)
        r = pages_open(pages, err);
    if (r == 0)
        r = read_rules(&recovery, err);
    if (r < 0)
        return r;
    match_rules(&recovery);
    if (recovery.kept_count > 0 && (r = read_events(&recovery, err)) < 0)
        return r;
    if (recovery.found.latest_ns - now_ns > HISTORY_CLOCK_LEAD_MAX_NS)
        return error_set(err, -ERANGE,
                         "the latest event in the history %s is %lld seconds ahead of the clock. "
                         "Correct the clock, or wipe the box directory to start again.",
                         sqlite3_db_filename(db, "main"),
                         (long long)((recovery.found.latest_ns - now_ns) / SECOND_NS));
    if (recovery.kept_count < recovery.rule_count && (r = write_rules(&recovery, err)) < 0)
        return r;
    start_new_rules(&recovery, notices);
    monitor_use_archive(monitor, pages_archive(pages));
    *ret = recovery.found;
    return 0;
}
