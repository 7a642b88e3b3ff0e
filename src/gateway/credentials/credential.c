#include "gateway/credentials/credential.h"

#include "gateway/credentials/credsd.h"
#include "gateway/proxy/ask.h"
#include "lib/base/base64.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/url/percent.h"

enum {
    /* A shorter password is too likely to be an ordinary word, such as the `x` after a token. */
    SCRUBBED_PART_MIN = 16
};

/* Services put the token on either side of the colon, and could echo it alone. */
static void add_basic_parts(struct strings *spellings, const char *value)
{
    AUTO_FREE char *user = string_copy(value);
    char *password = user;
    strsep(&password, ":");
    if (strlen(user) >= SCRUBBED_PART_MIN)
        strings_add_once(spellings, user);
    if (password && strlen(password) >= SCRUBBED_PART_MIN)
        strings_add_once(spellings, password);
}

void attached_secret_done(struct attached_secret *secret)
{
    free(take_ptr(&secret->value));
    strings_done(&secret->spellings);
    strings_done(&secret->ordinary_spellings);
}

static const char *header_of(struct secret_place place)
{
    return place.placement == PLACEMENT_BASIC_AUTH ? "Authorization" : place.name;
}

void secret_place_clear(struct secret_place place, struct http_head *head,
                        struct request_target *target)
{
    if (place.placement == PLACEMENT_QUERY_PARAM)
        request_target_drop(target, (const char *const[]){ place.name, NULL });
    else
        http_head_remove(head, header_of(place));
}

static void put(const struct credential *credential, struct http_head *head,
                struct request_target *target, struct attached_secret *secret)
{
    struct slice value = slice_of_string(secret->value);
    struct secret_place place = credential->place;
    struct strings *spellings =
        credential->is_ordinary_text ? &secret->ordinary_spellings : &secret->spellings;
    if (place.placement == PLACEMENT_BASIC_AUTH) {
        AUTO_FREE char *encoded = base64_encode(value),
                       *header = string_format("Basic %s", encoded);
        http_head_set(head, header_of(place), header);
        strings_add_once(spellings, encoded);
        strings_add_once(spellings, secret->value);
        add_basic_parts(spellings, secret->value);
    } else if (place.placement == PLACEMENT_QUERY_PARAM) {
        AUTO_BUFFER struct buffer encoded = buffer_with_limit(3 * value.len);
        percent_encode(&encoded, value, "");
        secret_place_clear(place, head, target);
        target->query.max_len = SETUP_MAX;
        buffer_printf(&target->query, "%s%s=%s", target->query.len ? "&" : "", place.name,
                      buffer_string(&encoded));
        target->has_query = true;
        strings_add_once(spellings, buffer_string(&encoded));
        strings_add_once(spellings, secret->value);
    } else {
        AUTO_FREE char *header = string_format("%s%s", credential->prefix, secret->value);
        http_head_set(head, place.name, header);
        /* A server drops the blanks around a header's value before it could echo it. */
        strings_add_owned(spellings, slice_copy(slice_trim(value)));
    }
}

static bool value_has_placeholder(const struct credential *credential, const char *value)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(HTTP_HEAD_MAX);
    if (credential->place.placement == PLACEMENT_HEADER) {
        buffer_printf(&text, "%s%s", credential->prefix, credential->placeholder);
        return !text.overflowed && slice_is(slice_trim(buffer_slice(&text)), value);
    }
    if (!http_basic_decode(value, &text))
        return false;
    struct slice password = buffer_slice(&text), user;
    return slice_take_until(&password, ':', &user) && slice_is(password, credential->placeholder);
}

static bool has_placeholder(const struct credential *credential, const struct http_head *head,
                            const struct request_target *target)
{
    if (credential->place.placement == PLACEMENT_QUERY_PARAM)
        return request_target_has(target, credential->place.name, credential->placeholder, false);
    for (size_t i = 0; i < head->header_count; i++)
        if (strcasecmp(head->headers[i].name, header_of(credential->place)) == 0 &&
            value_has_placeholder(credential, head->headers[i].value))
            return true;
    return false;
}

int credential_attach(const struct credential *credential, struct http_head *head,
                      struct request_target *target, struct attached_secret *secret,
                      struct error *err)
{
    if (credential->is_always_attached || has_placeholder(credential, head, target)) {
        string_replace(&secret->value,
                       vault_read(credential->vault, credential->vault_field, NULL));
        put(credential, head, target, secret);
        return credential->second ? credential_attach(credential->second, head, target, secret, err)
                                  : 0;
    }
    if (credential->place.placement == PLACEMENT_BASIC_AUTH)
        return error_set(err, -EPERM,
                         "this destination needs $%s as the password of Basic authentication",
                         credential->variable);
    return error_set(err, -EPERM, "this destination needs \"%s$%s\" in the %s %s",
                     credential->prefix, credential->variable, credential->place.name,
                     credential->place.placement == PLACEMENT_QUERY_PARAM ? "parameter" : "header");
}

bool credential_renew(const struct credential *credential, struct http_head *head,
                      struct request_target *target, struct attached_secret *secret)
{
    AUTO_FREE char *value = vault_read(credential->vault, credential->vault_field, secret->value);
    if (text_equal(value, secret->value))
        return false;
    attached_secret_done(secret);
    *secret = (struct attached_secret){ .value = take_ptr(&value) };
    put(credential, head, target, secret);
    return true;
}

int credential_fetch_keys(const struct credential *credential, struct aws_keys *keys,
                          struct error *err)
{
    if (credential->source == SECRET_CREDSD)
        return credsd_get_keys(credential->name, keys, err);
    int files[] = { ask_file(ASK_AWS_FILE, MESSAGE_NUMBERS(AWS_FILE_CONFIG)),
                    ask_file(ASK_AWS_FILE, MESSAGE_NUMBERS(AWS_FILE_CREDENTIALS)) };
    return aws_profile_read(credential->name, files, keys, err);
}
