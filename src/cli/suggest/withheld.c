#include "cli/suggest/withheld.h"

#include "config/paths.h"
#include "config/protected.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/decide/metadata_service.h"
#include "supervisor/files/probes.h"

static bool is_boxes_own(const struct config *config, const char *path)
{
    return path_is_within(path, config->box_dir) || text_equal(path, config->file.path) ||
           (config->policy.path && text_equal(path, config->policy.path));
}

bool path_is_start_up_file(const char *path)
{
    static const char *const programs[] = { "curl", "file", "jq", "python3" };
    for (size_t i = 0; i < ARRAY_LEN(programs); i++)
        if (is_start_up_probe(programs[i], path))
            return true;
    return false;
}

static const char *judge_file(const struct config *config, const struct strings *stores,
                              const struct request *request)
{
    AUTO_FREE char *path = path_expand(request->fs.path, config->home);
    if (!path || path_climbs(path))
        return "it is not a resolved path";
    bool only_reads = request->action == ACTION_FS_READ;
    if (path_find_tree(stores, path) || (!only_reads && credential_store_beneath(stores, path)))
        return "it would open a credential store";
    return is_boxes_own(config, path) ? "no policy can open Box's own files" : NULL;
}

static bool is_granted_a_store(const struct process_table *table, const struct strings *stores)
{
    for (int list = 0; list < LIST_COUNT; list++)
        for (size_t i = 0; list != LIST_DENY && i < table->lists[list].count; i++)
            if (path_find_tree(stores, table->lists[list].entries[i].path))
                return true;
    return false;
}

/* A program that no table names runs with the agent's grants. */
static const char *judge_spawn(const struct config *config, const struct strings *stores,
                               const char *program)
{
    bool has_table = false, has_store = false;
    for (size_t i = 0; i < config->server_count; i++) {
        if (text_equal(config->servers[i].command.items[0], program)) {
            has_table = true;
            has_store |= is_granted_a_store(&config->servers[i], stores);
        }
    }
    for (size_t i = 0; i < config->tool_count; i++) {
        if (text_equal(path_last_name(config->tools[i].command.items[0]), program)) {
            has_table = true;
            has_store |= is_granted_a_store(&config->tools[i], stores);
        }
    }
    if (!has_table && config->agent)
        has_store = is_granted_a_store(config->agent, stores);
    return has_store ? "its sandbox is granted a credential store" : NULL;
}

const char *withheld_as_dangerous(const struct config *config, const struct strings *stores,
                                  const struct request *request)
{
    if (request->action <= ACTION_FS_OTHER)
        return judge_file(config, stores, request);
    if (request->action == ACTION_SHELL_SPAWN)
        return judge_spawn(config, stores, request->shell.program);
    return request_is_for_metadata_service(request)
               ? "a cloud's metadata service hands out credentials"
               : NULL;
}
