#include "cli/choice.h"
#include "cli/init/git.h"
#include "cli/init/init.h"
#include "cli/init/outdated.h"
#include "cli/verb.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "supervisor/run/supervisor.h"

static int read_options(int argc, char **argv, struct box_choice *choice, struct strings *arguments,
                        struct error *err)
{
    static const struct option known[] = { CHOICE_OPTIONS, { 0 } };
    for (int option; (option = getopt_long(argc, argv, CHOICE_OPTION_STRING, known, NULL)) != -1;) {
        bool is_stray = (choice->agent || choice->config_file) && (option == 1 || option == '?');
        int r = choice_take_option(choice, option, argv, err);
        if (r < 0)
            return is_stray ? error_wrap(err, r, "the agent's arguments go after --") : r;
    }
    return choice_take_rest(argc, argv, arguments, err);
}

static int find_or_make_box(const struct box_choice *choice, struct found_box *box,
                            struct error *err)
{
    int r = choice_find_box(choice, box, err);
    if (r != -ENOENT || !choice->agent)
        return r;
    AUTO(project_done) struct project project = { 0 };
    r = project_locate(&project, err);
    /* An agent can make a repository, and must not get out of its policy that way. */
    AUTO(found_box_done) struct found_box outer = { 0 };
    if (r == 0 && project_find_outer_box(&project, choice, &outer))
        return error_set(err, -EEXIST,
                         "%s is a repository inside %s, which has a box; run that from there, or "
                         "give this one its own with `box init %s`",
                         project.top, outer.top, outer.words);
    if (r == 0)
        r = init_box(&project, &(struct init_request){ .choice = *choice, .is_for_run = true },
                     err);
    return r < 0 ? r : choice_find_box(choice, box, err);
}

static int run(int argc, char **argv, struct error *err)
{
    struct box_choice choice = { 0 };
    AUTO_STRINGS struct strings arguments = { 0 };
    AUTO(found_box_done) struct found_box box = { 0 };
    int r = read_options(argc, argv, &choice, &arguments, err);
    if (r == 0)
        r = find_or_make_box(&choice, &box, err);
    if (r < 0)
        return r;

    AUTO_FREE char *directory = choice.config_file ? NULL : realpath(".", NULL);
    AUTO_FREE char *note = outdated_tell_once(box.config_file);
    int status = supervisor_run(&(struct run_request){ .config_file = box.config_file,
                                                       .arguments = &arguments,
                                                       .directory = directory,
                                                       .choice_words = box.words,
                                                       .prepare_home = git_renew_settings },
                                err);
    if (status >= 0)
        outdated_note_told(note);
    /* A box that is merely running already needs no renewal. */
    if (status >= 0 || (!err->blames_machine && (choice.config_file || status == -EWOULDBLOCK)))
        return status;
    log_error(err);
    if (err->blames_machine)
        log_notice("`box doctor` tells what this machine lacks, and the remedy");
    else
        log_notice("if the agent has moved or its key has another name, `box init %s --renew` "
                   "writes the box afresh",
                   box.words);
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
    .run = run,
};
