#include <stdio.h>

#include "cli/choice.h"
#include "cli/first_process.h"
#include "cli/verb.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

static const struct verb *const verbs[] = {
    &verb_init,
    &verb_run,
    &verb_watch,
    &verb_allow,
    &verb_reload,
    &verb_port,
    &verb_shell,
    &verb_list,
    &verb_check,
    &verb_log,
    &verb_diff,
    &verb_undo,
    &verb_runs,
    &verb_policy_check,
    &verb_policy_generate_schema,
    &verb_policy_library,
    &verb_policy_replay,
    &verb_policy_suggest,
    &verb_doctor,
    NULL,
};

static bool asks_for_help(const char *word)
{
    return text_equal(word, "--help") || text_equal(word, "-h");
}

/* Lists the verbs whose names start with `prefix`, and returns their number. */
static int print_verbs(FILE *out, const char *prefix)
{
    int count = 0;
    for (const struct verb *const *verb = verbs; *verb; verb++) {
        if (!text_starts_with((*verb)->name, prefix))
            continue;
        if (count++ == 0)
            fputs("Usage: box <verb> [options]\n\n", out);
        fprintf(out, "  %-24s%s\n", (*verb)->name, (*verb)->summary);
    }
    if (count > 0)
        fputs("\n`box <verb> --help` describes a verb; `box --version` prints the version.\n", out);
    return count;
}

/* How many words of the command line name `verb`, or 0. */
static int match(const struct verb *verb, int argc, char **argv)
{
    struct slice rest = slice_of_string(verb->name), first;
    if (!slice_take_until(&rest, ' ', &first))
        return argc > 0 && slice_is(rest, argv[0]);
    return argc > 1 && slice_is(first, argv[0]) && slice_is(rest, argv[1]) ? 2 : 0;
}

static void print_usage(FILE *out, const struct verb *verb)
{
    fprintf(out, "Usage: box %s%s%s\n", verb->name, *verb->arguments ? " " : "", verb->arguments);
}

static int run_verb(const struct verb *verb, int argc, char **argv)
{
    for (int i = 1; i < argc && !text_equal(argv[i], "--"); i++) {
        if (asks_for_help(argv[i])) {
            print_usage(stdout, verb);
            printf("\n%s.\n\n%s", verb->summary, verb->details);
            return 0;
        }
    }
    struct error err = { 0 };
    struct verb_call call = { 0 };
    int status = first_process_step_aside(&err) ?: verb_call_read(verb, argc, argv, &call, &err) ?: verb->run(&call, &err);
    strings_done(&call.words);
    found_box_done(&call.box);
    config_free(call.config);
    if (status >= 0)
        return status;
    log_error(&err);
    if (status != -EINVAL_USAGE)
        return EXIT_REFUSED;
    print_usage(stderr, verb);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    for (const struct verb *const *verb = verbs; *verb; verb++) {
        int words = match(*verb, argc - 1, argv + 1);
        if (words > 0)
            return run_verb(*verb, argc - words, argv + words);
    }
    if (argc == 2 && text_equal(argv[1], "--version")) {
        puts("strands-box " BOX_VERSION);
        return 0;
    }
    if (argc > 1 && argc < 4 && asks_for_help(argv[argc - 1]) &&
        print_verbs(stdout, argc == 3 ? argv[1] : "") > 0)
        return 0;
    if (argc > 1)
        log_notice("error: unknown verb \"%s\"", argv[1]);
    print_verbs(stderr, "");
    return EXIT_USAGE;
}
