/* `[shell] toolchains`, checked against the host. Commands read a toolchain with no decision, so
 * it must hold nothing private, and no sandbox may change what it is. */
#include <errno.h>

#include "config/judge.h"
#include "config/paths.h"
#include "config/protected.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* Files in which a toolchain's own manager keeps a token. */
static char *find_token_file(const char *directory)
{
    static const char *const names[] = {
        "credentials", "credentials.toml", ".npmrc", ".pypirc", ".netrc", ".git-credentials",
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *path = path_join(directory, names[i]);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
            return take_ptr(&path);
    }
    return NULL;
}

static int check_content(const struct judge *judge, const char *path)
{
    const struct config *config = judge->config;
    /* What lies in /usr is there anyway, and other programs are kept in /opt. */
    bool is_for_programs = path_is_within(path, "/usr") || path_is_within(path, "/opt");
    const char *reason = is_for_programs ? NULL : protected_system_reason(path, LIST_READ);
    if (reason)
        return error_set(judge->err, -EPERM, "%s: %s", path, reason);
    if (path_overlaps(path, "/proc") || path_overlaps(path, "/dev"))
        return error_set(judge->err, -EPERM, "each sandbox has a /proc and a /dev of its own");
    const char *store = path_find_tree(judge->credential_stores, path);
    if (store)
        return error_set(judge->err, -EPERM, "it is in the credential store %s", store);
    AUTO_FREE char *token_file = find_token_file(path);
    store = credential_store_beneath(judge->credential_stores, path) ?: token_file;
    if (store)
        return error_set(judge->err, -EPERM,
                         "it holds a credential store, %s; name only the folders needed", store);
    const char *own[] = { config->box_dir, config->file.path, config->policy.path };
    for (size_t i = 0; i < ARRAY_LEN(own); i++)
        if (own[i] && path_overlaps(path, own[i]))
            return error_set(judge->err, -EPERM, "it would expose this box's own %s", own[i]);
    return 0;
}

static int check_kind(const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_system(err, -errno, "%s", path);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return error_set(err, -EINVAL, "%s is neither a folder nor a regular file", path);
    if (path_is_within(path, "/etc") && !path_is_public(path))
        return error_set(err, -EPERM, "only some users may read %s", path);
    return 0;
}

int toolchain_check(const struct config *config, const char *path, struct error *err)
{
    AUTO_STRINGS struct strings stores = { 0 };
    credential_stores_find(config, &stores);
    const struct judge judge = { .config = config, .credential_stores = &stores, .err = err };
    return check_content(&judge, path) ?: check_kind(path, err);
}

static int check_unwritable(const struct judge *judge, const struct processes *processes,
                            const char *path)
{
    const struct process *agent = &processes->agent;
    if (path_overlaps(path, agent->workspace))
        return error_set(judge->err, -EPERM,
                         "commands can write the workspace %s, and so change %s; programs there "
                         "run without an entry",
                         agent->workspace, path);
    if (!text_equal(agent->canonical_home, judge->config->home) &&
        path_overlaps(path, agent->canonical_home))
        return error_set(judge->err, -EPERM,
                         "commands can write the agent's home %s, and so change %s; programs there "
                         "run without an entry",
                         agent->canonical_home, path);
    FOR_EACH_PROCESS(process, processes)
        for (size_t i = 0; i < process->grant_count; i++)
            if (list_writes(process->grants[i].list) &&
                path_overlaps(path, process->grants[i].path))
                return error_set(judge->err, -EPERM, "`%s` can write %s, and so change %s",
                                 process->table->title, process->grants[i].path, path);
    return 0;
}

static int judge_toolchain(const struct judge *judge, const struct processes *processes,
                           struct toolchain *toolchain)
{
    const char *spelled = toolchain->entry->path;
    toolchain->canonical = path_resolve_noting_links(spelled, &toolchain->way);
    /* One that is missing today is checked too, or a sandbox could make it for the next run. */
    AUTO_FREE char *path = path_resolve_existing(spelled);
    int r = check_content(judge, path);
    if (r == 0 && toolchain->canonical)
        r = check_kind(path, judge->err);
    strings_add(&toolchain->way, path);
    for (size_t i = 0; r == 0 && i < toolchain->way.count; i++)
        r = check_unwritable(judge, processes, toolchain->way.items[i]);
    return r;
}

int judge_toolchains(const struct judge *judge, struct processes *processes)
{
    const struct path_list *list = &judge->config->toolchains;
    for (size_t i = 0; i < list->count; i++) {
        struct toolchain *toolchain =
            ARRAY_APPEND(processes->toolchains, processes->toolchain_count);
        toolchain->entry = &list->entries[i];
        int r = judge_toolchain(judge, processes, toolchain);
        if (r < 0)
            return error_set(judge->err, r,
                             "`[shell]` toolchain \"%.1024s\" is refused: %s (%s:%u)",
                             toolchain->entry->spelling, judge->err->text,
                             judge->config->file_as_typed, toolchain->entry->line);
    }
    return 0;
}
