#include "gateway/credentials/credential.h"

#include <errno.h>

#include "gateway/credentials/base64.h"
#include "gateway/credentials/credsd.h"
#include "gateway/proxy/ask.h"
#include "lib/base/memory.h"
#include "lib/url/percent.h"

enum {
    /* A shorter password is too likely to be an ordinary word, such as the `x` after a token. */
    SCRUBBED_PART_MIN = 16
};

static void add_spelling(struct credential *credential, const char *text)
{
    if (!strings_contain(&credential->spellings, text))
        strings_add(&credential->spellings, text);
}

/* Services put the token on either side of the colon, and could echo it alone. */
static void add_basic_parts(struct credential *credential)
{
    AUTO_FREE char *user = string_copy(credential->secret);
    char *password = user;
    strsep(&password, ":");
    if (strlen(user) >= SCRUBBED_PART_MIN)
        add_spelling(credential, user);
    if (password && strlen(password) >= SCRUBBED_PART_MIN)
        add_spelling(credential, password);
}

void credential_prepare(struct credential *credential)
{
    if (credential->source != SECRET_ENV)
        return;
    struct slice secret = slice_of_string(credential->secret);
    if (credential->placement == PLACEMENT_BASIC_AUTH) {
        AUTO_FREE char *encoded = base64_encode(secret);
        credential->field = "Authorization";
        credential->on_the_wire = string_format("Basic %s", encoded);
        add_spelling(credential, encoded);
        add_spelling(credential, credential->secret);
        add_basic_parts(credential);
    } else if (credential->placement == PLACEMENT_QUERY_PARAM) {
        struct buffer encoded = buffer_with_limit(3 * secret.len);
        percent_encode(&encoded, secret, "");
        credential->on_the_wire = buffer_take_string(&encoded);
        add_spelling(credential, credential->on_the_wire);
        add_spelling(credential, credential->secret);
    } else {
        credential->on_the_wire = string_format("%s%s", credential->prefix, credential->secret);
        /* A server drops the blanks around a header's value before it could echo it. */
        struct slice trimmed = slice_trim(secret);
        strings_add_owned(&credential->spellings,
                          string_copy_n((const char *)trimmed.ptr, trimmed.len));
    }
}

void credential_add_second(struct credential *credential, const struct credential *second)
{
    credential->second = memory_zeroed(1, sizeof(*second));
    *credential->second = *second;
    for (size_t i = 0; i < second->spellings.count; i++)
        add_spelling(credential, second->spellings.items[i]);
}

static bool value_has_placeholder(const struct credential *credential, const char *value)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(HTTP_HEAD_MAX);
    if (credential->placement == PLACEMENT_HEADER) {
        buffer_printf(&text, "%s%s", credential->prefix, credential->placeholder);
        return !text.overflowed && slice_is(slice_trim(buffer_slice(&text)), value);
    }
    if (!base64_decode_basic(value, &text))
        return false;
    struct slice password = buffer_slice(&text), user;
    return slice_take_until(&password, ':', &user) && slice_is(password, credential->placeholder);
}

static bool attach_to_head(const struct credential *credential, struct http_head *head)
{
    bool is_due = credential->is_always_attached;
    for (size_t i = 0; i < head->header_count && !is_due; i++)
        is_due = strcasecmp(head->headers[i].name, credential->field) == 0 &&
                 value_has_placeholder(credential, head->headers[i].value);
    if (is_due)
        http_head_set(head, credential->field, credential->on_the_wire);
    return is_due;
}

static bool decodes_to(struct slice encoded, const char *text)
{
    AUTO_BUFFER struct buffer decoded = buffer_with_limit(encoded.len);
    percent_decode(&decoded, encoded, false);
    return slice_is(buffer_slice(&decoded), text);
}

static bool attach_to_query(const struct credential *credential, struct request_target *target)
{
    bool is_due = credential->is_always_attached;
    AUTO_BUFFER struct buffer query = buffer_with_limit(SETUP_MAX);
    struct slice rest = buffer_slice(&target->query), whole, name, value;
    while (query_take_parameter(&rest, &whole, &name, &value)) {
        if (decodes_to(name, credential->field)) {
            is_due |= decodes_to(value, credential->placeholder);
        } else {
            buffer_append(&query, whole.ptr, whole.len);
            buffer_append_byte(&query, '&');
        }
    }
    if (!is_due || !buffer_printf(&query, "%s=%s", credential->field, credential->on_the_wire))
        return false;
    struct buffer old = target->query;
    target->query = query;
    target->has_query = true;
    query = old;
    return true;
}

int credential_attach(const struct credential *credential, struct http_head *head,
                      struct request_target *target, struct error *err)
{
    bool is_in_query = credential->placement == PLACEMENT_QUERY_PARAM;
    if (is_in_query ? attach_to_query(credential, target) : attach_to_head(credential, head))
        return credential->second ? credential_attach(credential->second, head, target, err) : 0;
    if (credential->placement == PLACEMENT_BASIC_AUTH)
        return error_set(err, -EPERM,
                         "this destination needs $%s as the password of Basic authentication",
                         credential->name);
    return error_set(err, -EPERM, "this destination needs \"%s$%s\" in the %s %s",
                     credential->prefix, credential->name, credential->field,
                     is_in_query ? "parameter" : "header");
}

int credential_fetch_keys(const struct credential *credential, struct aws_keys *keys,
                          struct error *err)
{
    if (credential->source == SECRET_CREDSD)
        return credsd_get_keys(credential->credsd_socket, credential->name, keys, err);
    int files[] = { ask_aws_file(AWS_FILE_CONFIG), ask_aws_file(AWS_FILE_CREDENTIALS) };
    return aws_profile_read(credential->name, files, keys, err);
}
