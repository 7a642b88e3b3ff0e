#include "cli/verb.h"
#include "cli/init/init.h"
#include "lib/base/memory.h"

static struct init_request request;

/* A box that is renewed stays the box of the same folder and agent. */
static void aim_at_existing_box(struct project *project, struct box_choice *choice,
                                struct found_box *box)
{
    if (!project_find_box(project, choice, box) || box->has_rivals)
        return;
    string_replace(&project->top, string_copy(box->top));
    *choice = (struct box_choice){ .agent = box->agent, .name = box->name };
}

static int run(struct verb_call *call, struct error *err)
{
    if (call->words.count > 0 && call->choice.agent)
        return error_set(err, -EINVAL_USAGE, "name an agent or give a command, not both");
    request.choice = call->choice;
    request.command = call->words;
    AUTO(project_done) struct project project = { 0 };
    int r = project_locate(&project, err);
    if (r == 0 && request.renews && !request.directory && request.command.count == 0)
        aim_at_existing_box(&project, &request.choice, &call->box);
    if (call->box.has_rivals)
        return error_set(err, -EINVAL_USAGE, "this project has several boxes; name the agent");
    return r ?: init_box(&project, &request, err);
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
    .grammar = TAKES_AGENT | TAKES_COMMAND,
    .options =
        OPTIONS({ "dir", .value = &request.directory }, { "offline", .flag = &request.is_offline },
                { "renew", .flag = &request.renews }),
    .run = run,
};
