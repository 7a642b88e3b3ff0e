/* What a reader of MCP messages says to the supervisor, as the bytes on their socket. It never gets
 * a request past a policy that permits no HTTP. */
#include <sys/socket.h>

#include "fuzz.h"
#include "lib/base/file.h"
#include "policy/policy.h"
#include "supervisor/peers/mcp/remote.h"

/* So that neither the requests nor their answers can fill the socket. */
enum {
    INPUT_BYTES_MAX = 1024
};

static const char rules[] = "permit(action == Box::Action::\"mcp:call\");"
                            "forbid(action == s::Action::\"t\") when { context.input has a &&"
                            " context.input.a.isLoopback() };";

void fuzz(struct slice input)
{
    int pair[2];
    if (input.len > INPUT_BYTES_MAX)
        return;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    AUTO_CLOSE int theirs = pair[0];
    REQUIRE(file_write_all(theirs, input) >= 0 && shutdown(theirs, SHUT_WR) == 0);

    static struct error err;
    AUTO_STRINGS struct strings names = { 0 }, warnings = { 0 };
    strings_add(&names, "s");
    struct policy_source source = { "policy.dw", slice_of_string(rules), .mcp_servers = &names };
    AUTO_POLICY struct policy *policy = NULL;
    REQUIRE(policy_load(&source, &warnings, &policy, &err) == 0);
    struct mcp_readers readers = { .count = 1 };
    struct mcp_reader reader = { &readers,         "s", true, -1, PTHREAD_MUTEX_INITIALIZER,
                                 .socket = pair[1] };
    readers.items = &reader;
    REQUIRE(enforcer_new(&(struct enforcer_options){ .policy = policy }, &readers.enforcer, &err) ==
            0);

    struct remote_mcp_request request = {
        "s",
        { .request = { ACTION_HTTP_REQUEST, .http = { "h", 443, "POST", .path = "/" } } },
        .session = ""
    };
    struct mcp_connection connection;
    struct gateway_verdict verdict = { 0 };
    remote_mcp_decide(&readers, &request, &connection, &verdict);
    REQUIRE(!gateway_verdict_permits(&verdict));
    mcp_connection_done(&connection);
    fd_close(&reader.socket);
    free(reader.closure);
    enforcer_free(readers.enforcer);
}
