#include "cli/verb.h"
#include "cli/choice.h"
#include "cli/init/init.h"
#include "lib/base/memory.h"

static int read_options(int argc, char **argv, struct init_request *request, struct error *err)
{
    static const struct option known[] = { { "dir", required_argument, NULL, 'd' },
                                           { "name", required_argument, NULL, 'n' },
                                           { "offline", no_argument, NULL, 'o' },
                                           { "renew", no_argument, NULL, 'r' },
                                           { 0 } };
    for (int option; (option = getopt_long(argc, argv, CHOICE_OPTION_STRING, known, NULL)) != -1;) {
        int r = 0;
        if (option == 'd')
            request->directory = optarg;
        else if (option == 'o' || option == 'r')
            *(option == 'o' ? &request->is_offline : &request->renews) = true;
        else
            r = choice_take_option(&request->choice, option, argv, err);
        if (r < 0)
            return r;
    }
    if (optind < argc && request->choice.agent)
        return error_set(err, -EINVAL_USAGE, "name an agent or give a command, not both");
    return choice_take_rest(argc, argv, &request->command, err);
}

/* A box that is renewed stays the box of the same folder and agent. */
static void aim_at_existing_box(struct project *project, struct box_choice *choice,
                                struct found_box *box)
{
    if (!project_find_box(project, choice, box) || box->has_rivals)
        return;
    free(project->top);
    project->top = string_copy(box->top);
    *choice = (struct box_choice){ .agent = box->agent, .name = box->name };
}

static int run(int argc, char **argv, struct error *err)
{
    struct init_request request = { 0 };
    AUTO(project_done) struct project project = { 0 };
    AUTO(found_box_done) struct found_box box = { 0 };
    int r = read_options(argc, argv, &request, err);
    if (r == 0)
        r = project_locate(&project, err);
    if (r == 0 && request.renews && !request.directory && request.command.count == 0)
        aim_at_existing_box(&project, &request.choice, &box);
    if (r == 0 && box.has_rivals)
        r = error_set(err, -EINVAL_USAGE, "this project has several boxes; name the agent");
    if (r == 0)
        r = init_box(&project, &request, err);
    strings_done(&request.command);
    return r;
}

const struct verb verb_init = {
    .name = "init",
    .arguments = "[AGENT] [--name NAME] [--dir DIR] [--offline] [--renew] "
                 "[-- COMMAND...]",
    .summary = "Write a box for the project that this directory is in",
    .details = "  AGENT        claude, codex, copilot, gemini, opencode, pi or a preset of yours;\n"
               "               by default, the first of them on PATH\n"
               "  shell        no agent, only the box's shell\n"
               "  COMMAND      any other agent; `box run` then knows it by its program's name\n"
               "  --name NAME  make a second box for the same agent\n"
               "  --dir DIR    where the files go, outside the project; by default\n"
               "               $XDG_CONFIG_HOME/box/<project>-<agent>\n"
               "  --offline    leave the package registries closed\n"
               "  --renew      write an existing box afresh, keeping its old files as *.old\n",
    .run = run,
};
