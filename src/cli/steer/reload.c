#include "cli/choice.h"
#include "cli/steer/client.h"
#include "cli/verb.h"
#include "lib/base/log.h"

static bool restarts;
static int run(struct verb_call *call, struct error *err)
{
    AUTO_STRINGS struct strings notices = { 0 };
    enum reload_manner manner = restarts ? RELOAD_ENDING_COMMANDS : RELOAD_AFTER_A_MOMENT;
    int r = choice_load_box(call, config_load_for_authoring, err)
                ?: client_reload(call->config, manner, true, &notices, err);
    if (r < 0)
        return r;
    log_each(LOG_AS_NOTICE, &notices);
    log_notice("the policy is in force");
    return 0;
}

const struct verb verb_reload = {
    .name = "reload",
    .arguments = CHOICE_ARGUMENTS " [--restart]",
    .summary = "Put the edited policy in force in a running box",
    .details = CHOICE_DETAILS
    "  --restart      end the commands that cannot go on under the new policy\n\n"
    "Rules that have not changed keep their history. If the policy does not load, or\n"
    "commands would have to end, nothing changes and the status is 1.\n",
    .grammar = TAKES_BOX,
    .options = OPTIONS({ "restart", .flag = &restarts }),
    .run = run,
};
