#include "cli/suggest/proposal.h"

#include <inttypes.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/value.h"
#include "supervisor/records/attributes.h"

#define AND " &&\n    "
/* Room for a few recorded values in which every byte needs an escape. */
#define TEXT_BYTES_MAX (32 * (size_t)ATTRIBUTE_BYTES_MAX)

/* A record cuts a long value, redacts an expanded argument, and spells a stray byte as \xhh. A rule
 * on any of these would name something else. */
static bool is_exact(const char *text)
{
    for (const char *at = text; (at = strstr(at, "\\x")); at += 2)
        if (strspn(&at[2], "0123456789abcdef") >= 2)
            return false;
    return !strstr(text, "(truncated)") && !strstr(text, "<redacted>") &&
           text_is_utf8(slice_of_string(text));
}

static bool find_action(const char *name, enum action *ret)
{
    for (*ret = 0; *ret < ACTION_MCP_TOOL; ++*ret)
        if (text_equal(name, action_name(*ret)))
            return true;
    return false;
}

static bool read_file_input(const struct logged_decision *denial, struct fs_input *fs)
{
    fs->path = denial->resource;
    for (fs->operation = 0; fs->operation < FS_OTHER; fs->operation++)
        if (text_equal(denial->operation, fs_operation_name(fs->operation)))
            return fs->path[0] == '/' || fs->path[0] == '~';
    return false;
}

/* An MCP server's arguments are redacted in the record, but box.toml has them. Commands and other
 * servers can run the same program, so they are taken only where no other reading fits. */
static const char *first_argument_of(const struct config *config,
                                     const struct logged_decision *denial)
{
    const char *recorded = denial->first_argument, *declared = NULL;
    for (size_t i = 0; recorded && !is_exact(recorded) && i < config->server_count; i++) {
        const struct process_table *server = &config->servers[i];
        const struct strings *command = &server->command;
        if (!text_equal(command->items[0], denial->program) ||
            command->count != denial->argument_count + 1)
            continue;
        if (config_is_wildcard(server, 1) || (declared && !text_equal(declared, command->items[1])))
            return recorded;
        declared = command->items[1];
    }
    return declared ?: recorded;
}

static bool read_shell_input(const struct config *config, const struct logged_decision *denial,
                             struct shell_input *shell)
{
    const char *argument = first_argument_of(config, denial);
    *shell = (struct shell_input){ .command = denial->program,
                                   .program = denial->program,
                                   .arg1 = argument,
                                   .arg_count = argument != NULL,
                                   .cwd = "/",
                                   .program_path = denial->resource };
    return *denial->program && is_exact(denial->program);
}

/* The resource is <server>/<tool, prompt, URI or else method>. */
static bool read_mcp_input(const struct logged_decision *denial, struct strings *storage,
                           struct mcp_input *mcp)
{
    const char *slash = strchr(denial->resource, '/'), *method = denial->mcp_method;
    if (!slash || !is_exact(method))
        return false;
    char *server = string_copy_n(denial->resource, (size_t)(slash - denial->resource));
    *mcp = (struct mcp_input){ .server = strings_add_owned(storage, server), .method = method };
    if (text_equal(method, "tools/call"))
        mcp->tool = &slash[1];
    else if (text_equal(method, "prompts/get"))
        mcp->prompt = &slash[1];
    else if (text_equal(method, "resources/read"))
        mcp->uri = &slash[1];
    else
        return text_equal(&slash[1], method);
    return true;
}

bool request_of_denial(const struct config *config, const struct logged_decision *denial,
                       struct strings *storage, struct request *ret)
{
    /* A server's tool can be named like an action, but its record has an MCP method. */
    if (!is_exact(denial->resource) || !find_action(denial->action, &ret->action) ||
        (ret->action == ACTION_MCP_CALL) != (*denial->mcp_method != '\0'))
        return false;
    int64_t port = strtoll(denial->port, NULL, 10);
    switch (ret->action) {
    case ACTION_NET_CONNECT:
    case ACTION_TCP_CONNECT:
        ret->net = (struct net_input){ .host = denial->host, .port = port };
        return *denial->host && is_exact(denial->host) && port > 0;
    case ACTION_HTTP_REQUEST:
    case ACTION_WEBSOCKET_CONNECT:
        ret->http = (struct http_input){ .host = denial->host,
                                         .port = port,
                                         .method = denial->http_method,
                                         .path = strchr(denial->resource, '/'),
                                         .intercepted = port == 443 ||
                                                        ret->action == ACTION_WEBSOCKET_CONNECT };
        return *denial->host && is_exact(denial->host) && port > 0 && ret->http.path &&
               is_exact(denial->http_method);
    case ACTION_SHELL_EXEC:
        return read_shell_input(config, denial, &ret->shell);
    case ACTION_SHELL_SPAWN:
        /* Without its first argument, a rule for `git status` would also permit `git push`. */
        return read_shell_input(config, denial, &ret->shell) &&
               (!ret->shell.arg1 || is_exact(ret->shell.arg1));
    case ACTION_MCP_CALL:
        return read_mcp_input(denial, storage, &ret->mcp);
    default:
        return read_file_input(denial, &ret->fs);
    }
}

static void append_literal(struct buffer *out, const char *lead, const char *text)
{
    buffer_append_string(out, lead);
    literal_append_string(out, slice_of_string(text));
}

static void require_equal(struct proposal *proposal, const char *field, const char *text)
{
    buffer_printf(&proposal->condition,
                  "%scontext.input.%s == ", proposal->condition.len > 0 ? AND : "", field);
    append_literal(&proposal->condition, "", text);
}

static void choose_among(struct proposal *proposal, const char *field, const char *text)
{
    proposal->field = field;
    append_literal(&proposal->value, "", text);
}

static void choose_among_optional(struct proposal *proposal, const char *field, const char *text)
{
    if (!text)
        return;
    buffer_printf(&proposal->condition, AND "context.input has %s", field);
    choose_among(proposal, field, text);
}

static void propose_file(const struct request *request, struct proposal *proposal)
{
    static const char *const types[] = { [ACTION_FS_READ] = "Read",
                                         [ACTION_FS_WRITE] = "Write",
                                         [ACTION_FS_DELETE] = "Delete",
                                         [ACTION_FS_MOVE] = "Move",
                                         [ACTION_FS_OTHER] = "Other" };
    const struct fs_input *fs = &request->fs;
    AUTO_FREE char *directory = strchr(fs->path, '/') ? path_parent(fs->path) : string_copy("~");
    append_literal(&proposal->comment, "Files in ", directory);

    AUTO_FREE char *operation = string_format("Box::Fs%sOperation::\"%s\"", types[request->action],
                                              fs_operation_name(fs->operation));
    /* Whoever has a file open has its metadata already, and most programs ask for both. */
    if (fs->operation == FS_READ_CONTENT || fs->operation == FS_ENUMERATE)
        buffer_printf(&proposal->condition,
                      "[%s, Box::FsReadOperation::\"read_metadata\"]\n"
                      "        .contains(context.input.operation)",
                      operation);
    else
        buffer_printf(&proposal->condition, "context.input.operation == %s", operation);
    choose_among(proposal, "path", fs->path);
}

static void propose_host(const char *host, int64_t port, struct proposal *proposal)
{
    append_literal(&proposal->comment, "The host ", host);
    require_equal(proposal, "host", host);
    buffer_printf(&proposal->condition, AND "context.input.port == %" PRId64, port);
}

static void propose_spawn(const struct shell_input *shell, struct proposal *proposal)
{
    append_literal(&proposal->comment, "The program ", shell->program);
    require_equal(proposal, "program", shell->program);
    require_equal(proposal, "program_path", shell->program_path);
    choose_among_optional(proposal, "arg1", shell->arg1);
    if (shell->arg_count == 0)
        buffer_append_string(&proposal->condition, AND "context.input.arg_count == 0");
}

static void propose_mcp(const struct mcp_input *mcp, struct proposal *proposal)
{
    append_literal(&proposal->comment, "The MCP server ", mcp->server);
    require_equal(proposal, "server", mcp->server);
    require_equal(proposal, "method", mcp->method);
    choose_among_optional(proposal, "tool", mcp->tool);
    choose_among_optional(proposal, "prompt", mcp->prompt);
    choose_among_optional(proposal, "uri", mcp->uri);
}

struct proposal proposal_for(const struct request *request)
{
    struct buffer empty = buffer_with_limit(TEXT_BYTES_MAX);
    struct proposal proposal = { request->action, empty, empty, NULL, empty };
    switch (request->action) {
    case ACTION_NET_CONNECT:
    case ACTION_TCP_CONNECT:
        propose_host(request->net.host, request->net.port, &proposal);
        break;
    case ACTION_HTTP_REQUEST:
    case ACTION_WEBSOCKET_CONNECT:
        propose_host(request->http.host, request->http.port, &proposal);
        require_equal(&proposal, "method", request->http.method);
        choose_among(&proposal, "path", request->http.path);
        break;
    case ACTION_SHELL_EXEC:
        buffer_append_string(&proposal.comment,
                             "Shell programs, with any arguments. What they open is decided apart");
        choose_among(&proposal, "program", request->shell.program);
        break;
    case ACTION_SHELL_SPAWN:
        propose_spawn(&request->shell, &proposal);
        break;
    case ACTION_MCP_CALL:
        propose_mcp(&request->mcp, &proposal);
        break;
    default:
        propose_file(request, &proposal);
    }
    return proposal;
}

void proposal_done(struct proposal *proposal)
{
    buffer_done(&proposal->comment);
    buffer_done(&proposal->condition);
    buffer_done(&proposal->value);
}
