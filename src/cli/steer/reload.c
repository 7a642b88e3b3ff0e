#include "cli/choice.h"
#include "cli/steer/client.h"
#include "cli/verb.h"
#include "lib/base/log.h"

static int run(int argc, char **argv, struct error *err)
{
    static const struct option known[] = { CHOICE_OPTIONS,
                                           { "restart", no_argument, NULL, 'r' },
                                           { 0 } };
    struct box_choice choice = { 0 };
    enum reload_manner manner = RELOAD_AFTER_A_MOMENT;
    int r = 0;
    for (int option;
         r == 0 && (option = getopt_long(argc, argv, CHOICE_OPTION_STRING, known, NULL)) != -1;) {
        if (option == 'r')
            manner = RELOAD_ENDING_COMMANDS;
        else
            r = choice_take_option(&choice, option, argv, err);
    }
    AUTO_CONFIG struct config *config = NULL;
    AUTO_STRINGS struct strings notices = { 0 };
    if (r == 0)
        r = choice_take_rest(argc, argv, NULL, err);
    if (r == 0)
        r = client_load_config(&choice, &config, err);
    if (r == 0)
        r = client_reload(config, manner, &notices, err);
    if (r < 0)
        return r;
    for (size_t i = 0; i < notices.count; i++)
        log_notice("%s", notices.items[i]);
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
    .run = run,
};
