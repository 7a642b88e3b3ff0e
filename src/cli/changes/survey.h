/* Compares what a run's journal kept with the workspace as it is now. Nothing in the workspace is
 * reached through a symbolic link. */
#pragma once

#include "cli/changes/past_run.h"
#include "cli/choice.h"

/* A run's folder, in which old content may lie. */
struct content_folder {
    int fd;
    bool is_of_undo;
};

struct survey {
    const struct config *config;
    struct shelf shelf;
    struct past_run run;
    int workspace;
    struct strings chosen;          /* relative to the workspace; none means all */
    struct content_folder *folders; /* this run's, then the later ones' */
    size_t folder_count;
    struct past_run *undos; /* of this run, and of those; all later ones if it was killed */
    size_t undo_count;
    void *live; /* a tree of search.h: the entries that have a regular file now, by its inode */
};

#define SURVEY_NONE ((struct survey){ .shelf = SHELF_NONE, .workspace = -1 })

/* What the command lines of `box diff` and `box undo` share. */
#define CHANGES_ARGUMENTS "[--run N] " AGENT_OPTION_ARGUMENTS " [PATH...]"
#define CHANGES_DETAILS                           \
    "  PATH           only this file or folder\n" \
    "  --run N        a run that `box runs` lists; by default, the latest\n" AGENT_OPTION_DETAILS

/* Finds the box and the run. The call's words are paths, as the user typed them. */
int survey_open(struct survey *survey, struct verb_call *call, const char *run_word,
                struct error *err) MUST_CHECK;
void survey_done(struct survey *survey);

/* Called for each entry once `now` is set, and before what lies beneath it is looked at. */
typedef void survey_visitor(void *context, const struct past_path *entry, int fd);
/* Fills in each entry. It can be taken again. `visit` may be NULL. */
void survey_take(struct survey *survey, survey_visitor *visit, void *context);

/* The first entry that has the regular file `file` now, or NULL. */
struct past_path *survey_find_live(const struct survey *survey, const struct file_state *file);

/* Warns of what the journal does not hold. */
void survey_warn(const struct survey *survey);

static inline bool has_other_group(const struct past_path *entry)
{
    return is_same_object(&entry->before, &entry->now) && entry->before.group != entry->now.group;
}

static inline bool is_more_than_touched(const struct past_path *entry)
{
    return entry->content_differs || entry->before.mode != entry->now.mode ||
           has_other_group(entry) || entry->attributes_differ;
}

static inline bool is_folder_made_or_removed(const struct past_path *entry)
{
    return entry->before.mode ? S_ISDIR(entry->before.mode) && !entry->now.mode
                              : S_ISDIR(entry->now.mode);
}

static inline bool is_changed(const struct past_path *entry)
{
    return entry->is_chosen && entry->differs;
}
