#include <locale.h>
#include <poll.h>
#include <stdio.h>

#include "cli/changes/past_run.h"
#include "cli/choice.h"
#include "cli/log/listing.h"
#include "cli/log/reader.h"
#include "cli/log/summary.h"
#include "cli/verb.h"
#include "config/config.h"
#include "lib/base/log.h"

enum {
    FOLLOW_INTERVAL_MS = 100
};

static struct log_options {
    bool denied, follow, all, json, summary;
    const char *run_word;
} options;

static int summarise(struct record_reader *reader, struct error *err)
{
    AUTO(summary_done) struct summary summary = { 0 };
    reader->handle = summary_add;
    reader->context = &summary;
    int r = record_reader_read_all(reader, err);
    if (r == 0)
        summary_print(&summary);
    return r;
}

/* Reads ahead once, so that the first line is aligned with the last. */
static int fit_columns(struct record_reader *reader, struct error *err)
{
    struct record_position start = record_reader_tell(reader);
    reader->handle = listing_measure;
    reader->is_quiet = true;
    int r = record_reader_read_all(reader, err);
    reader->is_quiet = false;
    return r < 0 ? r : record_reader_seek(reader, start, err);
}

/* Returns false once nobody reads the output any more. */
static bool wait_for_more(void)
{
    struct pollfd output = { .fd = STDOUT_FILENO };
    return fflush(stdout) == 0 && poll(&output, 1, FOLLOW_INTERVAL_MS) <= 0;
}

static int list(struct record_reader *reader, struct error *err)
{
    struct log_listing listing = { .is_coloured = output_takes_colour() };
    reader->context = &listing;
    int r = options.json ? 0 : fit_columns(reader, err);
    reader->handle = options.json ? listing_print_json : listing_print_text;
    if (!options.follow)
        return r ?: record_reader_read_all(reader, err);
    while (r == 0 && (r = record_reader_read(reader, err)) == 0 && wait_for_more())
        ;
    return r;
}

static int find_run(const struct config *config, struct past_run *run, struct error *err)
{
    AUTO(shelf_done) struct shelf shelf = SHELF_NONE;
    int r = shelf_open(config, &shelf, err)
                ?: past_run_choose(&shelf, options.run_word, PAST_RUN_HEAD, run, err);
    if (r == 0 && run->undone_run)
        return error_set(err, -EINVAL, "run %s was an undo, which decides nothing",
                         options.run_word);
    return r;
}

static int run(struct verb_call *call, struct error *err)
{
    if (options.summary && (options.follow || options.json))
        return error_set(err, -EINVAL_USAGE, "--summary cannot be combined with %s",
                         options.follow ? "--follow" : "--json");
    /* For the widths of characters; records are UTF-8 whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    AUTO(past_run_done) struct past_run past = { 0 };
    AUTO_RECORD_READER struct record_reader reader = record_reader_for(NULL, NULL);
    int r = choice_load_box(call, config_load, err);
    if (r == 0 && options.run_word)
        r = find_run(call->config, &past, err);
    if (r < 0 || (r = record_source_choose(call->config, &reader.source, err)) < 0)
        return r;
    if (!reader.source.has_denials || (!reader.source.has_permits && !options.denied))
        log_warning("`include` leaves %s out of %s",
                    reader.source.has_denials ? "permits" : "denials", reader.source.path);

    reader.takes_only_denials = options.denied;
    reader.only_run_id = past.run_id;
    r = record_reader_start(&reader, options.all || past.run_id, err);
    if (r == 0 || (r == -ENOENT && options.follow))
        r = options.summary ? summarise(&reader, err) : list(&reader, err);
    if (r == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        return error_system(err, -errno, "cannot write the log");
    return r;
}

const struct verb verb_log = {
    .name = "log",
    .arguments = CHOICE_ARGUMENTS " [--denied] [--run N] [--all] [--follow] [--json] [--summary]",
    .summary = "Show the decisions of a box's latest run",
    .details = CHOICE_DETAILS
    "  --denied       only denials\n"
    "  --run N        a run that `box runs` lists, instead of the latest\n"
    "  --all          every run that is still kept\n"
    "  --follow       keep printing decisions as they are recorded\n"
    "  --json         one JSON object a line\n"
    "  --summary      counts by action and rule, changes permitted, hosts contacted\n",
    .grammar = TAKES_BOX,
    .options =
        OPTIONS({ "denied", .flag = &options.denied }, { "follow", .flag = &options.follow },
                { "all", .flag = &options.all }, { "json", .flag = &options.json },
                { "summary", .flag = &options.summary }, { "run", .value = &options.run_word }),
    .run = run,
};
