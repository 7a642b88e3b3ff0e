#include "cli/verb.h"

#include <stdio.h>

#include "cli/choice.h"
#include "cli/first_process.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

bool asks_for_help(const char *word)
{
    return text_equal(word, "--help") || text_equal(word, "-h");
}

static void print_usage(FILE *out, const struct verb *verb)
{
    fprintf(out, "Usage: box %s%s%s\n", verb->name, *verb->arguments ? " " : "", verb->arguments);
}

int run_verb(const struct verb *verb, int argc, char **argv)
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
