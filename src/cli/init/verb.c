#include "cli/init/init.h"

#include <getopt.h>
#include <stddef.h>

#include "cli/verb.h"

static int run(int argc, char **argv, struct error *err)
{
    static const struct option known[] = { { "dir", required_argument, NULL, 'd' }, { 0 } };
    const char *directory = NULL;
    for (int option; (option = getopt_long(argc, argv, ":", known, NULL)) != -1;) {
        if (option != 'd')
            return verb_refuse_option(option, argv, err);
        directory = optarg;
    }
    const char *agent = optind < argc ? argv[optind++] : NULL;
    if (optind < argc)
        return error_set(err, -EINVAL_USAGE, "unexpected argument %s", argv[optind]);
    if (agent && !init_knows_agent(agent))
        return error_set(err, -EINVAL_USAGE, "unknown agent %s", agent);
    return init_box(agent, directory, err);
}

const struct verb verb_init = {
    .name = "init",
    .arguments = "[claude|codex|shell] [--dir DIR]",
    .summary = "Write a box.toml and a policy for the project in this directory",
    .details = "  claude, codex  the agent to run; by default, the first of them on PATH\n"
               "  shell          no agent, only the box's shell\n"
               "  --dir DIR      where the files go, outside the project; by default\n"
               "                 $XDG_CONFIG_HOME/box/<project>-<agent>\n"
               "\nNo file is ever replaced.\n",
    .run = run,
};
