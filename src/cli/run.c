#include <getopt.h>

#include "cli/verb.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "supervisor/run/supervisor.h"

static int run(int argc, char **argv, struct error *err)
{
    static const struct option options[] = { { "config", required_argument, NULL, 'c' }, { 0 } };
    const char *config_file = NULL;
    int after_options = optind;
    for (int option; (option = getopt_long(argc, argv, "+:", options, NULL)) != -1;) {
        if (option != 'c')
            return verb_refuse_option(option, argv, err);
        config_file = optarg;
        after_options = optind;
    }
    if (!config_file)
        return error_set(err, -EINVAL_USAGE, "--config is required");
    if (optind < argc && optind == after_options)
        return error_set(err, -EINVAL_USAGE, "the agent's arguments go after --");

    AUTO_STRINGS struct strings arguments = { 0 };
    for (int i = optind; i < argc; i++) {
        if (!text_is_utf8(slice_of_string(argv[i])))
            return error_set(err, -EINVAL_USAGE, "the argument \"%s\" is not UTF-8", argv[i]);
        strings_add(&arguments, argv[i]);
    }
    int status = supervisor_run(config_file, &arguments, err);
    if (status >= 0 || !err->blames_machine)
        return status;
    log_error(err);
    log_notice("`box doctor` tells what this machine lacks, and the remedy");
    return EXIT_REFUSED;
}

const struct verb verb_run = {
    .name = "run",
    .arguments = "--config FILE [-- ARG...]",
    .summary = "Run the agent that a box.toml describes",
    .details = "  --config FILE  the box's box.toml\n\n"
               "Each ARG is added to the agent's command. The exit status is the agent's, 128 + N\n"
               "if signal N killed it, or 1 if Box refused or failed.\n",
    .run = run,
};
