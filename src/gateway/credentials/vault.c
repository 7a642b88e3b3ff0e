#include "gateway/credentials/vault.h"

#include <assert.h>
#include <jansson.h>

#include "gateway/credentials/credsd.h"
#include "gateway/proxy/ask.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"

enum {
    /* The workload can bring about a 401 at will, and a source may ask its owner each time. */
    RENEWAL_PAUSE_MS = 10000,
    RETRY_PAUSE_MS = 30000,
    EXPIRY_MARGIN_MS = 60000,
};

/* A token also ages while the machine sleeps. */
static int64_t clock_ms(void)
{
    return clock_ns(CLOCK_BOOTTIME) / 1000000;
}

static const char *read_output(const struct vault *vault, int file, char **ret)
{
    AUTO_BUFFER struct buffer output = buffer_with_limit(SECRET_OUTPUT_MAX);
    if (file_read_all(file, &output) < 0 || strlen(buffer_string(&output)) < output.len)
        return "is not text";
    if (vault->is_json) {
        json_auto_t *json = json_loads(buffer_string(&output), JSON_DECODE_ANY, NULL);
        *ret = json_is_string(json) ? string_copy(json_string_value(json)) : NULL;
        return *ret ? NULL : "is not one JSON string";
    }
    size_t len = output.len;
    if (len > 0 && output.data[len - 1] == '\n')
        len -= len > 1 && output.data[len - 2] == '\r' ? 2 : 1;
    *ret = string_copy_n(buffer_string(&output), len);
    return NULL;
}

static const char *split(const struct vault *vault, const char *secret, struct strings *values)
{
    json_auto_t *json = json_loads(secret, JSON_REJECT_DUPLICATES, NULL);
    for (size_t i = 0; i < vault->fields.count; i++) {
        const char *field = vault->fields.items[i];
        const char *value = *field ? json_string_value(json_object_get(json, field)) : secret;
        if (!value)
            return "is not a JSON object with a string in that field";
        if (!*field && json_is_object(json) && vault->source == SECRET_PROGRAM)
            return "is a JSON object; name one of its fields after a `#`";
        const char *flaw = secret_flaw(value);
        if (flaw)
            return flaw;
        strings_add(values, value);
    }
    return NULL;
}

static int fetch(struct vault *vault, struct error *err)
{
    AUTO_FREE char *secret = NULL;
    AUTO_STRINGS struct strings values = { 0 };
    int64_t life_ms = INT64_MAX / 2;
    bool is_token = vault->source == SECRET_CREDSD_TOKEN;
    AUTO_CLOSE int file = is_token ? -1 : ask_secret(vault->route, err);
    int r = is_token ? credsd_get_token(vault->name, &secret, &life_ms, err) : file;
    if (r < 0)
        return error_wrap(err, r, "%s", vault->title);
    const char *flaw =
        (is_token ? NULL : read_output(vault, file, &secret)) ?: split(vault, secret, &values);
    if (flaw)
        return error_set(err, -EINVAL, "%s: the secret %s", vault->title, flaw);

    struct strings old = vault->values;
    vault->values = values;
    values = old;
    /* A token that is near its end already is not asked for at every request. */
    life_ms = life_ms > 2L * EXPIRY_MARGIN_MS ? life_ms - EXPIRY_MARGIN_MS : life_ms / 2;
    vault->due_ms =
        clock_ms() +
        (vault->refresh_ms > 0 && vault->refresh_ms < life_ms ? vault->refresh_ms : life_ms);
    return 0;
}

int vault_fill(struct vault *vault, struct error *err)
{
    return vault->values.count > 0 ? 0 : fetch(vault, err);
}

char *vault_read(struct vault *vault, size_t field, const char *refused)
{
    AUTO_LOCK(&vault->lock);
    int64_t now_ms = clock_ms();
    bool is_renewed = refused && text_equal(refused, vault->values.items[field]) &&
                      now_ms >= vault->next_renewal_ms;
    struct error err;
    if ((is_renewed || now_ms >= vault->due_ms) && fetch(vault, &err) < 0) {
        log_warning("%s; the earlier value stays in use", err.text);
        bool is_sooner = vault->refresh_ms > 0 && vault->refresh_ms < RETRY_PAUSE_MS;
        vault->due_ms = clock_ms() + (is_sooner ? vault->refresh_ms : RETRY_PAUSE_MS);
    }
    if (is_renewed)
        vault->next_renewal_ms = clock_ms() + RENEWAL_PAUSE_MS;
    assert(vault->values.items);
    return string_copy(vault->values.items[field]);
}
