/* box-verbs, which `box` becomes for all that a supervisor has no need of. Its first argument is
 * the path of that `box`. */
#include <stdio.h>
#include <unistd.h>

#include "cli/choice.h"
#include "cli/init/init.h"
#include "cli/verb.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/sys/helper.h"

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

static char **command_line;

/* `box run` has found no box. Once there is one, it starts afresh. */
static int make_box_for_run(struct verb_call *call, struct error *err)
{
    const struct box_choice *choice = &call->choice;
    AUTO(project_done) struct project project = { 0 };
    int r = project_locate(&project, err);
    if (r == 0)
        r = init_box(&project, &(struct init_request){ .choice = *choice, .is_for_run = true },
                     err);
    if (r < 0 || (r = choice_find_box_to_run(call, err)) < 0)
        return r;
    fflush(NULL);
    execv(helper_box_program, command_line);
    return error_system(err, -errno, "cannot run %s", helper_box_program);
}

int main(int argc, char **argv)
{
    helper_box_program = argv[0];
    command_line = argv;
    struct verb first_run = verb_run;
    first_run.run = make_box_for_run;
    for (const struct verb *const *verb = verbs; *verb; verb++) {
        int words = match(*verb, argc - 1, argv + 1);
        if (words > 0)
            return run_verb(*verb == &verb_run ? &first_run : *verb, argc - words, argv + words);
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
