/* What an enforcement point asks about: one of Box's actions and its `context.input`. Strings are
 * borrowed and may hold any bytes. NULL marks an absent optional field. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/slice.h"
#include "lib/base/string_list.h"

enum action {
    ACTION_FS_READ,
    ACTION_FS_WRITE,
    ACTION_FS_DELETE,
    ACTION_FS_MOVE,
    ACTION_FS_OTHER,
    ACTION_NET_CONNECT,
    ACTION_HTTP_REQUEST,
    ACTION_TCP_CONNECT,
    ACTION_WEBSOCKET_CONNECT,
    ACTION_SHELL_EXEC,
    ACTION_SHELL_SPAWN,
    ACTION_MCP_CALL,
    ACTION_MCP_TOOL, /* <namespace>::Action::"<tool>" */
};

enum fs_operation {
    FS_READ_CONTENT,
    FS_READ_METADATA,
    FS_ENUMERATE,
    FS_READ_LINK,
    FS_CHANGE_DIR,
    FS_EXEC,
    FS_WRITE_CONTENT,
    FS_CREATE_DIR,
    FS_SET_PERMISSIONS,
    FS_SYMLINK,
    FS_REMOVE_FILE,
    FS_REMOVE_DIR,
    FS_RENAME,
    FS_OTHER,
};

struct fs_input {
    const char *path; /* resolved, and spelled ~/... under the operator's home */
    enum fs_operation operation;
    const char *role; /* to programs outside the box; never given for a look at metadata */
};

struct net_input {
    const char *host;
    const char *ip; /* an IPv6 address that wraps an IPv4 one is spelled as that */
    int64_t port;
    const char *wrapper; /* that IPv6 address */
};

struct http_input {
    const char *host;
    int64_t port;
    const char *method;
    const char *path;
    int64_t body_bytes;
    bool intercepted;
};

struct shell_input {
    const char *command;
    const char *program;
    const char *arg1;
    const char *arg2;
    int64_t arg_count;
    const char *cwd;
    const char *program_path;               /* shell:spawn only */
    const struct strings *credential_reads; /* shell:spawn only; NULL or empty when absent */
};

/* Serves mcp:call and the per-tool action, which reads `server`, `tool` and `arguments`. */
struct mcp_input {
    const char *server;
    const char *method;
    const char *tool;
    const char *prompt;
    const char *uri;
    struct slice arguments; /* as catalog_read_arguments() takes them */
};

struct request {
    enum action action;
    union {
        struct fs_input fs;
        struct net_input net;   /* net:connect and tcp:connect */
        struct http_input http; /* http:request and websocket:connect */
        struct shell_input shell;
        struct mcp_input mcp;
    };
};

enum fs_result {
    FS_COMPLETED,
    FS_DESCRIPTOR_ISSUED,
    FS_INDETERMINATE
};

/* How a permitted operation ended: a ::response event, or an ::error event if it `failed`. */
struct outcome {
    bool failed;
    enum fs_result result; /* fs:* */
    bool has_status;       /* shell:*, http:request and websocket:connect */
    int64_t status;
    int64_t bytes_sent, bytes_received; /* tcp:connect */
};

static inline bool action_has_url(enum action action)
{
    return action == ACTION_HTTP_REQUEST || action == ACTION_WEBSOCKET_CONNECT;
}

/* "fs:read". ACTION_MCP_TOOL has no name of its own, and must not be passed. */
const char *action_name(enum action action);
enum action fs_operation_action(enum fs_operation operation);
/* "read_content" */
const char *fs_operation_name(enum fs_operation operation);
