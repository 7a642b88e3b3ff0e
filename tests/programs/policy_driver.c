/* Drives the real enforcer from JSON lines, on a clock that the test sets, and answers each with
 * one line. The test suite is the only caller, so its input is trusted. */
#include <jansson.h>
#include <stdio.h>

#include "lib/base/text.h"
#include "policy/schema.h"
#include "policy/trace.h"
#include "supervisor/decide/enforcer.h"

static struct policy *policy;
static struct enforcer *enforcer;
static int64_t now_ns;

static int64_t read_clock(void)
{
    return now_ns;
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int64_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static void close_all(void)
{
    enforcer_free(take_ptr(&enforcer));
    policy_free(take_ptr(&policy));
}

static int load(const json_t *command, struct error *err)
{
    close_all();
    AUTO_STRINGS struct strings warnings = { 0 };
    struct policy_source source = { .path = "policy.dw",
                                    .text = slice_of_string(text_at(command, "policy")),
                                    .skips_validation = flag_at(command, "unvalidated") };
    struct enforcer_options options = { .history_path = text_at(command, "history"),
                                        .record_is_committed = flag_at(command, "committed"),
                                        .clock_ns = read_clock,
                                        .fold_interval = (size_t)number_at(command, "fold") };
    int r = policy_load(&source, &warnings, &policy, err);
    options.policy = policy;
    return r < 0 ? r : enforcer_new(&options, &enforcer, err);
}

static struct request request_of(const json_t *command)
{
    const json_t *input = json_object_get(command, "input");
    struct request request = { 0 };
    while (!text_equal(action_name(request.action), text_at(command, "action")))
        request.action++;
    if (request.action == ACTION_NET_CONNECT)
        request.net = (struct net_input){ text_at(input, "host"), text_at(input, "ip"),
                                          number_at(input, "port"), NULL };
    else if (request.action == ACTION_HTTP_REQUEST)
        request.http = (struct http_input){ text_at(input, "host"),
                                            number_at(input, "port"),
                                            "GET",
                                            "/",
                                            number_at(input, "body_bytes"),
                                            true };
    else
        request.fs.path = text_at(input, "path");
    return request;
}

static int obey(const json_t *command, struct buffer *answer, struct error *err)
{
    const char *verb = text_at(command, "do");
    now_ns = number_at(command, "now_ns");
    if (text_equal(verb, "load"))
        return load(command, err);
    if (text_equal(verb, "replay")) {
        struct replay replay = { "trace", slice_of_string(text_at(command, "trace")), true };
        return trace_replay(policy, &replay, answer, err);
    }
    if (text_equal(verb, "close")) {
        close_all();
    } else if (text_equal(verb, "schema")) {
        schema_append_actions(answer);
    } else if (text_equal(verb, "request")) {
        if (enforcer_decide(enforcer, &(struct question){ .request = request_of(command) }, answer))
            buffer_append_string(answer, "permit");
    } else {
        struct request request = request_of(command);
        enforcer_report(enforcer, &request,
                        &(struct outcome){ .failed = text_equal(verb, "error"),
                                           .has_status = json_object_get(command, "status") != NULL,
                                           .status = number_at(command, "status") });
    }
    return 0;
}

/* An error may quote the bytes of a damaged file. */
static json_t *describe_error(const struct error *err)
{
    if (text_is_utf8(slice_of_string(err->text)))
        return json_pack("{ss}", "error", err->text);
    AUTO_BUFFER struct buffer escaped = buffer_with_limit(MIB);
    text_append_escaped(&escaped, slice_of_string(err->text));
    return json_pack("{ss}", "error", buffer_string(&escaped));
}

int main(void)
{
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        json_t *command = json_loads(line, 0, NULL);
        AUTO_BUFFER struct buffer text = buffer_with_limit(MIB);
        struct error err;
        json_t *answer = obey(command, &text, &err) < 0
                             ? describe_error(&err)
                             : json_pack("{ss}", "text", buffer_string(&text));
        json_dumpf(answer, stdout, 0);
        puts("");
        fflush(stdout);
        json_decref(answer);
        json_decref(command);
    }
    close_all();
    return 0;
}
