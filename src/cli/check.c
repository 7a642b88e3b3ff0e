#include <stdio.h>

#include "cli/choice.h"
#include "cli/init/outdated.h"
#include "cli/verb.h"
#include "supervisor/run/supervisor.h"

static int check(struct verb_call *call, struct error *err)
{
    int r = choice_find_box(call, err) ?: supervisor_check(call->box.config_file, err);
    if (r < 0)
        return r;
    free(outdated_tell(call->box.config_file, false));
    puts("ok");
    return 0;
}

const struct verb verb_check = {
    .name = "check",
    .arguments = CHOICE_ARGUMENTS,
    .summary = "Check a box and show its grants, without running it",
    .details = CHOICE_DETAILS
    "\nChecks box.toml, the policy, the credentials and box_dir as `box run` does, and\n"
    "lists every grant in full. Creates nothing and starts nothing, so it does not try\n"
    "the kernel's features, credsd or the history's content. The exit status is 0 or 1.\n",
    .grammar = TAKES_BOX,
    .run = check,
};
