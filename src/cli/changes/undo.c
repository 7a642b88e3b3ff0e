#include <stdio.h>

#include "cli/changes/outline.h"
#include "cli/changes/repositories.h"
#include "cli/changes/restore.h"
#include "cli/verb.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"

static struct undo_options {
    bool yes, dry_run, force;
    const char *run_word;
} options;

static bool is_due(const struct past_path *entry)
{
    return !restore_objection(entry, options.force);
}

/* Returns the number of its lines. */
static size_t print_plan(const struct survey *survey)
{
    AUTO(outline_done)
    struct outline outline = outline_make(survey, is_due);
    for (size_t i = 0; i < outline.count; i++) {
        const struct outline_item *item = &outline.items[i];
        AUTO_BUFFER struct buffer line = buffer_with_limit(LINE_BYTES_MAX);
        buffer_append_string(&line, item->modified + item->deleted ? "restore  " : "remove   ");
        outline_append_name(&line, item);
        if (item->rank == RANK_TREE)
            buffer_printf(&line, " (%zu to restore, %zu to remove)", item->modified + item->deleted,
                          item->added);
        puts(buffer_string(&line));
    }
    fflush(stdout);
    return outline.count;
}

static size_t print_objections(const struct survey *survey)
{
    size_t count = 0;
    for (size_t i = 0; i < survey->run.path_count; i++) {
        const struct past_path *entry = &survey->run.paths[i];
        const char *objection = is_changed(entry) ? restore_objection(entry, options.force) : NULL;
        if (objection)
            log_plain("to be left alone: %s: %s", entry->path, objection);
        count += objection != NULL;
    }
    return count;
}

static bool is_confirmed(const struct past_run *run)
{
    fprintf(stderr, "Undo run %" PRId64 "? [y/N] ", run->number);
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    if (getline(&line, &size, stdin) < 0) {
        fputc('\n', stderr);
        return false;
    }
    struct slice answer = slice_trim(slice_of_string(line));
    return slice_is_in_any_case(answer, "y") || slice_is_in_any_case(answer, "yes");
}

static int run(struct verb_call *call, struct error *err)
{
    AUTO(survey_done) struct survey survey = SURVEY_NONE;
    int r = survey_open(&survey, call, options.run_word, err);
    if (r < 0)
        return r;
    if (shelf_is_in_use(&survey.shelf))
        return error_set(err, -EBUSY, "the box is running; end that run first");
    survey_take(&survey, NULL, NULL);
    survey_warn(&survey);
    repositories_spare_objects(&survey, options.force);
    if (print_plan(&survey) == 0) {
        if (print_objections(&survey) > 0)
            return EXIT_REFUSED;
        log_notice("nothing differs from before run %" PRId64 "; `box runs` lists the others",
                   survey.run.number);
        return 0;
    }
    size_t objections = options.dry_run || !options.yes ? print_objections(&survey) : 0;
    if (options.dry_run)
        return objections > 0 ? EXIT_REFUSED : 0;
    if (!options.yes && !is_confirmed(&survey.run)) {
        log_notice("nothing was changed; --yes undoes without asking");
        return EXIT_REFUSED;
    }

    struct restore_result result = { 0 };
    r = restore_run(&survey, options.force, &result, err);
    if (r < 0)
        return r;
    AUTO_FREE char *box = found_box_as_options(&call->box);
    log_notice("undid %zu file%s; to take that back: box undo %s --run %" PRId64,
               result.restored_count, result.restored_count == 1 ? "" : "s", box,
               result.undo_number);
    return result.left_count > 0 ? EXIT_REFUSED : 0;
}

const struct verb verb_undo = {
    .name = "undo",
    .arguments = "[--yes] [--dry-run] [--force] " CHANGES_ARGUMENTS,
    .summary = "Put back what a run changed in the workspace",
    .details = "  --yes          do not ask first\n"
               "  --dry-run      only show what it would do\n"
               "  --force        also replace files that were changed since\n" CHANGES_DETAILS
               "\nThe exit status is 1 if any path was left alone.\n",
    .grammar = TAKES_BOX | TAKES_WORDS,
    .options =
        OPTIONS({ "run", .value = &options.run_word }, { "yes", .flag = &options.yes },
                { "dry-run", .flag = &options.dry_run }, { "force", .flag = &options.force }),
    .run = run,
};
