#include "cli/verb.h"
#include "cli/choice.h"
#include "cli/log/reader.h"
#include "cli/suggest/suggest.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "supervisor/run/sources.h"

static int write_rules(struct sources *sources, struct buffer *rules, struct error *err)
{
    AUTO_RECORD_SOURCE struct record_source source = { 0 };
    AUTO_RECORD_READER struct record_reader reader = record_reader_of(&source);
    int r = record_source_choose(sources->config, &source, err);
    if (r < 0)
        return r;
    if (!source.has_denials)
        return error_set(err, -ENOENT, "`include` leaves denials out of %s", source.path);
    r = record_reader_start(&reader, false, err);
    if (r < 0)
        return r;

    struct suggestions *suggestions = suggestions_new(sources->config, sources->policy);
    r = record_reader_read_all(&reader, suggestions_add, suggestions, err);
    suggestions_write(suggestions, rules);
    suggestions_free(suggestions);
    return r;
}

static int run(int argc, char **argv, struct error *err)
{
    AUTO(found_box_done) struct found_box box = { 0 };
    AUTO(sources_done) struct sources sources = { 0 };
    AUTO_BUFFER struct buffer rules = buffer_with_limit(POLICY_BYTES_MAX);
    int r = choice_read_box(argc, argv, &box, err);
    if (r == 0)
        r = sources_load(&sources, box.config_file, err);
    if (r == 0)
        r = write_rules(&sources, &rules, err);
    if (r < 0)
        return r;
    if (rules.len == 0)
        log_notice("nothing to suggest from the latest run");
    else if (!sources.config->policy.path)
        log_notice("%s names no `policy` file to put these rules in", box.config_file);
    r = file_write_all(STDOUT_FILENO, buffer_slice(&rules));
    return r < 0 ? error_system(err, r, "cannot write the rules") : 0;
}

const struct verb verb_policy_suggest = {
    .name = "policy suggest",
    .arguments = CHOICE_ARGUMENTS,
    .summary = "Print permits for what the latest run was denied by default",
    .details = CHOICE_DETAILS
    "\nEach rule names exactly what was refused. Read them, and add to the policy those\n"
    "that the task needs. A program stops at its first refusal, so a task can take\n"
    "several rounds. No file is changed, and nothing is suggested against a forbid or\n"
    "for a credential store.\n",
    .run = run,
};
