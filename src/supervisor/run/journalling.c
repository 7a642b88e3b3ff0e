#include "supervisor/run/journalling.h"

#include <inttypes.h>

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/git/repository.h"
#include "supervisor/journal/journal.h"
#include "supervisor/records/assemble.h"

enum {
    TREES_NAMED_MAX = 8
};

/* Without native policy, the kernel lets a process write under its grants with no call to Box. */
static bool writes_unseen(const struct process *process, const char *workspace)
{
    for (size_t i = 0; !process->table->native_policy && i < process->grant_count; i++) {
        const struct grant *grant = &process->grants[i];
        if ((grant->list == LIST_WRITE || grant->list == LIST_WRITE_FILE) &&
            path_overlaps(grant->path, workspace))
            return true;
    }
    return false;
}

int journalling_start(struct runtime *runtime, const struct run_request *request, struct error *err)
{
    const struct config *config = runtime->config;
    if (!config->journal.is_enabled)
        return 0;
    const struct processes *processes = runtime->processes;
    const char *workspace = processes->agent.workspace;
    AUTO_STRINGS struct strings writers = { 0 };
    FOR_EACH_PROCESS(process, processes)
        if (writes_unseen(process, workspace))
            strings_add(&writers, process->table->title);
    AUTO_FREE char *unseen = writers.count > 0 ? strings_join(&writers, " or ") : NULL;
    if (unseen)
        log_warning("undo is partial: %s can write to the workspace unseen, without "
                    "`native-filesystem-policy`",
                    unseen);

    AUTO_STRINGS struct strings words = { 0 };
    bool has_name = request->choice_words[0] != '-';
    strings_add(&words, has_name ? request->choice_words : config->agent->command.items[0]);
    strings_extend(&words, request->arguments, 0);
    AUTO_FREE char *title = strings_join(&words, " ");
    AUTO_FREE char *repository = repository_outer_directory(workspace);
    return journal_open(&(struct journal_setup){ .box_dir = runtime->box_dir->root.path,
                                                 .workspace = workspace,
                                                 .repository = repository,
                                                 .settings = &config->journal,
                                                 .run_id = telemetry_run_id(runtime->telemetry),
                                                 .title = title,
                                                 .unseen_writer = unseen },
                        &runtime->rules.journal, err);
}

void journalling_end(struct runtime *runtime, const char *choice_options)
{
    struct journal_totals totals = { 0 };
    journal_close(take_ptr(&runtime->rules.journal), &totals);
    for (size_t i = 0; i < totals.given_up.count && i < TREES_NAMED_MAX; i++)
        log_notice("the journal had no room for %s/, so `box undo` leaves that as it is",
                   totals.given_up.items[i]);
    if (totals.given_up.count > TREES_NAMED_MAX)
        log_notice("`box diff` names %zu more such trees", totals.given_up.count - TREES_NAMED_MAX);
    strings_done(&totals.given_up);
    AUTO_FREE char *files =
        string_format("%" PRId64 " file%s%s", totals.changed_count,
                      totals.changed_count == 1 ? "" : "s", totals.changed_git ? " and .git" : "");
    if (totals.changed_count > 0 || totals.changed_git)
        log_notice("%s changed; see `box diff %s` or `box undo %s`",
                   totals.changed_count > 0 ? files : "only .git", choice_options, choice_options);
}
