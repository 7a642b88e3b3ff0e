/* The journal keeps what was at each path of the workspace before a run first changed it, so that
 * the run can be shown and undone. It takes no snapshot: whoever makes a change tells it first. */
#pragma once

#include "config/config.h"

struct journal;
struct kept_path;

struct journal_setup {
    const char *box_dir, *workspace;
    const char *repository; /* a git directory outside the workspace, covered too; or NULL */
    const struct journal_settings *settings;
    const char *run_id; /* of the records; "" if there are none */
    const char *title;
    const char *unseen_writer; /* or NULL */
    int64_t undone_run;        /* 0 unless this is an undo */
};

/* Starts the next run. It is refused while another holds the journal. */
int journal_open(const struct journal_setup *setup, struct journal **ret, struct error *err)
    MUST_CHECK;
int64_t journal_number(const struct journal *journal);

struct journal_totals {
    int64_t changed_count; /* of files outside .git */
    bool changed_git;      /* beyond its index, which `git status` rewrites */
    struct strings given_up;
};

/* Call once nothing can change the workspace. Adds to the zeroed `totals`. Accepts NULL. */
void journal_close(struct journal *journal, struct journal_totals *totals);

enum journal_effect {
    JOURNAL_SETS,    /* makes the name, or changes the file's mode or owner */
    JOURNAL_WRITES,  /* may change the content, now or later */
    JOURNAL_REMOVES, /* the name */
    JOURNAL_MOVES,
    JOURNAL_LINKS,
};

/* `file` is a descriptor, which may be O_PATH, or negative if nothing is there. */
struct journal_name {
    const char *path; /* canonical, and perhaps outside the workspace */
    int file;
};

struct journal_change {
    enum journal_effect effect;
    struct journal_name subject;
    struct journal_name new_name; /* of a move or a link */
    pid_t author;                 /* a thread, whose command line is noted; or 0 */
    bool has_hard_links;          /* the subject, which then matters wherever it lies */

    /* From journal_before() to journal_after(). */
    uint64_t turn;
    struct kept_path **carried; /* the entries within a directory that moves */
    size_t carried_count;
};

/* Any thread may call these around a change, provided that no other moves anything meanwhile. If
 * the first fails, the change must not be made, and `err` has the remedy. */
int journal_before(struct journal *journal, struct journal_change *change, struct error *err)
    MUST_CHECK;
void journal_after(struct journal *journal, struct journal_change *change);
