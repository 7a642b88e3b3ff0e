#include "gateway/credentials/credsd.h"

#include <jansson.h>
#include <poll.h>

#include "gateway/proxy/ask.h"
#include "gateway/proxy/stream.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    REPLY_MAX = MIB,
    STEP_TIMEOUT_MS = 5000,
    CALL_TIMEOUT_MS = 10000,
    BUSY_PAUSE_MS = 10,
    PROTOCOL_VERSION = 1,
};

static int connect_to_daemon(void)
{
    int64_t deadline_ms = clock_monotonic_ms() + STEP_TIMEOUT_MS;
    int fd;
    while ((fd = ask_credsd_socket()) == -EAGAIN && clock_monotonic_ms() < deadline_ms)
        poll(NULL, 0, BUSY_PAUSE_MS);
    return fd;
}

static int64_t step_deadline(int64_t call_deadline_ms)
{
    int64_t deadline_ms = clock_monotonic_ms() + STEP_TIMEOUT_MS;
    return deadline_ms < call_deadline_ms ? deadline_ms : call_deadline_ms;
}

static int exchange_line(struct stream *daemon, const char *request, struct buffer *line)
{
    int64_t deadline_ms = clock_monotonic_ms() + CALL_TIMEOUT_MS;
    int r = stream_write(daemon, slice_of_string(request), step_deadline(deadline_ms));
    for (bool is_whole = false; r >= 0 && !is_whole;) {
        r = stream_read(daemon, step_deadline(deadline_ms));
        if (r <= 0)
            return r < 0 ? r : -ECONNRESET;
        struct slice part;
        is_whole = slice_take_until(&daemon->input, '\n', &part);
        if (!is_whole)
            slice_take(&daemon->input, daemon->input.len, &part);
        if (!buffer_append(line, part.ptr, part.len))
            return -EMSGSIZE;
    }
    return r;
}

static int describe_refusal(json_t *reply, const char *environment, struct error *err)
{
    static const struct {
        const char *code, *text;
    } refusals[] = {
        { "ENVIRONMENT_NOT_FOUND", "has no" },
        { "REAUTH_REQUIRED", "needs re-authentication for" },
        { "WRONG_CREDENTIAL_TYPE", "has the wrong type of credential for" },
        { "PROVIDER_UNAVAILABLE", "cannot reach the provider of" },
    };
    if (!environment)
        return error_set(err, -EIO, "credsd failed its health check");
    const char *code = "", *text = "failed for";
    json_unpack(reply, "{s:{s:{s:s}}}", "error", "data", "code", &code);
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++)
        if (text_equal(code, refusals[i].code))
            text = refusals[i].text;
    return error_set(err, -EIO, "credsd %s environment \"%s\"", text, environment);
}

static int call(const char *socket_path, const char *method, const char *environment,
                json_t **ret_result, struct error *err)
{
    int fd = connect_to_daemon();
    if (fd < 0)
        return error_system(err, fd, "cannot reach the credsd socket %s", socket_path);
    AUTO_STREAM struct stream daemon = stream_of(fd);
    json_auto_t *request = json_pack("{s:s,s:i,s:s,s:{s:s*}}", "jsonrpc", "2.0", "id", 1, "method",
                                     method, "params", "environment", environment);
    AUTO_FREE char *text = json_dumps(request, JSON_COMPACT);
    if (!text)
        return error_set(err, -EINVAL, "cannot write a request for credsd");
    AUTO_FREE char *request_line = string_format("%s\n", text);
    AUTO_BUFFER struct buffer line = buffer_with_limit(REPLY_MAX);
    int r = exchange_line(&daemon, request_line, &line);
    if (r < 0)
        return error_system(err, r, "credsd gave no whole answer to %s", method);

    json_auto_t *reply = json_loadb(buffer_string(&line), line.len, JSON_REJECT_DUPLICATES, NULL);
    if (json_is_object(json_object_get(reply, "error")))
        return describe_refusal(reply, environment, err);
    json_t *result = json_object_get(reply, "result");
    if (json_integer_value(json_object_get(reply, "id")) != 1 || !json_is_object(result))
        return error_set(err, -EBADMSG, "credsd gave a malformed answer to %s", method);
    *ret_result = json_incref(result);
    return 0;
}

int credsd_check_health(const char *socket_path, struct error *err)
{
    json_auto_t *result = NULL;
    int r = call(socket_path, "system/health", NULL, &result, err);
    if (r < 0)
        return r;
    json_int_t version = json_integer_value(json_object_get(result, "protocol"));
    if (version != PROTOCOL_VERSION)
        return error_set(err, -EPROTO, "credsd speaks protocol version %lld, and Box speaks %d",
                         version, PROTOCOL_VERSION);
    return 0;
}

int credsd_check_environment(const char *socket_path, const char *environment, struct error *err)
{
    json_auto_t *result = NULL;
    int r = call(socket_path, "credential/list", environment, &result, err);
    if (r == 0 && json_array_size(json_object_get(result, "credentials")) == 0)
        return error_set(err, -ENOENT, "credsd has no credential for environment \"%s\"",
                         environment);
    return r;
}

int credsd_get_keys(const char *socket_path, const char *environment, struct aws_keys *keys,
                    struct error *err)
{
    json_auto_t *result = NULL;
    int r = call(socket_path, "credential/get", environment, &result, err);
    if (r < 0)
        return r;
    const char *type, *id, *secret, *token;
    if (json_unpack(result, "{s:{s:s,s:s,s:s,s:s}}", "material", "type", &type, "access_key_id",
                    &id, "secret_access_key", &secret, "session_token", &token) == 0 &&
        text_equal(type, "session_credentials"))
        *keys = (struct aws_keys){ string_copy(id), string_copy(secret), string_copy(token) };
    if (!aws_keys_are_usable(keys))
        return error_set(err, -EBADMSG, "credsd gave no session credentials for environment \"%s\"",
                         environment);
    return 0;
}
