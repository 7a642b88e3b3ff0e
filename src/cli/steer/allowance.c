#include "cli/steer/allowance.h"

#include <sys/stat.h>

#include "cli/log/reader.h"
#include "cli/suggest/proposal.h"
#include "cli/suggest/withheld.h"
#include "cli/verb.h"
#include "config/paths.h"
#include "config/protected.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/url/address.h"
#include "lib/url/url.h"
#include "lib/wire/gateway.h"
#include "supervisor/commands/shell_programs.h"

static int want_host(struct allowance *allowance, struct error *err)
{
    struct slice text = slice_of_string(allowance->what);
    AUTO_FREE char *web_url = slice_skip_prefix(&text, "wss://")
                                  ? string_format("https://%.*s", SLICE_FORMAT(text))
                                  : NULL;
    bool has_wildcard = !web_url && slice_skip_prefix(&text, "*."), is_tcp = allowance->is_tcp;
    struct url url = { 0 };
    const char *problem = !strstr(allowance->what, "://") ? authority_read(text, 0, &url.authority)
                          : is_tcp                        ? "is a URL, and --tcp takes HOST:PORT"
                                   : url_parse(web_url ? slice_of_string(web_url) : text, &url);
    if (!allowance->what[strspn(allowance->what, "0123456789")])
        problem = "names no host; for a port of your machine, write --tcp localhost:PORT";
    if (!problem && has_wildcard && !url.authority.host[strspn(url.authority.host, "0123456789.")])
        problem = "would match addresses, and a wildcard is for names";
    if (!problem && is_tcp && url.authority.port == 0)
        problem = "needs a port, as in db.example.com:5432";
    if (!problem && url.rest.len > 1)
        problem = "has a path; name the host alone, or write the rule yourself";
    if (problem)
        return error_set(err, -EINVAL_USAGE, "\"%s\" %s",
                         url.has_user ? "the URL" : allowance->what, problem);
    /* In a box, these name its own loopback, from which a connection may go on to the machine's. */
    struct ip_address address;
    const char *spelling =
        address_parse(url.authority.host, &address) ? address.text : url.authority.host;
    if (text_is_one_of(spelling, "localhost 127.0.0.1 ::1")) {
        if (is_tcp)
            strcpy(url.authority.host, HOST_LOOPBACK_NAME);
        else
            log_notice("a command that connects to your machine's localhost directly needs --tcp");
    }
    const char *host = strings_add_owned(
        &allowance->storage, string_format("%s%s", has_wildcard ? "*." : "", url.authority.host));
    allowance->wanted.request =
        (struct request){ is_tcp ? ACTION_TCP_CONNECT : ACTION_NET_CONNECT,
                          .net = { .host = host, .port = url.authority.port } };
    return 0;
}

/* As a request spells it. The shell leaves a `~` in quotes as it is. */
static char *real_path_of(const struct allowance *allowance)
{
    AUTO_FREE char *directory = realpath(".", NULL);
    AUTO_FREE char *path = path_expand(allowance->what, allowance->config->home);
    if (!path && directory)
        path = path_join(directory, allowance->what);
    AUTO_FREE char *real = path ? path_resolve_existing(path) : NULL;
    return real && !path_climbs(real) ? path_tidy(real) : NULL;
}

static int want_path(struct allowance *allowance, struct error *err)
{
    AUTO_FREE char *path = real_path_of(allowance);
    if (!path)
        return error_set(err, -ENOENT, "cannot tell where %s leads", allowance->what);
    mode_t type = file_type(path);
    bool exists = type != 0, writes = allowance->writes;
    bool is_tree = !exists || type == S_IFDIR;
    /* It may be about to be made, or be a pattern or a slip, and then the rule would do nothing. */
    if (!exists && (!writes || strchr(path, '*')))
        log_warning("%s does not exist%s", path,
                    strchr(path, '*') ? ", and a `*` stands only for itself" : "");
    const char *store = is_tree ? credential_store_beneath(&allowance->stores, path) : NULL;
    if (store)
        return error_set(
            err, -EPERM,
            "%s would open the credential store %s; name a narrower path, or write the "
            "rule yourself",
            path, store);
    allowance->wanted = (struct wanted_permit){
        .request = { writes ? ACTION_FS_WRITE : ACTION_FS_READ,
                     .fs = { .path =
                                 strings_add_owned(&allowance->storage,
                                                   path_abbreviate(path, allowance->config->home)),
                             .operation = is_tree ? FS_ENUMERATE : FS_READ_CONTENT } },
        .is_wide = is_tree,
        .also_reads = writes,
    };
    const struct process_table *agent = allowance->config->agent;
    AUTO_FREE char *workspace = agent ? realpath(agent->workspace ?: ".", NULL) : NULL;
    if (!path_is_within(path, allowance->config->home) &&
        !(workspace && path_is_within(path, workspace)))
        log_warning(
            "%s is outside your home and the workspace, so a permit alone does not show it to "
            "commands; box.toml has to grant it",
            path);
    return 0;
}

static int want_program(struct allowance *allowance, struct error *err)
{
    const char *name = allowance->what;
    AUTO_STRINGS struct strings shell_programs = { 0 };
    shell_programs_list_names(allowance->config, &shell_programs);
    AUTO_FREE char *of_system = system_program_path(path_last_name(name));
    AUTO_FREE char *path = strchr(name, '/') ? real_path_of(allowance) : system_program_path(name);
    /* A shell program is decided by its name, however it is spelled. */
    bool is_path = !strings_contain(
        &shell_programs,
        path && of_system && text_equal(path, of_system) ? path_last_name(name) : name);
    if (is_path && !path)
        return error_set(err, -ENOENT, "cannot find the program %s; give its path", name);
    struct shell_input shell = { .command = path_last_name(name),
                                 .program = path_last_name(name),
                                 .cwd = "/" };
    if (is_path)
        shell.program_path =
            strings_add_owned(&allowance->storage, path_abbreviate(path, allowance->config->home));
    allowance->wanted.request =
        (struct request){ is_path ? ACTION_SHELL_SPAWN : ACTION_SHELL_EXEC, .shell = shell };
    allowance->wanted.is_wide = true;
    return 0;
}

static int want_call(struct allowance *allowance, struct error *err)
{
    const char *slash = strchr(allowance->what, '/');
    const char *server = strings_add_owned(
        &allowance->storage, string_copy_n(allowance->what, strcspn(allowance->what, "/")));
    const struct config *config = allowance->config;
    bool is_declared = false;
    for (size_t i = 0; i < config->server_count; i++)
        is_declared |= text_equal(config->servers[i].name, server);
    for (size_t i = 0; i < config->route_count; i++)
        is_declared |= config->routes[i].is_mcp && text_equal(config->routes[i].name, server);
    if (!is_declared)
        return error_set(err, -ENOENT, "%s declares no MCP server \"%s\"", config->file_as_typed,
                         server);
    allowance->wanted.request = (struct request){
        ACTION_MCP_CALL,
        .mcp = { .server = server, .method = "tools/call", .tool = slash ? &slash[1] : NULL }
    };
    allowance->wanted.is_wide = !slash;
    return 0;
}

struct latest_denial {
    struct allowance *allowance;
    char *text; /* NULL until there is one */
    bool is_exact;
};

/* Box's own checks are passed over, as are files that programs only look for as they start. */
static void note_denial(void *context, const struct logged_decision *decision)
{
    struct latest_denial *latest = context;
    bool is_default = text_equal(decision->cause, "no_match");
    if (decision->is_permit || (!is_default && !text_equal(decision->cause, "forbidden")) ||
        (text_equal(decision->action, "fs:read") && path_is_start_up_file(decision->resource)))
        return;
    struct allowance *allowance = latest->allowance;
    strings_done(&allowance->storage);
    latest->text = strings_add_owned(
        &allowance->storage, string_format("%s on %s", decision->action, decision->resource));
    struct logged_decision copy = *decision;
    const char **texts[] = { &copy.action,      &copy.resource,   &copy.operation,
                             &copy.program,     &copy.host,       &copy.port,
                             &copy.http_method, &copy.mcp_method, &copy.first_argument };
    for (size_t i = 0; i < ARRAY_LEN(texts) && *texts[i]; i++)
        *texts[i] = strings_add(&allowance->storage, *texts[i]);
    latest->is_exact = request_of_denial(allowance->config, &copy, &allowance->storage,
                                         &allowance->wanted.request);
}

static int want_last(struct allowance *allowance, struct error *err)
{
    struct latest_denial latest = { .allowance = allowance };
    AUTO_RECORD_READER struct record_reader reader = record_reader_for(note_denial, &latest);
    AUTO_CLOSE int box = client_order(allowance->config->box_dir, OPERATOR_FLUSH, NULL, NULL, err);
    if (box < 0 && box != -ESRCH)
        return box;
    int r = record_source_choose(allowance->config, &reader.source, err) ?: record_reader_start(&reader, false, err) ?: record_reader_read_all(&reader, err);
    if (r < 0)
        return r;
    if (!latest.text)
        return error_set(err, -ENOENT,
                         "the latest run's records hold no denial that a permit could lift");
    if (!latest.is_exact)
        return error_set(err, -EINVAL, "no rule for %s: " DENIAL_INEXACT, latest.text);
    log_notice("the latest denial was %s", latest.text);
    return 0;
}

int allowance_read(struct allowance *allowance, struct error *err)
{
    const char *what = allowance->what;
    if (allowance->is_last)
        return want_last(allowance, err);
    if (allowance->is_program || allowance->is_mcp)
        return (allowance->is_mcp ? want_call : want_program)(allowance, err);
    if (allowance->is_tcp || (strstr(what, "://") && !strchr("/~.", what[0])))
        return allowance->writes ? error_set(err, -EINVAL_USAGE, "--write takes a path")
                                 : want_host(allowance, err);
    /* Only what is here tells src/lib from example.com/lib, and src from a host. */
    AUTO_FREE char *first = string_copy_n(what, strcspn(what, "/"));
    bool is_here = access(first, F_OK) == 0, has_slash = strchr(what, '/');
    if (allowance->writes || strchr("/~.", what[0]) || (is_here && has_slash))
        return want_path(allowance, err);
    if (is_here || has_slash)
        return error_set(err, -EINVAL_USAGE,
                         "\"%s\" could be a path or a host; write ./%s or https://%s", what, what,
                         first);
    return want_host(allowance, err);
}
