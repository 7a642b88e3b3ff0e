#include <stdio.h>
#include <unistd.h>

#include "cli/changes/outline.h"
#include "cli/changes/patch.h"
#include "cli/log/listing.h"
#include "cli/verb.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    NAME_COLUMNS_MAX = 40,
    COMMAND_BYTES_SHOWN = 80,
};

static bool is_shown(const struct past_path *entry)
{
    return !entry->is_hidden && is_more_than_touched(entry);
}

static void warn_of_hidden(const struct past_run *run)
{
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < run->path_count; i++)
        if (is_changed(&run->paths[i]) && run->paths[i].is_hidden && count++ == 0)
            first = run->paths[i].path;
    if (first)
        log_warning("cannot look at %s, in a folder that is closed; changes not shown: %zu", first,
                    count);
}

static void append_counts(struct buffer *line, const struct outline_item *item)
{
    buffer_printf(line, "%zu added, %zu modified, %zu deleted", item->added, item->modified,
                  item->deleted);
}

static void print_stat(const struct outline *outline)
{
    AUTO_BUFFER struct buffer line = buffer_with_limit(LINE_BYTES_MAX);
    size_t columns = 0;
    for (size_t i = 0; i < outline->count; i++, buffer_truncate(&line, 0)) {
        size_t width = outline_append_name(&line, &outline->items[i]);
        columns = width > columns && width <= NAME_COLUMNS_MAX ? width : columns;
    }
    for (size_t i = 0; i < outline->count; i++, buffer_truncate(&line, 0)) {
        const struct outline_item *item = &outline->items[i];
        buffer_printf(&line, "%-10s",
                      item->rank == RANK_TREE ? "tree"
                      : item->added           ? "added"
                      : item->deleted         ? "deleted"
                                              : "modified");
        size_t width = outline_append_name(&line, item);
        buffer_printf(&line, "%*s  ", (int)(width < columns ? columns - width : 0), "");
        if (item->rank == RANK_TREE) {
            append_counts(&line, item);
        } else {
            buffer_printf(&line, "%s%s", item->rank == RANK_RUNS_OUTSIDE ? "[runs outside] " : "",
                          item->entry->is_newer ? "[changed since] " : "");
            text_append_excerpt(&line, item->entry->command, COMMAND_BYTES_SHOWN);
        }
        puts(buffer_string(&line));
    }
}

static void comment_on(const struct outline_item *item, struct patch_style style, const char *text)
{
    AUTO_BUFFER struct buffer line = buffer_with_limit(LINE_BYTES_MAX);
    outline_append_name(&line, item);
    buffer_append_string(&line, ": ");
    if (text)
        text_append_escaped(&line, slice_of_string(text));
    else
        append_counts(&line, item);
    patch_print_comment(style, buffer_string(&line));
}

static bool is_special(mode_t mode)
{
    return is_file(mode) && !S_ISREG(mode) && !S_ISLNK(mode);
}

/* A patch knows only files and links, and of a mode only whether it is a program's. */
static void comment_on_the_rest(const struct outline_item *item, struct patch_style style)
{
    const struct file_state *before = &item->entry->before, *now = &item->entry->now;
    mode_t flipped = before->mode ^ now->mode;
    AUTO_FREE char *mode =
        string_format("its mode was %o, and is %o", before->mode & ALLPERMS, now->mode & ALLPERMS);
    AUTO_FREE char *group = string_format("its group was %u, and is %u", before->group, now->group);
    bool is_in_patch = S_ISREG(now->mode) && (flipped & S_IXUSR) &&
                       !(flipped & ~(mode_t)(S_IXUSR | S_IXGRP | S_IXOTH));
    if (flipped && !(flipped & S_IFMT) && !is_in_patch)
        comment_on(item, style, mode);
    if (has_other_group(item->entry))
        comment_on(item, style, group);
    if (item->entry->attributes_differ)
        comment_on(item, style, "its extended attributes or its ACL have changed");
    if (is_folder_made_or_removed(item->entry))
        comment_on(item, style, now->mode ? "this folder is new" : "this empty folder is gone");
    if (is_special(before->mode) || is_special(now->mode))
        comment_on(item, style, "it is, or was, a FIFO or a socket");
}

/* Returns whether it is whole. */
static bool print_patches(const struct survey *survey, const struct outline *outline)
{
    struct patch_style style = { isatty(STDOUT_FILENO), output_takes_colour() };
    bool is_whole = true;
    for (size_t i = 0; i < outline->count; i++) {
        const struct outline_item *item = &outline->items[i];
        if (item->rank == RANK_TREE) {
            comment_on(item, style, NULL);
            continue;
        }
        if (item->rank == RANK_RUNS_OUTSIDE)
            comment_on(item, style, "this runs outside the box later, so read it first");
        if (item->entry->is_newer)
            comment_on(item, style, "it was changed since, and that is shown too");
        comment_on_the_rest(item, style);
        struct error err;
        if (patch_print(survey, item->entry, style, &err) < 0) {
            error_prepend(&err, "not shown");
            comment_on(item, style, err.text);
            is_whole = false;
        }
    }
    return is_whole;
}

static const char *run_word;
static bool wants_stat;

static int run(struct verb_call *call, struct error *err)
{
    AUTO(survey_done) struct survey survey = SURVEY_NONE;
    int r = survey_open(&survey, call, run_word, err);
    if (r < 0)
        return r;
    survey_take(&survey, NULL, NULL);
    survey_warn(&survey);
    warn_of_hidden(&survey.run);
    AUTO(outline_done) struct outline outline = outline_make(&survey, is_shown);
    if (outline.count == 0)
        log_notice("no file differs from before run %" PRId64 "; `box runs` lists the others",
                   survey.run.number);
    if (wants_stat)
        print_stat(&outline);
    else if (!print_patches(&survey, &outline))
        log_warning("some files are not shown; a line that starts with # names each");
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_system(err, -errno, "cannot write the changes");
    return 0;
}

const struct verb verb_diff = {
    .name = "diff",
    .arguments = "[--stat] " CHANGES_ARGUMENTS,
    .summary = "Show what a run changed in the workspace",
    .details =
        "  --stat         a line for each file, with the command that changed it\n" CHANGES_DETAILS,
    .grammar = TAKES_BOX | TAKES_WORDS,
    .options = OPTIONS({ "run", .value = &run_word }, { "stat", .flag = &wants_stat }),
    .run = run,
};
