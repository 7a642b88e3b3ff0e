#include "gateway/credentials/credsd.h"

#include <jansson.h>
#include <poll.h>

#include "gateway/proxy/ask.h"
#include "gateway/proxy/stream.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    REPLY_MAX = MIB,
    STEP_TIMEOUT_MS = 5000,
    CALL_TIMEOUT_MS = 10000,
    BUSY_PAUSE_MS = 10,
    PROTOCOL_VERSION = 1,
};

static const char *socket_path;
static json_t *listed;
/* Before its version 0.2, the daemon is asked for an environment, and lists each credential's. */
static const char *name_key = "credential";

static int connect_to_daemon(void)
{
    int64_t deadline_ms = clock_monotonic_ms() + STEP_TIMEOUT_MS;
    int fd;
    while ((fd = ask_file(ASK_CREDSD_SOCKET, NULL)) == -EAGAIN &&
           clock_monotonic_ms() < deadline_ms)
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
        size_t len = daemon->input.len;
        struct slice part = slice_take_field(&daemon->input, '\n');
        is_whole = part.len < len;
        if (!buffer_append(line, part.ptr, part.len))
            return -EMSGSIZE;
    }
    return r;
}

static int describe_refusal(json_t *reply, const char *method, const char *name, struct error *err)
{
    static const struct {
        const char *code, *text;
    } refusals[] = {
        { "ENVIRONMENT_NOT_FOUND", "has no" },
        { "CREDENTIAL_NOT_FOUND", "has no" },
        { "REAUTH_REQUIRED", "needs re-authentication for" },
        { "WRONG_CREDENTIAL_TYPE", "has the wrong type of credential for" },
        { "PROVIDER_UNAVAILABLE", "cannot reach the provider of" },
    };
    if (!name)
        return error_set(err, -EIO, "credsd refused %s", method);
    const char *code = "", *text = "failed for";
    json_unpack(reply, "{s:{s:{s:s}}}", "error", "data", "code", &code);
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++)
        if (text_equal(code, refusals[i].code))
            text = refusals[i].text;
    return error_set(err, -EIO, "credsd %s %s \"%s\"", text, name_key, name);
}

static int call(const char *method, const char *name, json_t **ret_result, struct error *err)
{
    int fd = connect_to_daemon();
    if (fd < 0)
        return error_system(err, fd, "cannot reach the credsd socket %s", socket_path);
    AUTO_STREAM struct stream daemon = stream_of(fd);
    json_auto_t *request = json_pack("{s:s,s:i,s:s,s:{s:s*}}", "jsonrpc", "2.0", "id", 1, "method",
                                     method, "params", name_key, name);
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
        return describe_refusal(reply, method, name, err);
    json_t *result = json_object_get(reply, "result");
    if (json_integer_value(json_object_get(reply, "id")) != 1 || !json_is_object(result))
        return error_set(err, -EBADMSG, "credsd gave a malformed answer to %s", method);
    *ret_result = json_incref(result);
    return 0;
}

static int greet(struct error *err)
{
    json_auto_t *result = NULL;
    int r = call("system/health", NULL, &result, err);
    if (r < 0)
        return r;
    json_int_t version = json_integer_value(json_object_get(result, "protocol"));
    if (version != PROTOCOL_VERSION)
        return error_set(err, -EPROTO, "credsd speaks protocol version %lld, and Box speaks %d",
                         version, PROTOCOL_VERSION);
    return call("credential/list", NULL, &listed, err);
}

int credsd_check(const char *path, const char *name, bool is_token, struct error *err)
{
    socket_path = path;
    int r = listed ? 0 : greet(err);
    if (r < 0)
        return r;
    const json_t *credentials = json_object_get(listed, "credentials");
    for (size_t i = 0; i < json_array_size(credentials); i++) {
        const json_t *entry = json_array_get(credentials, i);
        bool has_environment = json_object_get(entry, "environment");
        name_key = has_environment ? "environment" : "credential";
        if (!text_equal(json_string_value(json_object_get(entry, name_key)) ?: "", name))
            continue;
        const char *kind = json_string_value(json_object_get(entry, "kind")) ?: "";
        /* An environment's entries do not say which of them it serves. */
        if (has_environment || is_token == text_equal(kind, "access_token"))
            return 0;
        return error_set(err, -EINVAL, "credsd's credential \"%s\" needs `secret.type = \"%s\"`",
                         name, is_token ? "aws" : "token");
    }
    return error_set(err, -ENOENT, "credsd has no %s \"%s\"", name_key, name);
}

/* RFC 3339. Any other text counts as no expiry. */
static int64_t life_until(const char *expiry, int64_t otherwise_ms)
{
    struct tm parts = { 0 };
    const char *rest = expiry ? strptime(expiry, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!rest || !strptime(rest + strspn(rest, ".0123456789"), "%z", &parts))
        return otherwise_ms;
    long offset = parts.tm_gmtoff;
    return (timegm(&parts) - offset - time(NULL)) * 1000;
}

int credsd_get_token(const char *name, char **ret, int64_t *life_ms, struct error *err)
{
    json_auto_t *result = NULL;
    int r = call("credential/get", name, &result, err);
    if (r < 0)
        return r;
    const char *type, *token;
    if (json_unpack(result, "{s:{s:s,s:s}}", "material", "type", &type, "token", &token) < 0 ||
        !text_equal(type, "access_token"))
        return error_set(err, -EBADMSG, "credsd gave no token for %s \"%s\"", name_key, name);
    *ret = string_copy(token);
    *life_ms = life_until(json_string_value(json_object_get(result, "expires_at")), *life_ms);
    return 0;
}

int credsd_get_keys(const char *name, struct aws_keys *keys, struct error *err)
{
    json_auto_t *result = NULL;
    int r = call("credential/get", name, &result, err);
    if (r < 0)
        return r;
    const char *type, *id, *secret, *token;
    if (json_unpack(result, "{s:{s:s,s:s,s:s,s:s}}", "material", "type", &type, "access_key_id",
                    &id, "secret_access_key", &secret, "session_token", &token) == 0 &&
        text_equal(type, "session_credentials"))
        *keys = (struct aws_keys){ string_copy(id), string_copy(secret), string_copy(token) };
    if (!aws_keys_are_usable(keys))
        return error_set(err, -EBADMSG, "credsd gave no session credentials for %s \"%s\"",
                         name_key, name);
    return 0;
}
