#include "supervisor/run/schema.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"
#include "policy/catalog.h"
#include "policy/policy.h"
#include "supervisor/peers/mcp/inquiry.h"
#include "supervisor/peers/mcp/reader.h"
#include "supervisor/peers/setup.h"
#include "supervisor/run/self.h"

#define CANNOT_DISCOVER "cannot discover MCP server \"%s\""

struct errand {
    struct config config; /* borrows from the loaded one, but for `routes` and `box_dir` */
    struct strings servers;
    struct processes processes;
    struct policy *policy;
    struct box_dir *box_dir;
    struct runtime runtime;
    int signals;
};

/* A stdio server may want a route's placeholder, but a missing key that only the agent needs must
 * not get in the way. */
static void choose_routes(struct errand *errand, const struct config *loaded)
{
    errand->config.routes = NULL;
    errand->config.route_count = 0;
    for (size_t i = 0; i < loaded->route_count; i++) {
        struct config alone = *loaded;
        alone.routes = &loaded->routes[i];
        alone.route_count = 1;
        AUTO_STRINGS struct strings unused = { 0 };
        struct error ignored;
        struct route route = loaded->routes[i];
        route.secret.inject_always |= route.is_mcp;
        if (route.is_mcp ||
            (loaded->server_count > 0 && setup_check(&alone, &unused, &ignored) == 0))
            *ARRAY_APPEND(errand->config.routes, errand->config.route_count) = route;
    }
}

static void append_permits(struct buffer *text, const struct route *route)
{
    struct mcp_endpoint endpoint;
    struct error told_later;
    if (mcp_find_endpoint(route, &endpoint, &told_later) < 0)
        return;
    buffer_printf(text,
                  "\npermit(principal, action == Box::Action::\"net:connect\", resource) when { "
                  "context.input.port == %u && context.input.host == ",
                  endpoint.port);
    literal_append_string(text, slice_of_string(endpoint.host));
    buffer_append_string(text, " };\n");
}

static int load_policy(struct errand *errand, struct slice authored, struct error *err)
{
    const struct config *config = &errand->config;
    AUTO_BUFFER struct buffer text = buffer_with_limit(POLICY_BYTES_MAX);
    buffer_append(&text, authored.ptr, authored.len);
    for (size_t i = 0; i < config->route_count; i++)
        if (config->routes[i].is_mcp)
            append_permits(&text, &config->routes[i]);
    AUTO_STRINGS struct strings warnings = { 0 };
    struct policy_source source = { .path = config->policy.path ?: config->file.path,
                                    .text = buffer_slice(&text),
                                    .home = config->home_as_given,
                                    .canonical_home = config->home,
                                    .mcp_servers = &errand->servers };
    return policy_load(&source, &warnings, &errand->policy, err);
}

/* A stdio server reaches what the box's policy lets it reach. While that is still being written,
 * it reaches nothing. */
static int install_policy(struct errand *errand, struct error *err)
{
    int r = -1;
    if (errand->config.server_count > 0 &&
        (r = load_policy(errand, buffer_slice(&errand->config.policy.text), err)) < 0)
        log_warning("the policy does not load, so the stdio servers get no network");
    if (r < 0 && (r = load_policy(errand, slice_of("", 0), err)) < 0)
        return r;
    struct runtime *runtime = &errand->runtime;
    r = enforcer_new(&(struct enforcer_options){ .policy = errand->policy }, &runtime->enforcer,
                     err);
    return r < 0 ? r
                 : mcp_readers_start(&errand->config, runtime->enforcer, NULL, &runtime->mcp, err);
}

static int watch_signals(struct errand *errand, struct error *err)
{
    sigset_t ending = SIGNAL_SET(SIGHUP, SIGINT, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    errand->signals = signalfd(-1, &ending, SFD_CLOEXEC);
    return errand->signals < 0 ? error_system(err, -errno, "cannot watch for signals") : 0;
}

static int make_box_dir(struct errand *errand, struct error *err)
{
    char path[] = "/tmp/box-schema-XXXXXX";
    if (!mkdtemp(path) || !(errand->config.box_dir = realpath(path, NULL)))
        return error_system(err, -errno, "cannot create a directory in /tmp");
    return box_dir_open(&errand->config, true, &errand->box_dir, err);
}

static int start(struct errand *errand, const struct config *loaded, struct error *err)
{
    struct runtime *runtime = &errand->runtime;
    struct inheritance inheritance;
    int r;
    /* The loaded configuration is judged, so that its own box_dir is closed to the servers. */
    if ((r = self_prepare(&inheritance, &runtime->launcher, err)) < 0 ||
        (r = watch_signals(errand, err)) < 0 ||
        (r = processes_judge_servers(loaded, &errand->processes, err)) < 0 ||
        (r = make_box_dir(errand, err)) < 0 || (r = install_policy(errand, err)) < 0)
        return r;
    runtime->config = &errand->config;
    runtime->processes = &errand->processes;
    runtime->box_dir = errand->box_dir;
    runtime->operator_umask = inheritance.umask;
    if ((r = egress_start(&runtime->egress, err)) < 0 || (r = runtime_init(runtime, -1, err)) < 0 ||
        (loaded->server_count > 0 &&
         (r = launcher_wait_ready(runtime->launcher, errand->box_dir->run.path, err)) < 0))
        return r;
    launcher_disclose(runtime->launcher);
    return egress_wait_ready(runtime->egress, err);
}

static void finish(struct errand *errand)
{
    struct runtime *runtime = &errand->runtime;
    runtime_done(runtime);
    egress_stop(runtime->egress);
    launcher_stop(runtime->launcher);
    box_dir_free(errand->box_dir);
    if (errand->config.box_dir)
        file_remove_tree(errand->config.box_dir);
    fd_close(&errand->signals);
    policy_free(errand->policy);
    processes_done(&errand->processes);
    strings_done(&errand->servers);
    free(errand->config.routes);
    free(errand->config.box_dir);
}

/* Exactly one of `process` and `route` is given. */
static int append_server(struct errand *errand, const struct process *process,
                         const struct route *route, struct buffer *schema, struct error *err)
{
    const char *name = process ? process->table->name : route->name;
    struct catalog *catalog = NULL;
    int r = mcp_inquire(&errand->runtime, process, route, errand->signals, &catalog, err);
    if (r < 0)
        return error_wrap(err, r, CANNOT_DISCOVER, name);
    catalog_append_schema(schema, catalog);
    catalog_free(catalog);
    return schema->overflowed
               ? error_set(err, -E2BIG, CANNOT_DISCOVER ": the schema would be larger than %zu MiB",
                           name, schema->max_len / MIB)
               : 0;
}

int schema_append_servers(const char *config_file, struct buffer *schema, struct error *err)
{
    AUTO_CONFIG struct config *loaded = NULL;
    int r = config_load_for_authoring(config_file, &loaded, err);
    if (r < 0)
        return r;
    AUTO(finish) struct errand errand = { .config = *loaded, .signals = -1 };
    errand.config.box_dir = NULL;
    errand.config.agent = NULL;
    choose_routes(&errand, loaded);
    if ((r = mcp_list_servers(loaded, &errand.servers, err)) < 0 || errand.servers.count == 0)
        return r;

    r = start(&errand, loaded, err);
    for (size_t i = 0; r == 0 && i < errand.processes.server_count; i++)
        r = append_server(&errand, &errand.processes.servers[i], NULL, schema, err);
    for (size_t i = 0; r == 0 && i < errand.config.route_count; i++)
        if (errand.config.routes[i].is_mcp)
            r = append_server(&errand, NULL, &errand.config.routes[i], schema, err);
    return r;
}
