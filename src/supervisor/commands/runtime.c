#include "supervisor/commands/runtime.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "config/variables.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/random.h"
#include "lib/sys/helper.h"
#include "lib/sys/thread.h"
#include "lib/wire/shim.h"
#include "policy/decide.h"
#include "supervisor/peers/doorway.h"
#include "supervisor/peers/mcp/reader.h"
#include "supervisor/peers/setup.h"
#include "supervisor/project/project.h"
#include "supervisor/sandbox/process_view.h"

/* Above the ports that the kernel hands out, and those that servers usually ask for. */
enum {
    PORT_FIRST = 61000,
    PORT_CHOICES = 4096
};

/* Returns a descriptor that keeps the file's inode number from passing to an innocent file. */
static int add_authority(struct mediator_rules *rules, const struct source_file *file)
{
    if (!file->path)
        return -1;
    rules->authority_files[rules->authority_paths.count] =
        (struct file_identity){ file->device, file->inode };
    strings_add(&rules->authority_paths, file->path);
    return open(file->path, O_PATH | O_CLOEXEC);
}

static void pin_denied_paths(struct mediator_rules *rules, const struct processes *processes)
{
    FOR_EACH_PROCESS(process, processes) {
        for (size_t i = 0; i < process->grant_count; i++)
            if (process->grants[i].list == LIST_DENY)
                strings_add(&rules->pinned_paths, process->grants[i].path);
        const struct path_list *kept = &process->table->lists[LIST_DENY_WRITE];
        for (size_t i = 0; i < kept->count; i++)
            strings_add(&rules->pinned_paths, kept->entries[i].path);
    }
}

/* The mediator judges canonical paths, and ~/.aws is often a link. The file may not exist yet, so
 * each leading part of its path is resolved in turn. */
static void add_secret_file(struct mediator_rules *rules, const char *spelled)
{
    strings_add(&rules->secret_paths, spelled);
    for (const char *rest = spelled; *rest;) {
        rest = strchrnul(rest + 1, '/');
        AUTO_FREE char *leading = string_copy_n(spelled, (size_t)(rest - spelled));
        AUTO_FREE char *resolved = realpath(leading, NULL);
        AUTO_FREE char *path = resolved ? string_format("%s%s", resolved, rest) : NULL;
        if (path)
            strings_add_once(&rules->secret_paths, path);
    }
}

static void fill_rules(struct runtime *runtime, const struct stat *shim)
{
    const struct processes *processes = runtime->processes;
    struct mediator_rules *rules = &runtime->rules;
    *rules = (struct mediator_rules){ .enforcer = runtime->enforcer,
                                      .operator_home = runtime->config->home,
                                      .workspace = processes->agent.workspace,
                                      .box_dir = runtime->box_dir->root.path,
                                      .stand_in = identity_of(shim),
                                      .absences = &runtime->absences };
    seen_paths_init(&runtime->absences);
    runtime->held_config = add_authority(rules, &runtime->config->file);
    runtime->held_policy = add_authority(rules, &runtime->config->policy);
    AUTO_STRINGS struct strings secret_files = { 0 };
    setup_list_secret_files(runtime->config, &secret_files);
    for (size_t i = 0; i < secret_files.count; i++)
        add_secret_file(rules, secret_files.items[i]);
    for (size_t i = 0; i < processes->toolchain_count; i++)
        strings_extend(&rules->toolchain_paths, &processes->toolchains[i].way, 0);
    strings_extend(&rules->toolchain_paths, &processes->secret_source_code, 0);
    pin_denied_paths(rules, processes);
}

static int install_aliases(const struct runtime *runtime, struct error *err)
{
    AUTO_STRINGS struct strings names = { 0 };
    config_alias_names(runtime->config, &names);
    AUTO_FREE char *program = NULL;
    int r = helper_locate("shim", "box-shim", &program, err);
    return r < 0 ? r : box_dir_install_aliases(runtime->box_dir, program, &names, err);
}

int runtime_init(struct runtime *runtime, int receiver, struct error *err)
{
    AUTO_FREE char *preloaded = NULL;
    struct egress_setup setup = { runtime->config, runtime->enforcer, runtime->mcp,
                                  runtime->box_dir->trust.fd, receiver };
    int r = egress_configure(runtime->egress, &setup, &runtime->placeholders, &runtime->disclosures,
                             err);
    if (r == 0)
        r = helper_locate("shim", "box-preload.so", &preloaded, err);
    if (r == 0)
        r = install_aliases(runtime, err);
    if (r < 0)
        return r;
    /* The copy in box_dir is out of the workload's reach, and an upgrade does not replace it. */
    AUTO_FREE char *shim = path_join(runtime->box_dir->bin.path, "bash");
    struct stat status;
    if (stat(shim, &status) < 0)
        return error_system(err, -errno, "cannot examine %s", shim);
    struct project_watch *project;
    r = project_watch_new(runtime->processes->agent.workspace, runtime->config->home,
                          runtime->processes->agent.home, &project, err);
    if (r < 0)
        return r;

    runtime->shim = take_ptr(&shim);
    runtime->preloaded = take_ptr(&preloaded);
    runtime->certificate = path_join(runtime->box_dir->trust.path, "cert.pem");
    runtime->broker_socket = path_join(runtime->box_dir->root.path, SHIM_SOCKET_PATH);
    runtime->landlock_abi = sandbox_landlock_abi();
    uint16_t choice;
    random_bytes(&choice, sizeof(choice));
    for (int i = 0; i < PORT_COUNT; i++)
        runtime->ports[i] = (uint16_t)(PORT_FIRST + choice % PORT_CHOICES + i);
    runtime->ports[PORT_NAME_SERVER] = NAME_SERVER_PORT;
    fill_rules(runtime, &status);
    runtime->rules.project = project;
    resolve_tool_views(runtime);
    pthread_mutex_init(&runtime->lock, NULL);
    runtime->shared_network = BOX_NETWORK_NONE;
    return 0;
}

static void undo_init(struct runtime *runtime)
{
    strings_done(&runtime->trust.bundle_paths);
    strings_done(&runtime->trust.java_paths);
    runtime_close_network(runtime, &runtime->shared_network);
    view_done(&runtime->system_view);
    for (size_t i = 0; i < runtime->resolved_view_count; i++)
        view_done(&runtime->resolved_views[i].view);
    free(runtime->resolved_views);
    project_watch_free(runtime->rules.project);
    strings_done(&runtime->rules.authority_paths);
    strings_done(&runtime->rules.secret_paths);
    strings_done(&runtime->rules.pinned_paths);
    strings_done(&runtime->rules.toolchain_paths);
    seen_paths_done(&runtime->absences);
    fd_close(&runtime->held_config);
    fd_close(&runtime->held_policy);
    free(runtime->shim);
    free(runtime->preloaded);
    free(runtime->certificate);
    free(runtime->broker_socket);
}

void runtime_done(struct runtime *runtime)
{
    if (runtime->shim)
        undo_init(runtime);
    host_sockets_done(&runtime->sockets);
    strings_done(&runtime->placeholders);
    strings_done(&runtime->disclosures);
    egress_dismiss(runtime->egress);
    launcher_dismiss(runtime->launcher);
    mcp_readers_free(runtime->mcp);
    enforcer_free(runtime->enforcer);
}

int runtime_request_network(struct runtime *runtime, struct box_network *network, struct error *err)
{
    *network = BOX_NETWORK_NONE;
    return network_request(runtime->launcher, runtime->ports, PORT_COUNT, &network->network, err);
}

int runtime_connect_network(struct runtime *runtime, struct box_network *network, struct error *err)
{
    static const enum control_type kinds[PORT_DOORWAY] = {
        [PORT_PROXY] = CONTROL_ADD_PROXY,
        [PORT_RECEIVER] = CONTROL_ADD_RECEIVER,
        [PORT_NAME_SERVER] = CONTROL_ADD_NAME_SERVER,
    };
    int r = network_wait_ready(&network->network, err);
    if (r < 0)
        return r;
    for (int i = 0; i < PORT_DOORWAY; i++) {
        AUTO_CLOSE int listener = take_fd(&network->network.listeners[i]);
        r = egress_add_listener(runtime->egress, kinds[i], listener);
        if (r < 0)
            return error_system(err, r, "cannot reach the gateway");
        network->listener_ids[i] = r;
    }
    network->network.doorway =
        doorway_new(runtime->egress, take_fd(&network->network.listeners[PORT_DOORWAY]),
                    network->listener_ids[PORT_PROXY]);
    return 0;
}

void runtime_close_network(struct runtime *runtime, struct box_network *network)
{
    for (int i = 0; i < PORT_COUNT; i++)
        if (network->listener_ids[i] > 0)
            egress_remove_listener(runtime->egress, network->listener_ids[i]);
    doorway_free(network->network.doorway);
    network_done(&network->network);
    *network = BOX_NETWORK_NONE;
}

int runtime_shared_network(struct runtime *runtime, const struct network **ret, struct error *err)
{
    struct box_network *shared = &runtime->shared_network;
    int r = 0;
    AUTO_LOCK(&runtime->lock);
    if (shared->network.namespace < 0) {
        r = runtime_request_network(runtime, shared, err);
        if (r == 0)
            r = runtime_connect_network(runtime, shared, err);
        if (r < 0)
            runtime_close_network(runtime, shared);
    }
    *ret = &shared->network;
    return r;
}

/* Over plain TCP a client meets the server's own certificate. Otherwise the CA alone will do, and
 * is much quicker to load than the whole bundle. */
static const char *roots_for_commands(const struct runtime *runtime)
{
    AUTO_POLICY struct policy *policy = enforcer_retain_policy(runtime->enforcer);
    const struct strings *bundles = &runtime->trust.bundle_paths;
    return bundles->count > 0 && policy_names_action(policy, ACTION_TCP_CONNECT)
               ? bundles->items[0]
               : runtime->certificate;
}

void runtime_add_variables(const struct runtime *runtime, const struct egress_command *command,
                           const struct path_list *sockets, struct strings *variables)
{
    /* Given a user name alone, git asks for a password and Python sends neither. */
    AUTO_FREE char *user = command ? string_format("%s:box@", command->token) : string_copy("");
    AUTO_FREE char *proxy =
        string_format("http://%s127.0.0.1:%u", user, runtime->ports[PORT_PROXY]);
    const char *roots = command ? roots_for_commands(runtime) : runtime->certificate;
    variables_add_gateway(variables, proxy, roots);
    if (command)
        variables_add_certificate_overrides(variables, roots);
    /* Node needs no proxy, and some versions warn of this variable in every process. */
    if (!runtime->config->runs_any_program)
        strings_assign(variables, "NODE_USE_ENV_PROXY", "1");
    variables_add_receiver(variables, runtime->ports[PORT_RECEIVER]);
    host_sockets_add_variables(&runtime->sockets, sockets, variables);
}
