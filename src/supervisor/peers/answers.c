#include "supervisor/peers/answers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/url/url.h"
#include "policy/decide.h"
#include "supervisor/peers/secret_program.h"
#include "supervisor/peers/setup.h"
#include "supervisor/records/telemetry.h"

enum {
    REFUSAL_BODY_MAX = 8192
};

/* One question, with the answer as it takes shape. */
struct turn {
    struct asker asker;
    struct answerer *answerer;
    enum question_type type;
    struct message_reader *reader;
    struct traffic traffic;
    char request_id[24];
    char command_traceparent[TRACEPARENT_LEN + 1];
    struct buffer text;
    struct buffer *answer;
    int answer_fd;
};

static void describe_connection(const struct asker *asker, struct asker_facts *ret)
{
    const struct turn *turn = (const struct turn *)asker;
    ret->command = commands_copy_text(turn->traffic.command_token);
    ret->id = turn->traffic.connection;
}

static void turn_done(struct turn *turn)
{
    buffer_done(&turn->text);
    fd_close(&turn->answer_fd);
}

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

/* Call this once the question's other fields have been read too. */
static bool accept_traffic(struct turn *turn)
{
    const struct traffic *traffic = &turn->traffic;
    if (!message_reader_finished(turn->reader) || !*traffic->host ||
        strlen(traffic->host) > HOST_MAX || strlen(traffic->ip) > HOST_MAX ||
        strlen(traffic->wrapper) > HOST_MAX || (unsigned)traffic->kind > TRAFFIC_TCP ||
        strlen(traffic->method) > HTTP_METHOD_MAX || traffic->port < 1 ||
        traffic->port > UINT16_MAX || traffic->body_bytes < 0)
        return false;
    snprintf(turn->request_id, sizeof(turn->request_id), "%" PRId64, traffic->connection);
    commands_get_traceparent(traffic->command_token, turn->command_traceparent);
    return true;
}

static enum action connecting_action(const struct turn *turn)
{
    return turn->traffic.kind == TRAFFIC_TCP ? ACTION_TCP_CONNECT : ACTION_NET_CONNECT;
}

/* The one that lets bytes pass. */
static enum action carrying_action(const struct turn *turn)
{
    static const enum action actions[] = { [TRAFFIC_HTTP] = ACTION_HTTP_REQUEST,
                                           [TRAFFIC_WEBSOCKET] = ACTION_WEBSOCKET_CONNECT,
                                           [TRAFFIC_TCP] = ACTION_TCP_CONNECT };
    return actions[turn->traffic.kind];
}

static struct question question_of(const struct turn *turn, enum action action)
{
    const struct traffic *traffic = &turn->traffic;
    struct question question = {
        .request.action = action,
        .asker = &turn->asker,
        .details = { .request_id = turn->request_id,
                     .traceparent =
                         or_null(traffic->traceparent) ?: or_null(turn->command_traceparent) },
    };
    if (!action_has_url(action))
        question.request.net = (struct net_input){ .host = traffic->host,
                                                   .ip = or_null(traffic->ip),
                                                   .port = traffic->port,
                                                   .wrapper = or_null(traffic->wrapper) };
    else
        question.request.http = (struct http_input){ .host = traffic->host,
                                                     .port = traffic->port,
                                                     .method = traffic->method,
                                                     .path = traffic->path,
                                                     .body_bytes = traffic->body_bytes,
                                                     .intercepted = traffic->intercepted };
    return question;
}

static void print_for_command(struct turn *turn, const char *label, struct slice text)
{
    commands_print(turn->traffic.command_token, label, text);
}

/* On a denial, the turn's text is `prefix` and the decision. */
static bool decide(struct turn *turn, const struct question *question, const char *prefix)
{
    AUTO_BUFFER struct buffer denial = buffer_with_limit(DENIAL_TEXT_MAX);
    if (enforcer_decide(turn->answerer->enforcer, question, &denial) == VERDICT_PERMIT)
        return true;
    buffer_printf(&turn->text, "%s%.*s", prefix, REFUSAL_BODY_MAX - (int)strlen(prefix),
                  buffer_string(&denial));
    print_for_command(turn, "effect denied", buffer_slice(&denial));
    return false;
}

/* `dial` is the verdict to fill in, if an address is about to be dialled. */
static bool decide_connect(struct turn *turn, bool has_ip, struct gateway_verdict *dial)
{
    struct question question = question_of(turn, connecting_action(turn));
    question.permit_is_unrecorded = !dial;
    question.ret_rests_on_rule = dial ? &dial->rests_on_rule : NULL;
    if (!has_ip)
        question.request.net.ip = NULL;
    return decide(turn, &question, "");
}

static bool answer_connect(struct turn *turn)
{
    bool is_dial = turn->type == ASK_DIAL;
    if (!accept_traffic(turn))
        return false;
    struct gateway_verdict verdict = { 0 };
    if (decide_connect(turn, is_dial, is_dial ? &verdict : NULL))
        verdict.kind = GATEWAY_PASS;
    if (verdict.kind == GATEWAY_PASS && is_dial && turn->traffic.kind == TRAFFIC_TCP)
        turn->answerer->has_had_streams = true;
    verdict.text = buffer_slice(&turn->text);
    verdict.wants_outcome =
        enforcer_observes_outcomes(turn->answerer->enforcer, connecting_action(turn));
    gateway_verdict_put(turn->answer, &verdict);
    return true;
}

static enum gateway_verdict_kind refusal_of(const struct turn *turn, enum action action)
{
    AUTO_POLICY struct policy *policy = enforcer_retain_policy(turn->answerer->enforcer);
    return policy_names_action(policy, action) ? GATEWAY_REFUSE : GATEWAY_REFUSE_UNNAMED;
}

static bool answer_is_open(struct turn *turn)
{
    if (!accept_traffic(turn))
        return false;
    struct request request = question_of(turn, connecting_action(turn)).request;
    struct gateway_verdict verdict = { .kind = enforcer_would_permit(turn->answerer->enforcer,
                                                                     &request, NULL)
                                                   ? GATEWAY_PASS
                                                   : refusal_of(turn, connecting_action(turn)) };
    gateway_verdict_put(turn->answer, &verdict);
    return true;
}

static bool review(struct turn *turn, enum action action, enum review_kind kind)
{
    struct question question = question_of(turn, action);
    AUTO_BUFFER struct buffer denial = buffer_with_limit(DENIAL_TEXT_MAX);
    if (enforcer_review(turn->answerer->enforcer, &question, kind, &denial) == VERDICT_PERMIT)
        return true;
    buffer_printf(&turn->text, "%.*s", REFUSAL_BODY_MAX, buffer_string(&denial));
    print_for_command(turn, "effect denied", buffer_slice(&denial));
    return false;
}

static enum review_kind review_kind_of(const struct turn *turn, bool rests_on_rule)
{
    return turn->traffic.kind == TRAFFIC_HTTP ? REVIEW_OF_REQUEST
           : rests_on_rule                    ? REVIEW_OF_ALL
                                              : REVIEW_OF_FORBIDS;
}

static bool answer_review(struct turn *turn)
{
    bool dial_rests_on_rule = message_get_number(turn->reader);
    bool handshake_rests_on_rule = message_get_number(turn->reader);
    if (!accept_traffic(turn))
        return false;
    bool goes_on =
        (turn->traffic.kind == TRAFFIC_TCP ||
         review(turn, carrying_action(turn), review_kind_of(turn, handshake_rests_on_rule))) &&
        review(turn, connecting_action(turn), review_kind_of(turn, dial_rests_on_rule));
    gateway_verdict_put(turn->answer,
                        &(struct gateway_verdict){ .kind = goes_on ? GATEWAY_PASS : GATEWAY_REFUSE,
                                                   .text = buffer_slice(&turn->text) });
    return true;
}

static bool note_stream_ended(struct turn *turn)
{
    struct outcome outcome = { .bytes_sent = message_get_number(turn->reader) };
    outcome.bytes_received = message_get_number(turn->reader);
    if (!accept_traffic(turn) || outcome.bytes_sent < 0 || outcome.bytes_received < 0)
        return false;
    struct question question = question_of(turn, ACTION_TCP_CONNECT);
    if (turn->traffic.kind == TRAFFIC_TCP)
        enforcer_report(turn->answerer->enforcer, &question.request, &outcome);
    question.details.host = turn->traffic.host;
    question.details.port = turn->traffic.port;
    telemetry_record_stream_end(turn->answerer->enforcer->options.telemetry, &question.details,
                                &outcome);
    return true;
}

static void decide_websocket(struct turn *turn, const struct question *connect,
                             struct gateway_verdict *verdict)
{
    struct question question = question_of(turn, ACTION_WEBSOCKET_CONNECT);
    question.earlier = connect;
    question.ret_rests_on_rule = &verdict->rests_on_rule;
    if (decide(turn, &question, "websocket:connect gate: ")) {
        verdict->kind = GATEWAY_PASS;
        turn->answerer->has_had_streams = true;
    } else {
        verdict->kind = refusal_of(turn, ACTION_WEBSOCKET_CONNECT);
    }
}

static bool answer_request(struct turn *turn)
{
    struct answerer *answerer = turn->answerer;
    struct remote_mcp_request request = { 0 };
    request.session = message_get_string(turn->reader);
    request.body = message_get_bytes(turn->reader);
    request.watch = message_get_number(turn->reader);
    if (!accept_traffic(turn) || !*turn->traffic.method)
        return false;
    struct question connect = question_of(turn, ACTION_NET_CONNECT);
    request.http = question_of(turn, ACTION_HTTP_REQUEST);
    request.http.earlier = &connect;
    request.server = setup_mcp_server_of(answerer->config, turn->traffic.host);
    /* A rule that closes the network must hold for a connection that was kept alive, too, and for
     * one that has waited for its first request. */
    bool may_connect = turn->traffic.reuses_connection
                           ? decide_connect(turn, false, NULL) && decide_connect(turn, true, NULL)
                           : review(turn, ACTION_NET_CONNECT, REVIEW_OF_REQUEST);

    AUTO(mcp_connection_done) struct mcp_connection connection = { 0 };
    struct gateway_verdict verdict = { .traceparent = turn->command_traceparent };
    if (may_connect && request.server) {
        struct slice explanation =
            remote_mcp_decide(answerer->mcp, &request, &connection, &verdict);
        if (explanation.len > 0)
            print_for_command(turn, "effect denied", explanation);
    } else {
        if (may_connect && turn->traffic.kind == TRAFFIC_WEBSOCKET)
            decide_websocket(turn, &connect, &verdict);
        else if (may_connect && decide(turn, &request.http, "http:request gate: "))
            verdict.kind = GATEWAY_PASS;
        verdict.text = buffer_slice(&turn->text);
    }
    verdict.wants_outcome = enforcer_observes_outcomes(answerer->enforcer, carrying_action(turn));
    gateway_verdict_put(turn->answer, &verdict);
    return true;
}

static bool note_dialled(struct turn *turn)
{
    struct outcome outcome = { .failed = message_get_number(turn->reader) };
    if (!accept_traffic(turn))
        return false;
    struct request request = question_of(turn, connecting_action(turn)).request;
    request.net.ip = NULL;
    enforcer_report(turn->answerer->enforcer, &request, &outcome);
    return true;
}

static bool note_exchanged(struct turn *turn)
{
    struct outcome outcome = { .failed = message_get_number(turn->reader) };
    outcome.status = message_get_number(turn->reader);
    outcome.has_status = outcome.status != 0;
    if (!accept_traffic(turn) || turn->traffic.kind == TRAFFIC_TCP)
        return false;
    struct request request = question_of(turn, carrying_action(turn)).request;
    request.http.intercepted = true; /* as existing policies expect of every outcome */
    enforcer_report(turn->answerer->enforcer, &request, &outcome);
    return true;
}

static bool note_problem(struct turn *turn)
{
    const char *why = message_get_string(turn->reader);
    if (!accept_traffic(turn) || strlen(why) > ERROR_TEXT_MAX)
        return false;
    print_for_command(turn, "gateway", slice_of_string(why));
    struct question question =
        question_of(turn, *turn->traffic.method ? carrying_action(turn) : connecting_action(turn));
    if (turn->type == TELL_REFUSED)
        enforcer_record_refusal(turn->answerer->enforcer, &question.request, &question.details,
                                (struct refusal){ "egress", why });
    return true;
}

static bool answer_with_file(struct turn *turn, int fd)
{
    turn->answer_fd = fd;
    message_put_number(turn->answer, fd < 0 ? fd : 0);
    return message_reader_finished(turn->reader);
}

/* With O_EXCL the file can never be given a name. */
static bool answer_spool_file(struct turn *turn)
{
    int flags = O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC;
    return answer_with_file(turn, or_errno(openat(turn->answerer->spool_dir, ".", flags, 0600)));
}

static bool answer_aws_file(struct turn *turn)
{
    const struct strings *files = &turn->answerer->aws_files;
    uint64_t index = (uint64_t)message_get_number(turn->reader);
    return index < files->count && answer_with_file(turn, setup_open_aws_file(files->items[index]));
}

static bool answer_secret(struct turn *turn)
{
    const struct config *config = turn->answerer->config;
    uint64_t index = (uint64_t)message_get_number(turn->reader);
    const struct secret_binding *secret =
        index < config->route_count ? route_credential(&config->routes[index]) : NULL;
    struct error err = { 0 };
    if (!secret || secret->source != SECRET_PROGRAM ||
        !answer_with_file(turn, secret_program_run(config, secret, turn->answerer->gateway, &err)))
        return false;
    message_put_string(turn->answer, err.text);
    return true;
}

static bool answer_credsd_socket(struct turn *turn)
{
    const char *path = turn->answerer->credsd_socket;
    return path && answer_with_file(turn, setup_connect(path));
}

static bool answer_ingress_socket(struct turn *turn)
{
    turn->answerer->has_had_streams = true;
    int64_t id = message_get_number(turn->reader);
    const struct inlet *inlet = turn->answerer->inlets;
    while (inlet && inlet->listener_id != id)
        inlet = inlet->next;
    return answer_with_file(
        turn, inlet ? network_connect(inlet->launcher, inlet->network, inlet->port) : -ENOENT);
}

static bool answer_mcp_message(struct turn *turn)
{
    int64_t watch = message_get_number(turn->reader);
    struct mcp_order order = { .type = MCP_END };
    if (turn->type == SHOW_MCP_MESSAGE)
        order = (struct mcp_order){ MCP_FROM_SERVER, .bytes = message_get_bytes(turn->reader) };
    if (!message_reader_finished(turn->reader))
        return false;
    struct gateway_verdict verdict = { .kind = remote_mcp_tell(turn->answerer->mcp, watch, order) };
    if (turn->type == SHOW_MCP_MESSAGE)
        gateway_verdict_put(turn->answer, &verdict);
    return true;
}

/* Each returns whether the question was well formed. */
static bool (*const handlers[QUESTION_TYPE_END])(struct turn *turn) = {
    [ASK_LOOKUP] = answer_connect,
    [ASK_DIAL] = answer_connect,
    [ASK_REQUEST] = answer_request,
    [ASK_IS_OPEN] = answer_is_open,
    [ASK_REVIEW] = answer_review,
    [TELL_STREAM_ENDED] = note_stream_ended,
    [TELL_DIALLED] = note_dialled,
    [TELL_EXCHANGED] = note_exchanged,
    [TELL_REFUSED] = note_problem,
    [TELL_FAILED] = note_problem,
    [ASK_SPOOL_FILE] = answer_spool_file,
    [ASK_AWS_FILE] = answer_aws_file,
    [ASK_CREDSD_SOCKET] = answer_credsd_socket,
    [ASK_INGRESS_SOCKET] = answer_ingress_socket,
    [ASK_SECRET] = answer_secret,
    [SHOW_MCP_MESSAGE] = answer_mcp_message,
    [END_MCP_WATCH] = answer_mcp_message,
};

int answerer_answer(struct answerer *answerer, struct message *question, struct buffer *answer,
                    int *ret_fd)
{
    AUTO(turn_done)
    struct turn turn = { .asker = { describe_connection },
                         .answerer = answerer,
                         .type = question->type,
                         .reader = &question->reader,
                         .text = buffer_with_limit(MCP_MESSAGE_MAX),
                         .answer = answer,
                         .answer_fd = -1 };
    int64_t id;
    if (question->type >= ARRAY_LEN(handlers) || !handlers[question->type] ||
        question->fd_count > 0 || !question_take_id(question, &id))
        return -EPROTO;
    if (question->type <= LAST_QUESTION_ON_TRAFFIC)
        traffic_get(turn.reader, &turn.traffic);
    if (!handlers[question->type](&turn))
        return -EPROTO;
    message_put_number(answer, id);
    *ret_fd = take_fd(&turn.answer_fd);
    return 0;
}
