#include "mcp/json_text.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

/* A double keeps any number of this many digits apart from every other. */
enum {
    EXACT_DIGITS_MAX = 15,
    EXACT_EXPONENT_DIGITS_MAX = 2,
};

struct json_builder {
    struct scanner scanner;
    struct json_reading *reading;
    const char *flaw;
    int code;
};

static void note_flaw(struct json_builder *builder, int code, const char *flaw)
{
    builder->code = code;
    builder->flaw = flaw;
}

int json_text_check(struct slice text, struct error *err)
{
    struct scanner scanner = { .rest = text };
    scan_value(&scanner);
    if (scan_finished(&scanner))
        return 0;
    if (scanner.depth > SCAN_DEPTH_MAX)
        return error_set(err, -E2BIG, "it is nested more than %d deep", SCAN_DEPTH_MAX);
    return error_set(err, -EBADMSG, "it is not valid JSON at byte %zu",
                     text.len - scanner.unread_len + 1);
}

static json_t *build_number(struct slice text)
{
    AUTO_FREE char *number = slice_copy(text);
    size_t mantissa_len = strcspn(number, "eE");
    const char *point = strchr(number, '.'), *exponent = number + mantissa_len;
    errno = 0;
    long long whole = strtoll(number, NULL, 10);
    if (!point && !*exponent)
        return errno ? json_real(0.5) : json_integer(whole);
    bool is_exact = mantissa_len - (point != NULL) - (number[0] == '-') <= EXACT_DIGITS_MAX &&
                    strlen(exponent + strspn(exponent, "eE+-")) <= EXACT_EXPONENT_DIGITS_MAX;
    return json_real(is_exact ? strtod(number, NULL) : 0.5);
}

static struct buffer build_text(struct json_builder *builder, struct slice escaped)
{
    struct buffer text = buffer_with_limit(escaped.len);
    if (!scan_unescape(escaped, &text) && !builder->reading->mends_surrogates)
        note_flaw(builder, -EILSEQ, "it has half a surrogate pair");
    return text;
}

static json_t *build(struct json_builder *builder);

static json_t *build_object(struct json_builder *builder)
{
    json_t *object = json_object();
    struct slice escaped;
    scan_enter_object(&builder->scanner);
    while (!builder->flaw && scan_next_member(&builder->scanner, &escaped)) {
        AUTO_BUFFER struct buffer key = build_text(builder, escaped);
        if (strlen(buffer_string(&key)) < key.len)
            note_flaw(builder, -EILSEQ, "it has a key with a NUL in it");
        else if (json_object_get(object, buffer_string(&key)))
            note_flaw(builder, -EBADMSG, "it has a duplicate key");
        json_object_set_new_nocheck(object, buffer_string(&key), build(builder));
    }
    return object;
}

static json_t *build(struct json_builder *builder)
{
    struct scanner *scanner = &builder->scanner;
    if (builder->reading->values_left-- == 0)
        note_flaw(builder, -E2BIG, "it holds more than 1000000 values");
    uint8_t first = scan_peek(scanner);
    if (first == '{')
        return build_object(builder);
    if (first == '[') {
        json_t *list = json_array();
        for (scan_enter_list(scanner); !builder->flaw && scan_next_element(scanner);)
            json_array_append_new(list, build(builder));
        return list;
    }
    if (first == '"') {
        AUTO_BUFFER struct buffer text = build_text(builder, scan_string(scanner));
        return json_stringn_nocheck(buffer_string(&text), text.len);
    }
    struct slice word = scan_value(scanner);
    return first == 'n'     ? json_null()
           : isalpha(first) ? json_boolean(first == 't')
                            : build_number(word);
}

int json_text_read(struct slice text, struct json_reading *reading, json_t **ret, struct error *err)
{
    struct json_builder builder = {
        { .rest = text }, reading, text_is_utf8(text) ? NULL : "it is not UTF-8", -EILSEQ
    };
    AUTO_JSON json_t *json = build(&builder);
    if (builder.flaw)
        return error_set(err, builder.code, "%s", builder.flaw);
    *ret = take_ptr(&json);
    return 0;
}

bool json_text_key_is(struct slice key, const char *name)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(strlen(name));
    scan_unescape(key, &text);
    return !text.overflowed && slice_is(buffer_slice(&text), name);
}

struct slice json_text_member(struct slice object, const char *name)
{
    struct scanner scanner = { .rest = object };
    struct slice key;
    for (scan_enter_object(&scanner); scan_next_member(&scanner, &key);) {
        struct slice value = scan_value(&scanner);
        if (json_text_key_is(key, name) && !scanner.failed)
            return value;
    }
    return slice_of("", 0);
}

char *json_text_string(struct slice value)
{
    struct scanner scanner = { .rest = value };
    AUTO_BUFFER struct buffer text = buffer_with_limit(value.len);
    bool is_plain = scan_unescape(scan_string(&scanner), &text) && !scanner.failed &&
                    strlen(buffer_string(&text)) == text.len && text_is_utf8(buffer_slice(&text));
    return is_plain ? string_copy(buffer_string(&text)) : NULL;
}

bool json_text_string_is(struct slice value, const char *text)
{
    return json_text_key_is(scan_string(&(struct scanner){ .rest = value }), text);
}

const char *json_plain_string(const json_t *json)
{
    const char *text = json_string_value(json);
    return text && strlen(text) == json_string_length(json) ? text : NULL;
}
