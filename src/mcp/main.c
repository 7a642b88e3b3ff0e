/* box-mcp: reads the messages between one MCP server and its clients.
 *
 * The supervisor starts one for each declared server. It distrusts both the server and the clients,
 * and holds nothing but its socket to the supervisor: no secret, no file and no network. Their
 * bytes come and go through that socket, and the supervisor makes every decision. */
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/seccomp/table.h"
#include "lib/sys/confine.h"
#include "mcp/dialogue.h"

static int finish_order(const struct mcp_outcome *outcome)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(MCP_WIRE_MAX);
    mcp_outcome_put(&body, outcome);
    return message_send(MCP_SOCKET_FD, MCP_DONE, &body, NULL, 0);
}

int main(int argc, char **argv)
{
    static struct switchboard board;
    if (argc != 3)
        return EXIT_FAILURE;
    board.discovery =
        (struct discovery){ .server = argv[2], .is_remote = text_equal(argv[1], "http") };
    /* Had the supervisor died before this line, the socket would be closed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    /* It reads /dev/urandom, against keys that are chosen to collide. */
    json_object_seed(0);
    struct error err;
    bool is_confined = confine_process("it", NULL, filter_program(0), &err) == 0;
    struct mcp_outcome outcome = { .refusal = is_confined ? NULL : err.text };
    struct message message = { 0 };
    while (finish_order(&outcome) == 0 && is_confined &&
           message_receive(MCP_SOCKET_FD, MCP_WIRE_MAX, &message) == 0) {
        struct mcp_order order;
        order.type = message.type;
        mcp_order_get(&message.reader, &order);
        switchboard_obey(&board, &order, &outcome);
    }
    _exit(EXIT_FAILURE);
}
