#include "supervisor/records/describe.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/memory.h"
#include "policy/catalog.h"
#include "supervisor/records/attributes.h"
#include "supervisor/records/keys.h"
#include "supervisor/records/redact.h"

enum {
    REQUEST_ID_MAX = 256,
};

static const struct {
    const char *name;
    const char *reason;
} causes[] = {
    [CAUSE_FAULT] = { "internal_fault", "the request could not be evaluated, so it was refused" },
    [CAUSE_NO_MATCH] = { "no_match", "no permit matched" },
    [CAUSE_FORBIDDEN] = { "forbidden", "a forbid rule matched" },
    [CAUSE_PERMITTED] = { "permitted", NULL },
    [CAUSE_CATALOG_AWAITED] = { "policy_pending", "the complete policy bundle is not installed" },
    [CAUSE_NO_CATALOG] = { "no_match", "no permit matched" },
};

/* A query can hold a credential, and is never recorded. */
static int length_before_query(const char *text)
{
    size_t len = strcspn(text, "?");
    return len > ATTRIBUTE_BYTES_MAX ? ATTRIBUTE_BYTES_MAX : (int)len;
}

static void add_identity(struct record *record, const char *action, const char *category,
                         const char *resource)
{
    record->name = action;
    attribute_add(&record->attributes, POLICY_KEY("principal"), "agent:self");
    attribute_add(&record->attributes, POLICY_KEY("action"), action);
    attribute_add(&record->attributes, POLICY_KEY("category"), category);
    attribute_add(&record->attributes, POLICY_KEY("resource"), resource ?: "");
}

static void add_server(struct record *record, const char *host, int64_t port, const char *method)
{
    attribute_add(&record->attributes, KEY_HOST, host);
    if (host)
        attribute_add_integer(&record->attributes, KEY_PORT, port);
    attribute_add(&record->attributes, KEY_HTTP_METHOD, method);
}

static char *format_destination(const char *host, int64_t port, const char *path)
{
    bool needs_brackets = host[0] != '[' && strchr(host, ':');
    return string_format(needs_brackets ? "[%s]:%" PRId64 "%.*s" : "%s:%" PRId64 "%.*s", host, port,
                         length_before_query(path), path);
}

static void describe_file(const struct request *request, struct record *record)
{
    record->concerns_a_file = true;
    add_identity(record, action_name(request->action), "fs", request->fs.path);
    attribute_add(&record->attributes, POLICY_KEY("operation"),
                  fs_operation_name(request->fs.operation));
    attribute_add(&record->attributes, "file.path", request->fs.path);
}

static void describe_connection(const struct request *request, struct record *record)
{
    const struct net_input *net = &request->net;
    AUTO_FREE char *resource = format_destination(net->host ?: "", net->port, "");
    add_identity(record, action_name(request->action), "net", resource);
    add_server(record, net->host, net->port, NULL);
    attribute_add(&record->attributes, "network.peer.address", net->ip);
}

static void describe_request(const struct request *request, struct record *record)
{
    const struct http_input *http = &request->http;
    AUTO_FREE char *resource = format_destination(http->host ?: "", http->port, http->path ?: "");
    add_identity(record, action_name(request->action), "http", resource);
    add_server(record, http->host, http->port, http->method);
}

static void add_arguments(struct buffer *list, const char *program,
                          const struct record_details *details)
{
    size_t count = details->words && details->words->count > 0 ? details->words->count - 1 : 0;
    char room[REDACTED_SIZE];
    attribute_begin_array(list, KEY_WORDS);
    attribute_add_element(list, program);
    for (size_t i = 1; i <= count && i <= RECORDED_ARGUMENTS_MAX; i++)
        attribute_add_element(
            list, redact_argument(details->words->items[i], details->command_text, room));
    if (count > RECORDED_ARGUMENTS_MAX) {
        snprintf(room, sizeof(room), "%zu more… (truncated)", count - RECORDED_ARGUMENTS_MAX);
        attribute_add_element(list, room);
    }
    attribute_end_array(list);
}

static void describe_command(const struct request *request, const struct record_details *details,
                             struct record *record)
{
    const struct shell_input *shell = &request->shell;
    add_identity(record, action_name(request->action), "shell",
                 request->action == ACTION_SHELL_SPAWN ? shell->program_path : shell->program);
    attribute_add(&record->attributes, KEY_PROGRAM, shell->program);
    add_arguments(&record->attributes, shell->program ?: "", details);
    attribute_add(&record->attributes, "process.working_directory", shell->cwd);
}

static void describe_mcp(const struct request *request, const struct record_details *details,
                         struct record *record)
{
    const struct mcp_input *mcp = &request->mcp;
    const char *server = mcp->server ?: "", *name = mcp->tool ? mcp->tool : mcp->prompt;
    AUTO_FREE char *resource =
        !name && mcp->uri
            ? string_format("%s/%.*s", server, length_before_query(mcp->uri), mcp->uri)
            : string_format("%s/%s", server, name ?: mcp->method ?: "");
    if (request->action == ACTION_MCP_TOOL) {
        AUTO_FREE char *namespace = catalog_namespace(server);
        add_identity(record, mcp->tool ?: "", namespace, resource);
        attribute_add(&record->attributes, KEY_MCP_METHOD, "tools/call");
    } else {
        add_identity(record, action_name(ACTION_MCP_CALL), "mcp", resource);
        attribute_add(&record->attributes, KEY_MCP_METHOD, mcp->method);
    }
    add_server(record, details->host, details->port, details->method);
}

static void describe_subject(const struct request *request, const struct record_details *details,
                             struct record *record)
{
    switch (request->action) {
    case ACTION_FS_READ:
    case ACTION_FS_WRITE:
    case ACTION_FS_DELETE:
    case ACTION_FS_MOVE:
    case ACTION_FS_OTHER:
        describe_file(request, record);
        break;
    case ACTION_NET_CONNECT:
    case ACTION_TCP_CONNECT:
        describe_connection(request, record);
        break;
    case ACTION_HTTP_REQUEST:
    case ACTION_WEBSOCKET_CONNECT:
        describe_request(request, record);
        break;
    case ACTION_SHELL_EXEC:
    case ACTION_SHELL_SPAWN:
        describe_command(request, details, record);
        break;
    case ACTION_MCP_CALL:
    case ACTION_MCP_TOOL:
        describe_mcp(request, details, record);
        break;
    }
}

static void add_verdict(struct record *record, enum record_kind kind, const char *cause,
                        const char *reason)
{
    record->kind = kind;
    attribute_add(&record->attributes, POLICY_KEY("verdict"),
                  kind == RECORD_KIND_PERMIT ? "permit" : "deny");
    attribute_add(&record->attributes, POLICY_KEY("cause"), cause);
    attribute_add(&record->attributes, POLICY_KEY("reason"), reason);
}

static void add_gate(struct record *record, enum record_kind kind, const char *gate,
                     const char *reason)
{
    AUTO_FREE char *rule = string_format("enforcement:%s", gate);
    add_verdict(record, kind, "enforcement", reason);
    attribute_add(&record->attributes, POLICY_KEY("rule"), rule);
}

static void add_rules(struct record *record, const struct decision_record *decision)
{
    add_verdict(record,
                decision->cause == CAUSE_PERMITTED ? RECORD_KIND_PERMIT : RECORD_KIND_DENIAL,
                causes[decision->cause].name, causes[decision->cause].reason);
    struct buffer *list = &record->attributes;
    bool has_rule = decision->rule_count > 0 &&
                    (decision->cause == CAUSE_PERMITTED || decision->cause == CAUSE_FORBIDDEN);
    attribute_add(list, POLICY_KEY("rule"), has_rule ? decision->rule_ids[0] : "<default-deny>");
    if (has_rule && decision->description && *decision->description)
        attribute_add(list, POLICY_KEY("description"), decision->description);
    if (decision->rule_count == 0)
        return;
    attribute_begin_array(list, POLICY_KEY("determining.ids"));
    for (size_t i = 0; i < decision->rule_count && list->len < RECORD_BYTES_MAX / 2; i++)
        attribute_add_element(list, decision->rule_ids[i]);
    attribute_end_array(list);
}

static void add_request_id(struct buffer *list, const char *key, const char *id)
{
    if (!id)
        return;
    size_t len = strspn(id, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.:/");
    if (len > 0 && len <= REQUEST_ID_MAX && id[len] == '\0')
        attribute_add(list, key, id);
}

void describe_decision(const struct decision_record *decision, struct record *record)
{
    static const struct record_details no_details;
    const struct record_details *details = decision->details ? decision->details : &no_details;
    struct buffer *list = &record->attributes;

    describe_subject(decision->request, details, record);
    if (decision->gate)
        add_gate(record, RECORD_KIND_DENIAL, decision->gate, decision->reason ?: "");
    else
        add_rules(record, decision);
    attribute_add(list, POLICY_KEY("approval"), decision->approval);
    if (decision->is_unenforced)
        attribute_add_boolean(list, POLICY_KEY("enforced"), false);
    record->failed = !decision->gate && decision->cause == CAUSE_FAULT;
    if (record->failed)
        attribute_add(list, "error.type", POLICY_KEY("evaluation_error"));
    add_request_id(list, BOX_KEY_PREFIX "request.id", details->request_id);
    add_request_id(list, "jsonrpc.request.id", details->jsonrpc_id);
}

void describe_native_egress(const char *label, struct record *record)
{
    add_identity(record, "egress:native", "egress", label);
    add_gate(record, RECORD_KIND_PERMIT, "native-egress", NULL);
}

void describe_control(const char *operation, const char *subject, const char *detail,
                      const char *refusal, struct record *record)
{
    record->kind = RECORD_KIND_CONTROL;
    record->name = operation;
    record->failed = refusal != NULL;
    attribute_add(&record->attributes, CONTROL_KEY("operation"), operation);
    attribute_add(&record->attributes, CONTROL_KEY("outcome"), refusal ? "refused" : "ok");
    attribute_add(&record->attributes, CONTROL_KEY("subject"), subject);
    attribute_add(&record->attributes, CONTROL_KEY("reason"), refusal);
    attribute_add(&record->attributes, CONTROL_KEY("detail"), detail);
}

void describe_stream_end(const struct record_details *details, const struct outcome *outcome,
                         struct record *record)
{
    AUTO_FREE char *subject = format_destination(details->host, details->port, "");
    describe_control("stream_closed", subject, NULL, NULL, record);
    add_server(record, details->host, details->port, NULL);
    add_request_id(&record->attributes, BOX_KEY_PREFIX "request.id", details->request_id);
    attribute_add_integer(&record->attributes, BOX_KEY_PREFIX "bytes.sent", outcome->bytes_sent);
    attribute_add_integer(&record->attributes, BOX_KEY_PREFIX "bytes.received",
                          outcome->bytes_received);
}
