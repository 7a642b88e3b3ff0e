#include <locale.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/changes/past_run.h"
#include "cli/choice.h"
#include "cli/log/listing.h"
#include "cli/log/reader.h"
#include "cli/log/summary.h"
#include "cli/verb.h"
#include "config/config.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

enum {
    FOLLOW_INTERVAL_MS = 100
};

struct log_options {
    struct box_choice choice;
    int denied, follow, all, json, summary;
    const char *run_word;
    const char *run_id; /* of that run, or NULL */
};

/* Passes on the decisions that were asked for. */
struct decision_filter {
    const struct log_options *options;
    decision_handler *handle;
    void *context;
};

static void apply_filter(void *context, const struct logged_decision *decision)
{
    const struct decision_filter *filter = context;
    const struct log_options *options = filter->options;
    if ((!options->denied || !decision->is_permit) &&
        (!options->run_id || text_equal(decision->run_id, options->run_id)))
        filter->handle(filter->context, decision);
}

static int parse_options(int argc, char **argv, struct log_options *options, struct error *err)
{
    const struct option known[] = {
        CHOICE_OPTIONS,
        { "denied", no_argument, &options->denied, 1 },
        { "follow", no_argument, &options->follow, 1 },
        { "all", no_argument, &options->all, 1 },
        { "json", no_argument, &options->json, 1 },
        { "summary", no_argument, &options->summary, 1 },
        { "run", required_argument, NULL, 'r' },
        { 0 },
    };
    for (int option; (option = getopt_long(argc, argv, CHOICE_OPTION_STRING, known, NULL)) != -1;) {
        if (option == 'r')
            options->run_word = optarg;
        int r = option == 0 || option == 'r'
                    ? 0
                    : choice_take_option(&options->choice, option, argv, err);
        if (r < 0)
            return r;
    }
    if (options->summary && (options->follow || options->json))
        return error_set(err, -EINVAL_USAGE, "--summary cannot be combined with %s",
                         options->follow ? "--follow" : "--json");
    return choice_take_rest(argc, argv, NULL, err);
}

static int summarise(struct record_reader *reader, const struct log_options *options,
                     struct error *err)
{
    AUTO(summary_done) struct summary summary = { 0 };
    struct decision_filter filter = { options, summary_add, &summary };
    int r = record_reader_read_all(reader, apply_filter, &filter, err);
    if (r == 0)
        summary_print(&summary);
    return r;
}

/* Reads ahead once, so that the first line is aligned with the last. */
static int fit_columns(struct record_reader *reader, struct decision_filter filter,
                       struct error *err)
{
    struct record_position start = record_reader_tell(reader);
    filter.handle = listing_measure;
    reader->is_quiet = true;
    int r = record_reader_read_all(reader, apply_filter, &filter, err);
    reader->is_quiet = false;
    return r < 0 ? r : record_reader_seek(reader, start, err);
}

/* Returns false once nobody reads the output any more. */
static bool wait_for_more(void)
{
    struct pollfd output = { .fd = STDOUT_FILENO };
    return fflush(stdout) == 0 && poll(&output, 1, FOLLOW_INTERVAL_MS) <= 0;
}

static int follow(struct record_reader *reader, struct decision_filter *filter, struct error *err)
{
    int r;
    do
        r = record_reader_read(reader, apply_filter, filter, err);
    while (r == 0 && wait_for_more());
    return r;
}

static int list(struct record_reader *reader, const struct log_options *options, struct error *err)
{
    const char *no_colour = getenv("NO_COLOR");
    struct log_listing listing = { .is_coloured =
                                       isatty(STDOUT_FILENO) && !(no_colour && *no_colour) };
    struct decision_filter filter = { options,
                                      options->json ? listing_print_json : listing_print_text,
                                      &listing };
    int r = options->json ? 0 : fit_columns(reader, filter, err);
    if (r < 0)
        return r;
    return options->follow ? follow(reader, &filter, err)
                           : record_reader_read_all(reader, apply_filter, &filter, err);
}

static int show(const struct record_source *source, const struct log_options *options,
                struct error *err)
{
    if (!source->has_denials || (!source->has_permits && !options->denied))
        log_warning("`include` leaves %s out of %s", source->has_denials ? "permits" : "denials",
                    source->path);
    AUTO_RECORD_READER struct record_reader reader = record_reader_of(source);
    int r = record_reader_start(&reader, options->all || options->run_id, err);
    if (r < 0 && !(r == -ENOENT && options->follow))
        return r;
    return options->summary ? summarise(&reader, options, err) : list(&reader, options, err);
}

static int find_run(const struct config *config, struct log_options *options, struct past_run *run,
                    struct error *err)
{
    AUTO(shelf_done) struct shelf shelf = SHELF_NONE;
    int r = shelf_open(config, &shelf, err);
    if (r == 0)
        r = past_run_choose(&shelf, options->run_word, PAST_RUN_HEAD, run, err);
    if (r == 0 && run->undone_run)
        return error_set(err, -EINVAL, "run %s was an undo, which decides nothing",
                         options->run_word);
    options->run_id = run->run_id;
    return r;
}

static int run(int argc, char **argv, struct error *err)
{
    struct log_options options = { 0 };
    AUTO(found_box_done) struct found_box box = { 0 };
    AUTO_CONFIG struct config *config = NULL;
    AUTO_RECORD_SOURCE struct record_source source = { 0 };
    /* For the widths of characters; records are UTF-8 whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    int r = parse_options(argc, argv, &options, err);
    if (r == 0)
        r = choice_find_box(&options.choice, &box, err);
    if (r == 0)
        r = config_load(box.config_file, &config, err);
    AUTO(past_run_done) struct past_run past = { 0 };
    if (r == 0 && options.run_word)
        r = find_run(config, &options, &past, err);
    if (r == 0)
        r = record_source_choose(config, &source, err);
    if (r == 0)
        r = show(&source, &options, err);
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
    .run = run,
};
