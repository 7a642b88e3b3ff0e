#include "supervisor/operator/protocol.h"

#include "lib/base/memory.h"

enum {
    TEXTS_MAX = 6
};

const char *approval_name(int64_t approval)
{
    static const char *const names[] = {
        [APPROVAL_DENIED] = "deny",         [APPROVAL_TIMED_OUT] = "timeout",
        [APPROVAL_UNWATCHED] = "unwatched", [APPROVAL_WITHDRAWN] = "withdrawn",
        [APPROVAL_ONCE] = "once",           [APPROVAL_FOR_RUN] = "run",
        [APPROVAL_ALWAYS] = "always",
    };
    return (uint64_t)approval < ARRAY_LEN(names) ? names[approval] : NULL;
}

void operator_put_text(struct buffer *body, const char *text)
{
    size_t len = strlen(text);
    AUTO_FREE char *cut = len > OPERATOR_TEXT_MAX
                              ? string_format("%.*s... (%zu more bytes)", OPERATOR_TEXT_MAX, text,
                                              len - OPERATOR_TEXT_MAX)
                              : NULL;
    message_put_string(body, cut ?: text);
}

/* The members of a request that are sent. The first `required` texts are never NULL. */
struct request_members {
    const char **texts[TEXTS_MAX + 1];
    size_t required;
    int64_t *number;
};

static struct request_members members_of(struct request *request)
{
    struct shell_input *shell = &request->shell;
    struct mcp_input *mcp = &request->mcp;
    struct http_input *http = &request->http;
    switch (request->action) {
    case ACTION_NET_CONNECT:
    case ACTION_TCP_CONNECT:
        return (struct request_members){ { &request->net.host, &request->net.ip },
                                         1,
                                         &request->net.port };
    case ACTION_HTTP_REQUEST:
    case ACTION_WEBSOCKET_CONNECT:
        return (
            struct request_members){ { &http->host, &http->method, &http->path }, 3, &http->port };
    case ACTION_SHELL_EXEC:
    case ACTION_SHELL_SPAWN:
        return (struct request_members){ { &shell->command, &shell->program, &shell->cwd,
                                           &shell->program_path, &shell->arg1, &shell->arg2 },
                                         request->action == ACTION_SHELL_SPAWN ? 4 : 3,
                                         &shell->arg_count };
    case ACTION_MCP_CALL:
        return (struct request_members){
            { &mcp->server, &mcp->method, &mcp->tool, &mcp->prompt, &mcp->uri }, 2, NULL
        };
    default:
        return (struct request_members){ { &request->fs.path, &request->fs.role }, 1, NULL };
    }
}

void operator_put_request(struct buffer *body, const struct request *request)
{
    struct request copy = *request;
    if (copy.action == ACTION_MCP_TOOL)
        copy.action = ACTION_MCP_CALL;
    struct request_members members = members_of(&copy);
    message_put_number(body, copy.action);
    message_put_number(body, members.number                   ? *members.number
                             : copy.action <= ACTION_FS_OTHER ? copy.fs.operation
                                                              : 0);
    for (const char ***text = members.texts; *text; text++) {
        message_put_number(body, **text != NULL);
        operator_put_text(body, **text ?: "");
    }
}

void operator_get_request(struct message_reader *reader, struct request *ret)
{
    uint64_t action = (uint64_t)message_get_number(reader);
    int64_t number = message_get_number(reader);
    reader->failed |=
        action >= ACTION_MCP_TOOL || (action <= ACTION_FS_OTHER && (uint64_t)number > FS_OTHER);
    memset(ret, 0, sizeof(*ret));
    ret->action = reader->failed ? ACTION_FS_READ : (enum action)action;
    struct request_members members = members_of(ret);
    if (members.number)
        *members.number = number;
    else if (ret->action <= ACTION_FS_OTHER && !reader->failed)
        ret->fs.operation = (enum fs_operation)number;
    for (size_t i = 0; members.texts[i]; i++) {
        bool is_present = message_get_number(reader) || i < members.required;
        const char *text = message_get_string(reader);
        *members.texts[i] = is_present ? text : NULL;
    }
}
