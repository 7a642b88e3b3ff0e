#include <stdio.h>

#include "cli/verb.h"
#include "supervisor/run/supervisor.h"

static int check(int argc, char **argv, struct error *err)
{
    const char *config_file;
    int r = verb_read_config_option(argc, argv, &config_file, err);
    if (r == 0)
        r = supervisor_check(config_file, err);
    if (r == 0)
        puts("ok");
    return r;
}

const struct verb verb_check = {
    .name = "check",
    .arguments = "--config FILE",
    .summary = "Check a box and show its grants, without running it",
    .details =
        "  --config FILE  the box's box.toml\n\n"
        "Checks box.toml, the policy, the credentials and box_dir as `box run` does, and\n"
        "prints the same disclosure. Creates nothing and starts nothing, so it does not try\n"
        "the kernel's features, credsd or the history's content. The exit status is 0 or 1.\n",
    .run = check,
};
