#include "cli/choice.h"
#include "cli/init/git.h"
#include "cli/init/outdated.h"
#include "cli/verb.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "supervisor/run/supervisor.h"

static int run(struct verb_call *call, struct error *err)
{
    int r = choice_find_box_to_run(call, err);
    if (r < 0)
        return r == -ENOENT && call->choice.agent ? NEEDS_OTHER_VERBS : r;

    AUTO_FREE char *directory = call->choice.config_file ? NULL : realpath(".", NULL);
    AUTO_FREE char *options = found_box_as_options(&call->box);
    AUTO_FREE char *note = outdated_tell(call->box.config_file, true);
    int status = supervisor_run(&(struct run_request){ .config_file = call->box.config_file,
                                                       .arguments = &call->words,
                                                       .directory = directory,
                                                       .choice_words = call->box.words,
                                                       .choice_options = options,
                                                       .prepare_home = git_renew_settings },
                                err);
    if (status >= 0)
        outdated_note_told(note);
    /* Renewing drops the user's edits, and helps only if something of the machine's has gone. */
    if (status >= 0 || (!err->blames_machine && (call->choice.config_file || status != -ENOENT)))
        return status;
    log_error(err);
    if (err->blames_machine)
        log_notice("`box doctor` tells what this machine lacks, and the remedy");
    else
        log_notice("if the agent has moved or its key has another name, `box init %s --renew` "
                   "writes the box afresh",
                   call->box.words);
    return EXIT_REFUSED;
}

const struct verb verb_run = {
    .name = "run",
    .arguments = CHOICE_ARGUMENTS " [-- ARG...]",
    .summary = "Run an agent in this project's box, which is made if there is none",
    .details = CHOICE_DETAILS
    "\nAGENT is claude, codex, copilot, gemini, opencode, pi, shell or one of your own.\n"
    "Each ARG is added to the agent's command. The exit status is the agent's, 128 + N\n"
    "if signal N killed it, or 1 if Box refused or failed.\n",
    .grammar = TAKES_BOX | TAKES_COMMAND,
    .stray_advice = "the agent's arguments go after --",
    .run = run,
};
