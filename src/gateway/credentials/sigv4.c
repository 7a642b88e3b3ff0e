#include "gateway/credentials/sigv4.h"

#include <ctype.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/url/percent.h"
#include "lib/url/request_target.h"

enum {
    CANONICAL_MAX = 4 * MIB, /* above what any permitted head expands to */
    HEX_DIGEST_SIZE = 2 * SIGV4_DIGEST_LEN + 1,
};

bool sigv4_set_body(struct sigv4_request *request, struct slice body)
{
    return SHA256(body.ptr, body.len, request->body_digest);
}

static void format_digest(const uint8_t *digest, char hex[HEX_DIGEST_SIZE])
{
    for (size_t i = 0; i < SIGV4_DIGEST_LEN; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}

static void append_path(struct buffer *out, const struct sigv4_request *request)
{
    if (request->signs_path_as_it_is) {
        percent_encode(out, request->path, "/%");
        return;
    }
    AUTO_BUFFER struct buffer normal = buffer_with_limit(CANONICAL_MAX);
    url_path_remove_dots(&normal, request->path, true);
    percent_encode(out, buffer_slice(&normal), "/");
}

struct signed_field {
    char *name;
    char *value;
    size_t position;
};

struct signed_fields {
    struct signed_field *items;
    size_t count;
};

static void fields_done(struct signed_fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        free(fields->items[i].name);
        free(fields->items[i].value);
    }
    free(fields->items);
}

/* Headers of one name keep their order. Parameters, which all have position zero, go by value. */
static int compare_fields(const void *left, const void *right)
{
    const struct signed_field *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    if (order == 0)
        order = (a->position > b->position) - (a->position < b->position);
    return order != 0 ? order : strcmp(a->value, b->value);
}

static void fields_sort(struct signed_fields *fields)
{
    if (fields->count > 1)
        qsort(fields->items, fields->count, sizeof(*fields->items), compare_fields);
}

static char *encode_again(struct slice text)
{
    AUTO_BUFFER struct buffer decoded = buffer_with_limit(CANONICAL_MAX);
    struct buffer encoded = buffer_with_limit(CANONICAL_MAX);
    percent_decode(&decoded, text, true);
    percent_encode(&encoded, buffer_slice(&decoded), "");
    return buffer_take_string(&encoded);
}

static void append_query(struct buffer *out, struct slice query)
{
    AUTO(fields_done) struct signed_fields parameters = { 0 };
    for (struct slice whole, name, value; query_take_parameter(&query, &whole, &name, &value);)
        if (whole.len > 0)
            *ARRAY_APPEND(parameters.items, parameters.count) =
                (struct signed_field){ encode_again(name), encode_again(value), 0 };
    fields_sort(&parameters);
    for (size_t i = 0; i < parameters.count; i++)
        buffer_printf(out, "%s%s=%s", i > 0 ? "&" : "", parameters.items[i].name,
                      parameters.items[i].value);
}

static struct signed_field canonical_header(const struct http_header *header, size_t position)
{
    struct signed_field field = { string_copy(header->name), string_copy(header->value), position };
    for (char *at = field.name; *at; at++)
        *at = (char)tolower((uint8_t)*at);
    size_t len = 0;
    for (const char *at = header->value; *at; at++)
        if (!isblank((uint8_t)*at))
            field.value[len++] = *at;
        else if (len > 0 && at[1] && !isblank((uint8_t)at[1]))
            field.value[len++] = ' ';
    field.value[len] = '\0';
    return field;
}

static void append_headers(struct buffer *out, struct buffer *names, const struct http_head *head)
{
    AUTO(fields_done) struct signed_fields headers = { 0 };
    for (size_t i = 0; i < head->header_count; i++)
        *ARRAY_APPEND(headers.items, headers.count) = canonical_header(&head->headers[i], i);
    fields_sort(&headers);
    for (size_t i = 0; i < headers.count; i++) {
        const struct signed_field *header = &headers.items[i];
        if (i > 0 && text_equal(header->name, headers.items[i - 1].name)) {
            buffer_printf(out, ",%s", header->value);
            continue;
        }
        buffer_printf(out, "\n%s:%s", header->name, header->value);
        buffer_printf(names, "%s%s", i > 0 ? ";" : "", header->name);
    }
    buffer_printf(out, "\n\n%s", buffer_string(names));
}

/* The key passes through each part of the scope in turn, and then signs the text. */
static bool compute_signature(const char *secret, const char *scope, const char *text,
                              char hex[HEX_DIGEST_SIZE])
{
    AUTO_STRINGS struct strings steps = { 0 };
    strings_split(&steps, scope, '/');
    strings_add(&steps, text);
    AUTO_FREE char *first_key = string_format("AWS4%s", secret);
    uint8_t digests[2][SIGV4_DIGEST_LEN];
    struct slice key = slice_of_string(first_key);
    for (size_t i = 0; i < steps.count && key.ptr; i++) {
        struct slice step = slice_of_string(steps.items[i]);
        key = slice_of(
            HMAC(EVP_sha256(), key.ptr, (int)key.len, step.ptr, step.len, digests[i % 2], NULL),
            SIGV4_DIGEST_LEN);
    }
    if (key.ptr)
        format_digest(key.ptr, hex);
    explicit_bzero(first_key, strlen(first_key));
    explicit_bzero(digests, sizeof(digests));
    return key.ptr;
}

bool sigv4_sign(struct http_head *head, const struct sigv4_request *request,
                const struct aws_keys *keys)
{
    static const char *const replaced[] = { "Authorization", "X-Amz-Date", "X-Amz-Security-Token",
                                            "X-Amz-Content-Sha256", "X-Amz-Signature" };
    for (size_t i = 0; i < ARRAY_LEN(replaced); i++)
        http_head_remove(head, replaced[i]);
    char time_text[sizeof("YYYYMMDDTHHMMSSZ")], hex[HEX_DIGEST_SIZE];
    struct tm parts;
    if (!gmtime_r(&request->time, &parts) ||
        !strftime(time_text, sizeof(time_text), "%Y%m%dT%H%M%SZ", &parts))
        return false;
    http_head_set(head, "X-Amz-Date", time_text);
    if (keys->token)
        http_head_set(head, "X-Amz-Security-Token", keys->token);
    format_digest(request->body_digest, hex);
    if (request->sends_body_digest)
        http_head_set(head, "X-Amz-Content-Sha256", hex);

    AUTO_BUFFER struct buffer canonical = buffer_with_limit(CANONICAL_MAX);
    AUTO_BUFFER struct buffer names = buffer_with_limit(CANONICAL_MAX);
    buffer_printf(&canonical, "%s\n", head->method);
    append_path(&canonical, request);
    buffer_append_byte(&canonical, '\n');
    append_query(&canonical, request->query);
    append_headers(&canonical, &names, head);
    buffer_printf(&canonical, "\n%s", hex);
    uint8_t digest[SIGV4_DIGEST_LEN];
    if (canonical.overflowed || !SHA256(canonical.data, canonical.len, digest))
        return false;
    format_digest(digest, hex);

    AUTO_FREE char *scope = string_format("%.8s/%s/%s/aws4_request", time_text,
                                          request->scope.region, request->scope.service);
    AUTO_FREE char *text = string_format("AWS4-HMAC-SHA256\n%s\n%s\n%s", time_text, scope, hex);
    if (!compute_signature(keys->secret, scope, text, hex))
        return false;
    AUTO_FREE char *authorization =
        string_format("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s", keys->id,
                      scope, buffer_string(&names), hex);
    http_head_set(head, "Authorization", authorization);
    return true;
}
