/* Reads the journals of a box's runs. Everything in them is the workload's text. */
#pragma once

#include "config/config.h"
#include "supervisor/journal/format.h"

#define LINE_BYTES_MAX (128 * KIB) /* of a line that is printed */

/* All the runs that a box has kept. */
struct shelf {
    int folder;
    struct run_list runs;
};

#define SHELF_NONE ((struct shelf){ .folder = -1 })

/* Refuses, with the remedy, if no run has been kept. */
int shelf_open(const struct config *config, struct shelf *shelf, struct error *err) MUST_CHECK;
void shelf_done(struct shelf *shelf);
/* Whether its latest run is still going on. */
bool shelf_is_in_use(const struct shelf *shelf);

struct past_path {
    const char *path; /* with no name that is empty, `.` or `..`; or just "." */
    const char *link, *extended, *command;
    const char *origin; /* the first path of a file that the run moved or linked here, or NULL */
    struct file_state before;
    struct file_state after; /* only its inode, mode, size and time of change */
    bool has_after, is_from_outside, has_new_attributes, is_given_up;

    /* Set by survey_take(). */
    struct file_state now;
    bool is_chosen;
    bool differs;         /* `now` from `before` */
    bool content_differs; /* or the type, or the link's text */
    bool attributes_differ;
    bool is_newer;   /* than what the run left */
    bool is_hidden;  /* by a directory that cannot be entered */
    bool is_lost;    /* the content from before, which was changed outside after a move */
    bool is_remnant; /* of a lost file, or perhaps */
};

struct past_run {
    int64_t number, start_ns, undone_run;
    const char *run_id, *workspace, *title;
    const char *repository, *unseen_writer; /* or NULL */
    bool has_ended;
    struct run_end end; /* if it has not ended, `time_ns` is a little past its last sign of life */
    struct past_path *paths; /* each directory is followed by what it holds */
    size_t path_count;
    struct strings given_up;
    struct buffer text;
};

enum past_run_part {
    PAST_RUN_HEAD,
    PAST_RUN_WHOLE,
};

/* Call past_run_done() on the zeroed `run` either way. */
int past_run_read(const struct shelf *shelf, int64_t number, enum past_run_part part,
                  struct past_run *run, struct error *err) MUST_CHECK;
/* `word` is the value of --run. NULL means the latest run that was not an undo. */
int past_run_choose(const struct shelf *shelf, const char *word, enum past_run_part part,
                    struct past_run *run, struct error *err) MUST_CHECK;
/* The part of past_run_read() that makes sense of `run->text`. */
int past_run_parse(struct past_run *run, struct error *err) MUST_CHECK;
void past_run_done(struct past_run *run);

static inline bool time_is_before(struct timespec time, int64_t ns)
{
    time_t seconds = ns / 1000000000;
    return time.tv_sec != seconds ? time.tv_sec < seconds : time.tv_nsec < ns % 1000000000;
}

struct past_path *past_run_find(const struct past_run *run, const char *path);
/* Whether `now` is what the run left at the entry's path. */
bool past_run_left(const struct past_run *run, const struct past_path *entry,
                   const struct file_state *now);
