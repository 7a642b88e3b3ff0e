#include "supervisor/decide/advice.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    WORD_BYTES_MAX = 512
};

static char *word_for_host(const char *host, int64_t port)
{
    return string_format(strchr(host, ':') ? "[%s]:%lld" : "%s:%lld", host, (long long)port);
}

static char *word_for(const struct request *request, const char **ret_option)
{
    const struct mcp_input *mcp = &request->mcp;
    *ret_option = "";
    switch (request->action) {
    case ACTION_FS_READ:
        return string_copy(request->fs.path);
    case ACTION_TCP_CONNECT:
        *ret_option = "--tcp ";
        return word_for_host(request->net.host, request->net.port);
    case ACTION_NET_CONNECT:
        return word_for_host(request->net.host, request->net.port);
    case ACTION_HTTP_REQUEST:
    case ACTION_WEBSOCKET_CONNECT:
        return word_for_host(request->http.host, request->http.port);
    case ACTION_SHELL_EXEC:
    case ACTION_SHELL_SPAWN:
        *ret_option = "--program ";
        return string_copy(request->action == ACTION_SHELL_EXEC ? request->shell.program
                                                                : request->shell.program_path);
    case ACTION_MCP_CALL:
        *ret_option = "--mcp ";
        return mcp->tool ? string_format("%s/%s", mcp->server, mcp->tool)
                         : string_copy(mcp->server);
    default:
        *ret_option = "--write ";
        return string_copy(request->fs.path);
    }
}

/* Someone will paste it into a shell, so it must read exactly as it runs. */
static bool can_be_quoted(const char *word)
{
    AUTO_BUFFER struct buffer escaped = buffer_with_limit(WORD_BYTES_MAX);
    text_append_escaped(&escaped, slice_of_string(word));
    return text_equal(buffer_string(&escaped), word) && word[0] && word[0] != '-' &&
           !strpbrk(word, "`'\\");
}

void advice_append(struct buffer *denial, const struct request *request)
{
    const char *option;
    AUTO_FREE char *word = word_for(request, &option);
    buffer_append_string(denial, " To allow it, ask your user to run `box allow ");
    if (can_be_quoted(word)) {
        bool is_in_home = text_starts_with(word, "~/");
        buffer_printf(denial, "%s%s", option, is_in_home ? "~/" : "");
        text_append_shell_word(denial, &word[is_in_home ? strlen("~/") : 0]);
    } else {
        buffer_append_string(denial, "--last");
    }
    buffer_append_string(denial, "`.");
}
