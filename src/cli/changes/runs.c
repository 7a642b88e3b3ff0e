#include <stdio.h>
#include <time.h>

#include "cli/changes/past_run.h"
#include "cli/choice.h"
#include "cli/verb.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    TITLE_BYTES_SHOWN = 60
};

static void print_run(const struct past_run *run, bool is_running)
{
    char start[32] = "";
    time_t seconds = run->start_ns / 1000000000;
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(start, sizeof(start), "%F %T", &local);
    AUTO_FREE char *changed = run->has_ended ? string_format("%" PRId64, run->end.changed_count)
                                             : string_copy(is_running ? "running" : "killed");
    AUTO_BUFFER struct buffer title = buffer_with_limit(LINE_BYTES_MAX);
    text_append_excerpt(&title, run->title, TITLE_BYTES_SHOWN);
    printf("%4" PRId64 "  %-19s  %7s  %s\n", run->number, start, changed, buffer_string(&title));
}

static int run(struct verb_call *call, struct error *err)
{
    AUTO(shelf_done) struct shelf shelf = SHELF_NONE;
    int r = choice_load_box(call, config_load, err) ?: shelf_open(call->config, &shelf, err);
    if (r < 0)
        return r;
    printf("%4s  %-19s  %7s  %s\n", "RUN", "STARTED", "CHANGED", "COMMAND");
    for (size_t i = 0; i < shelf.runs.count; i++) {
        AUTO(past_run_done) struct past_run past = { 0 };
        r = past_run_read(&shelf, shelf.runs.numbers[i], PAST_RUN_HEAD, &past, err);
        if (r == 0)
            print_run(&past, i + 1 == shelf.runs.count && shelf_is_in_use(&shelf));
        else if (r != -ENOENT)
            log_warning("%s", err->text);
    }
    return 0;
}

const struct verb verb_runs = {
    .name = "runs",
    .arguments = CHOICE_ARGUMENTS,
    .summary = "List the runs that can be shown and undone",
    .details = CHOICE_DETAILS,
    .grammar = TAKES_BOX,
    .run = run,
};
