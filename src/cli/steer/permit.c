#include "cli/steer/permit.h"

#include "config/paths.h"
#include "config/protected.h"
#include "lib/base/path.h"
#include "policy/policy.h"
#include "policy/value.h"

#define ACTION(name) "Box::Action::\"" name "\""
#define NEXT_ACTION ",\n  "
#define CHANGES ACTION("fs:write") NEXT_ACTION ACTION("fs:delete") ", " ACTION("fs:move")
#define AND "\n  && "

struct permit_writer {
    struct buffer out;
    bool has_stray_byte;
};

/* A policy that compares with a star is taken for a mistake, so a real one needs a pattern. */
static void match(struct permit_writer *writer, const char *lead, const char *field,
                  const char *text, const char *pattern)
{
    bool is_pattern = *pattern || strchr(text, '*');
    buffer_printf(&writer->out, "%scontext.input.%s %s \"", lead, field,
                  is_pattern ? "like" : "==");
    writer->has_stray_byte |=
        !(is_pattern ? literal_append_pattern_part
                     : literal_append_string_part)(&writer->out, slice_of_string(text));
    buffer_printf(&writer->out, "%s\"", pattern);
}

static void match_optional(struct permit_writer *writer, const char *field, const char *text)
{
    if (!text)
        return;
    buffer_printf(&writer->out, AND "context.input has %s", field);
    match(writer, " && ", field, text, "");
}

static void match_host(struct permit_writer *writer, const char *host, int64_t port)
{
    if (host[0] == '*')
        match(writer, "", "host", "", host);
    else
        match(writer, "", "host", host, "");
    if (port > 0)
        buffer_printf(&writer->out, AND "context.input.port == %lld", (long long)port);
}

static char *directory_of(const struct fs_input *fs)
{
    return fs->operation == FS_ENUMERATE || !strchr(fs->path, '/') ? string_copy(fs->path)
                                                                   : path_parent(fs->path);
}

static const char *actions_of(const struct wanted_permit *wanted)
{
    enum action action = wanted->request.action;
    if (action == ACTION_NET_CONNECT || (action_has_url(action) && wanted->is_wide))
        return ACTION("net:connect")
            NEXT_ACTION ACTION("http:request") ", " ACTION("websocket:connect");
    if (action == ACTION_FS_READ || action > ACTION_FS_OTHER)
        return NULL;
    return wanted->also_reads ? ACTION("fs:read") ", " CHANGES : CHANGES;
}

static void write_condition(struct permit_writer *writer, const struct request *request,
                            bool is_wide)
{
    const struct shell_input *shell = &request->shell;
    if (action_has_url(request->action)) {
        match_host(writer, request->http.host, request->http.port);
        if (!is_wide) {
            match(writer, AND, "method", request->http.method, "");
            match(writer, AND, "path", request->http.path, "");
        }
    } else if (request->action == ACTION_NET_CONNECT || request->action == ACTION_TCP_CONNECT) {
        match_host(writer, request->net.host, request->net.port);
    } else if (request->action == ACTION_SHELL_EXEC) {
        match(writer, "", "program", shell->program, "");
    } else if (request->action == ACTION_SHELL_SPAWN) {
        match(writer, "", "program_path", shell->program_path, "");
        match_optional(writer, "arg1", is_wide ? NULL : shell->arg1);
        if (!is_wide && !shell->arg1)
            buffer_append_string(&writer->out, AND "context.input.arg_count == 0");
    } else if (request->action == ACTION_MCP_CALL) {
        match(writer, "", "server", request->mcp.server, "");
        if (is_wide)
            return;
        match(writer, AND, "method", request->mcp.method, "");
        match_optional(writer, "tool", request->mcp.tool);
        match_optional(writer, "prompt", request->mcp.prompt);
        match_optional(writer, "uri", request->mcp.uri);
    } else {
        AUTO_FREE char *path = is_wide ? directory_of(&request->fs) : string_copy(request->fs.path);
        match(writer, "", "path", path, "");
        if (is_wide)
            match(writer, "\n  || ", "path", path, "/*");
    }
}

char *permit_text(const struct wanted_permit *wanted)
{
    struct permit_writer writer = { .out = buffer_with_limit(POLICY_BYTES_MAX) };
    struct buffer *out = &writer.out;
    if (wanted->answers) {
        buffer_append_string(out, "@answers(");
        literal_append_string(out, slice_of_string(wanted->answers));
        buffer_append_string(out, ")\n");
    }
    const char *actions = actions_of(wanted);
    if (actions)
        buffer_printf(out, "permit (action in [%s])", actions);
    else
        buffer_printf(out, "permit (action == " ACTION("%s") ")",
                      action_name(wanted->request.action));
    buffer_append_string(out, "\nwhen { ");
    write_condition(&writer, &wanted->request, wanted->is_wide);
    buffer_append_string(out, " };");
    AUTO_FREE char *text = buffer_take_string(out);
    return writer.has_stray_byte ? NULL : take_ptr(&text);
}

char *permit_wider_choice(const struct config *config, const struct request *request)
{
    if (action_has_url(request->action))
        return string_format("every request to %s:%lld", request->http.host,
                             (long long)request->http.port);
    if (request->action == ACTION_SHELL_SPAWN)
        return string_format("%s with any arguments", request->shell.program_path);
    if (request->action == ACTION_MCP_CALL)
        return string_format("every call to %s", request->mcp.server);
    if (request->action > ACTION_FS_OTHER)
        return NULL;
    AUTO_FREE char *directory = directory_of(&request->fs);
    AUTO_FREE char *path = path_expand(directory, config->home);
    AUTO_STRINGS struct strings stores = { 0 };
    credential_stores_find(config, &stores);
    return path && !credential_store_beneath(&stores, path)
               ? string_format("everything in %s", directory)
               : NULL;
}
