#include "supervisor/decide/approval_key.h"

#include "lib/base/random.h"
#include "policy/codec.h"
#include "policy/map.h"

/* What the key holds is bounded where the request is read. */
#define UNLIMITED (SIZE_MAX / 4)

/* Returns the key's length. The NUL keeps a part from being the start of a longer one. */
static size_t add(struct approval_key *key, const char *part)
{
    buffer_append_byte(&key->bytes, part ? '=' : '-');
    buffer_append_string(&key->bytes, part ?: "");
    buffer_append_byte(&key->bytes, '\0');
    return key->bytes.len;
}

static void add_host(struct approval_key *key, const char *host, int64_t port)
{
    buffer_printf(&key->bytes, "host %lld", (long long)port);
    key->narrow_len = key->wide_len = add(key, host);
}

/* The slash at the end lets a directory's tree cover the directory. */
static void add_file(struct approval_key *key, const struct request *request)
{
    const struct fs_input *fs = &request->fs;
    bool reads = request->action == ACTION_FS_READ;
    buffer_append_string(&key->bytes, reads ? "read " : "change ");
    const char *slash = fs->operation == FS_ENUMERATE ? NULL : strrchr(fs->path, '/');
    key->wide_len = key->bytes.len + (slash ? (size_t)(slash - fs->path) : strlen(fs->path)) + 1;
    buffer_printf(&key->bytes, "%s/", fs->path);
    buffer_append_byte(&key->bytes, '\0');
    key->narrow_len = key->bytes.len;
    if (!reads)
        add(key, fs_operation_name(fs->operation));
    key->is_of_file = true;
    key->is_prelude = fs->operation == FS_READ_METADATA || fs->operation == FS_READ_LINK ||
                      fs->operation == FS_CHANGE_DIR;
}

static void add_command(struct approval_key *key, const struct request *request)
{
    const struct shell_input *shell = &request->shell;
    bool is_spawn = request->action == ACTION_SHELL_SPAWN;
    add(key, action_name(request->action));
    key->narrow_len = key->wide_len = add(key, is_spawn ? shell->program_path : shell->program);
    if (is_spawn)
        key->narrow_len = add(key, shell->arg1);
    add(key, shell->command);
    add(key, shell->cwd);
}

static void add_call(struct approval_key *key, const struct mcp_input *mcp)
{
    add(key, "mcp");
    key->wide_len = add(key, mcp->server);
    add(key, mcp->method);
    key->narrow_len = add(key, mcp->tool ?: mcp->prompt ?: mcp->uri);
    if (!mcp->tool)
        return;
    /* What does not fit the tool's schema has not come this far, so no other call is known to be
     * equal. */
    AUTO_ARENA struct arena arena = { 0 };
    struct slice rest = mcp->arguments;
    struct value arguments = value_decode(&rest, &arena);
    char unique[33];
    random_hex(unique, sizeof(unique));
    if (arguments.kind && value_is_typed(arguments) && mcp->arguments.len <= MIB)
        buffer_append(&key->bytes, mcp->arguments.ptr, mcp->arguments.len);
    else
        add(key, unique);
}

struct approval_key approval_key_of(const struct request *request, const struct rule *const *rules,
                                    size_t rule_count)
{
    struct approval_key key = { .bytes = buffer_with_limit(UNLIMITED) };
    /* By what they say, since a reload can give a name to another rule. */
    for (size_t i = 0; i < rule_count; i++)
        rule_append_canonical(rules[i], &key.bytes);
    uint64_t askers = hash_bytes(0, buffer_slice(&key.bytes));
    buffer_truncate(&key.bytes, 0);
    buffer_append(&key.bytes, &askers, sizeof(askers));

    switch (request->action) {
    case ACTION_NET_CONNECT:
        add_host(&key, request->net.host, request->net.port);
        key.is_prelude = true;
        break;
    case ACTION_TCP_CONNECT:
        add(&key, "tcp");
        add_host(&key, request->net.host, request->net.port);
        key.is_prelude = true;
        break;
    case ACTION_HTTP_REQUEST:
    case ACTION_WEBSOCKET_CONNECT:
        add_host(&key, request->http.host, request->http.port);
        add(&key, action_name(request->action));
        add(&key, request->http.method);
        key.narrow_len = add(&key, request->http.path);
        break;
    case ACTION_SHELL_EXEC:
    case ACTION_SHELL_SPAWN:
        add_command(&key, request);
        break;
    case ACTION_MCP_CALL:
        add_call(&key, &request->mcp);
        break;
    default:
        add_file(&key, request);
    }
    return key;
}
