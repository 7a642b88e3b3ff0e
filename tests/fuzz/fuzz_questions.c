/* What the gateway says to the supervisor, as the bytes on their socket. Each answer has its
 * question's type, and only the one permitted host ever gets a pass. */
#include <sys/socket.h>

#include "config/config.h"
#include "fuzz.h"
#include "lib/base/file.h"
#include "policy/policy.h"
#include "supervisor/peers/answers.h"

/* So that neither the questions nor their answers can fill the socket. */
enum {
    INPUT_BYTES_MAX = 640
};

static const char rules[] =
    "permit(action in [Box::Action::\"net:connect\", Box::Action::\"http:request\",\n"
    "                  Box::Action::\"tcp:connect\", Box::Action::\"websocket:connect\"])\n"
    "when { context.input.host == \"open.test\" };\n"
    "forbid() when temporal { formerly within 1h Box::Action::\"http:request\"::error{} };\n";

static void answer_all(int socket)
{
    static struct error err;
    static const struct config config;
    struct policy_source source = { .path = "policy.dw", .text = slice_of_string(rules) };
    AUTO_STRINGS struct strings warnings = { 0 };
    AUTO_POLICY struct policy *policy = NULL;
    REQUIRE(policy_load(&source, &warnings, &policy, &err) == 0);
    struct answerer answerer = { .config = &config, .spool_dir = -1 };
    struct enforcer_options options = { .policy = policy };
    REQUIRE(enforcer_new(&options, &answerer.enforcer, &err) == 0);
    AUTO_MESSAGE struct message question = { 0 };
    while (message_receive(socket, QUESTION_MAX, &question) == 0) {
        AUTO_BUFFER struct buffer answer = buffer_with_limit(QUESTION_MAX);
        int fd = -1;
        if (answerer_answer(&answerer, &question, &answer, &fd) < 0)
            break;
        REQUIRE(fd < 0 && message_send(socket, question.type, &answer, NULL, 0) == 0);
    }
    enforcer_free(answerer.enforcer);
}

static void check_answer(struct slice *questions, struct message *answer)
{
    struct message_header header;
    struct slice bytes;
    struct message_reader question = { 0 };
    REQUIRE(slice_take(questions, sizeof(header), &bytes));
    memcpy(&header, bytes.ptr, sizeof(header));
    REQUIRE(slice_take(questions, header.body_len, &question.rest));
    REQUIRE(answer->type == header.type && answer->fd_count == 0);
    int64_t id;
    REQUIRE(question_take_id(answer, &id));
    REQUIRE(memcmp(&id, question.rest.ptr + question.rest.len - sizeof(id), sizeof(id)) == 0);
    if (header.type > ASK_IS_OPEN)
        return;
    struct traffic traffic;
    struct gateway_verdict verdict;
    traffic_get(&question, &traffic);
    gateway_verdict_get(&answer->reader, &verdict);
    REQUIRE(!question.failed && message_reader_finished(&answer->reader));
    REQUIRE(!gateway_verdict_permits(&verdict) || text_equal(traffic.host, "open.test"));
}

void fuzz(struct slice input)
{
    int pair[2];
    if (input.len > INPUT_BYTES_MAX)
        return;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    AUTO_CLOSE int gateway = pair[0], supervisor = pair[1];
    REQUIRE(file_write_all(gateway, input) >= 0 && shutdown(gateway, SHUT_WR) == 0);
    answer_all(supervisor);
    shutdown(supervisor, SHUT_WR);
    AUTO_MESSAGE struct message answer = { 0 };
    while (message_receive(gateway, QUESTION_MAX, &answer) == 0)
        check_answer(&input, &answer);
}
