#include "policy/event.h"

#include "policy/schema.h"

enum {
    FIELDS_MAX = 8
};

/* A record under construction. Callers add fields in strcmp() order, which spares a sort. */
struct record_builder {
    struct field *fields;
    uint32_t count;
};

static struct record_builder builder_new(struct arena *arena, size_t capacity)
{
    return (struct record_builder){ ARENA_ARRAY(arena, struct field, capacity), 0 };
}

static inline void add(struct record_builder *record, const char *name, struct value value)
{
    if (value.kind)
        record->fields[record->count++] = (struct field){ slice_of_string(name), value };
}

static struct value finish(struct record_builder record)
{
    return (struct value){ .kind = VALUE_RECORD, .len = record.count, .fields = record.fields };
}

static struct value text(const char *string)
{
    return string ? value_of_bytes(VALUE_STRING, slice_of_string(string)) : NO_VALUE;
}

static struct value integer(int64_t number)
{
    return value_of_number(VALUE_LONG, number);
}

static struct value texts(const struct strings *list, struct arena *arena)
{
    if (!list || list->count == 0)
        return NO_VALUE;
    struct value *items = ARENA_ARRAY(arena, struct value, list->count);
    for (size_t i = 0; i < list->count; i++)
        items[i] = text(list->items[i]);
    return value_of_set(items, list->count);
}

static void add_shell(struct record_builder *input, const struct shell_input *shell, bool is_spawn,
                      struct arena *arena)
{
    add(input, "arg1", text(shell->arg1));
    add(input, "arg2", text(shell->arg2));
    add(input, "arg_count", integer(shell->arg_count));
    add(input, "command", text(shell->command));
    add(input, "credential_reads", is_spawn ? texts(shell->credential_reads, arena) : NO_VALUE);
    add(input, "cwd", text(shell->cwd));
    add(input, "program", text(shell->program));
    add(input, "program_path", is_spawn ? text(shell->program_path) : NO_VALUE);
}

static void add_addresses(struct record_builder *input, const struct net_input *net)
{
    bool is_ipv6 = strchr(net->ip, ':');
    add(input, "ip", text(net->ip));
    add(input, "ip4", text(is_ipv6 ? NULL : net->ip));
    add(input, "ip6", text(is_ipv6 ? net->ip : net->wrapper));
}

static struct value input_of(const struct request *request, bool is_outcome, struct arena *arena)
{
    struct record_builder input = builder_new(arena, FIELDS_MAX);
    switch (request->action) {
    case ACTION_NET_CONNECT:
    case ACTION_TCP_CONNECT:
        add(&input, "host", text(request->net.host));
        if (!is_outcome && request->net.ip)
            add_addresses(&input, &request->net);
        add(&input, "port", integer(request->net.port));
        break;
    case ACTION_HTTP_REQUEST:
    case ACTION_WEBSOCKET_CONNECT:
        if (request->action == ACTION_HTTP_REQUEST)
            add(&input, "body_bytes", integer(request->http.body_bytes));
        add(&input, "host", text(request->http.host));
        add(&input, "intercepted", value_of_bool(is_outcome || request->http.intercepted));
        add(&input, "method", text(request->http.method));
        add(&input, "path", text(request->http.path));
        add(&input, "port", integer(request->http.port));
        break;
    case ACTION_SHELL_EXEC:
    case ACTION_SHELL_SPAWN:
        add_shell(&input, &request->shell, request->action == ACTION_SHELL_SPAWN, arena);
        break;
    case ACTION_MCP_CALL:
        add(&input, "method", text(request->mcp.method));
        add(&input, "prompt", text(request->mcp.prompt));
        add(&input, "server", text(request->mcp.server));
        add(&input, "tool", text(request->mcp.tool));
        add(&input, "uri", text(request->mcp.uri));
        break;
    default:
        add(&input, "operation", schema_operations[request->fs.operation]);
        add(&input, "path", text(request->fs.path));
        add(&input, "role", text(request->fs.role));
    }
    return finish(input);
}

static struct value output_of(enum action action, const struct outcome *outcome,
                              struct arena *arena)
{
    struct record_builder output = builder_new(arena, 2);
    if (action <= ACTION_FS_OTHER)
        add(&output, "result", schema_results[outcome->result]);
    else if (outcome->has_status && action != ACTION_NET_CONNECT && action != ACTION_MCP_CALL)
        add(&output, "status", integer(outcome->status));
    if (action == ACTION_TCP_CONNECT) {
        add(&output, "bytes_received", integer(outcome->bytes_received));
        add(&output, "bytes_sent", integer(outcome->bytes_sent));
    }
    return output.count ? finish(output) : NO_VALUE;
}

static struct event assemble(struct value action, const char *kind, struct value input,
                             struct value output, struct arena *arena)
{
    struct record_builder fields = builder_new(arena, 4), context = builder_new(arena, 1);
    add(&fields, "callerPrincipal", schema_principal);
    add(&fields, "callerResource", schema_resource);
    add(&fields, "input", input);
    add(&fields, "output", output);
    add(&context, "input", input);
    return (struct event){ action,          slice_of_string(kind), schema_principal,
                           schema_resource, finish(context),       finish(fields) };
}

struct event event_of_input(struct value action, struct value input, struct arena *arena)
{
    return assemble(action, "request", input, NO_VALUE, arena);
}

struct event event_of_request(const struct request *request, const struct outcome *outcome,
                              struct arena *arena)
{
    struct value action = schema_actions[request->action].entity;
    struct value input = input_of(request, outcome != NULL, arena);
    if (!outcome)
        return event_of_input(action, input, arena);
    if (outcome->failed)
        return assemble(action, "error", input, NO_VALUE, arena);
    return assemble(action, "response", input, output_of(request->action, outcome, arena), arena);
}
