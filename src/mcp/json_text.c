#include "mcp/json_text.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    /* A double keeps any number of this many digits apart from every other. */
    EXACT_DIGITS_MAX = 15,
    EXACT_EXPONENT_DIGITS_MAX = 2,
    ESCAPE_LEN = 6, /* \uXXXX */
};

struct scanner {
    struct slice text;
    size_t at;
    size_t value_count;
    bool is_too_deep;
    /* If not NULL, gets a copy of the text as soon as some part of it must be masked. */
    struct buffer *masked;
    bool mends_surrogates;
};

static int peek(const struct scanner *scanner)
{
    return scanner->at < scanner->text.len ? scanner->text.ptr[scanner->at] : -1;
}

static struct slice between(const struct scanner *scanner, size_t start, size_t end)
{
    return slice_of(scanner->text.ptr + start, end - start);
}

static bool skip_one_of(struct scanner *scanner, const char *bytes)
{
    bool is_there = peek(scanner) > 0 && strchr(bytes, peek(scanner));
    scanner->at += is_there;
    return is_there;
}

static void skip_space(struct scanner *scanner)
{
    while (peek(scanner) <= ' ' && skip_one_of(scanner, " \t\r\n"))
        ;
}

static bool skip_word(struct scanner *scanner, const char *word)
{
    struct slice rest = between(scanner, scanner->at, scanner->text.len);
    bool is_there = slice_skip_prefix(&rest, word);
    scanner->at = scanner->text.len - rest.len;
    return is_there;
}

static size_t skip_digits(struct scanner *scanner)
{
    size_t start = scanner->at;
    while (peek(scanner) >= '0' && peek(scanner) <= '9')
        scanner->at++;
    return scanner->at - start;
}

/* Covers what was scanned since `start`, which is no shorter than `cover`. */
static void mask(struct scanner *scanner, size_t start, const char *cover)
{
    if (!scanner->masked)
        return;
    if (scanner->masked->len == 0)
        buffer_append(scanner->masked, scanner->text.ptr, scanner->text.len);
    for (size_t i = start; i < scanner->at; i++)
        scanner->masked->data[i] = *cover ? (uint8_t)*cover++ : ' ';
}

static bool fits_long(struct slice integer)
{
    bool is_negative = slice_skip_prefix(&integer, "-");
    const char *limit = is_negative ? "9223372036854775808" : "9223372036854775807";
    return integer.len < strlen(limit) ||
           (integer.len == strlen(limit) && memcmp(integer.ptr, limit, integer.len) <= 0);
}

static bool scan_number(struct scanner *scanner)
{
    size_t start = scanner->at, fraction = 0, exponent = 0;
    skip_one_of(scanner, "-");
    size_t whole = skip_one_of(scanner, "0") ? 1 : skip_digits(scanner);
    if (whole == 0 || (skip_one_of(scanner, ".") && (fraction = skip_digits(scanner)) == 0))
        return false;
    if (skip_one_of(scanner, "eE")) {
        skip_one_of(scanner, "+-");
        if ((exponent = skip_digits(scanner)) == 0)
            return false;
    }
    bool is_exact = fraction + exponent == 0 ? fits_long(between(scanner, start, scanner->at))
                                             : whole + fraction <= EXACT_DIGITS_MAX &&
                                                   exponent <= EXACT_EXPONENT_DIGITS_MAX;
    if (!is_exact)
        mask(scanner, start, "0.5");
    return true;
}

/* The code unit of a \u escape, or -1. */
static long scan_code_unit(struct scanner *scanner)
{
    char digits[5] = "";
    if (!skip_word(scanner, "\\u"))
        return -1;
    for (size_t i = 0; i < 4; i++, scanner->at++) {
        if (!isxdigit(peek(scanner)))
            return -1;
        digits[i] = (char)peek(scanner);
    }
    return strtol(digits, NULL, 16);
}

static bool scan_escape(struct scanner *scanner)
{
    size_t start = scanner->at++;
    if (skip_one_of(scanner, "\"\\/bfnrt"))
        return true;
    scanner->at = start;
    long unit = scan_code_unit(scanner);
    if (!scanner->mends_surrogates || unit < 0xd800 || unit > 0xdfff)
        return unit >= 0;
    long low = scan_code_unit(scanner);
    if (unit > 0xdbff || low < 0xdc00 || low > 0xdfff) {
        scanner->at = start + ESCAPE_LEN;
        mask(scanner, start, "\\ufffd");
    }
    return true;
}

static bool scan_string(struct scanner *scanner)
{
    if (!skip_one_of(scanner, "\""))
        return false;
    for (;;) {
        size_t at = scanner->at;
        const uint8_t *bytes = scanner->text.ptr;
        while (at < scanner->text.len && bytes[at] >= ' ' && bytes[at] != '"' && bytes[at] != '\\')
            at++;
        scanner->at = at;
        if (peek(scanner) != '\\')
            return skip_one_of(scanner, "\"");
        if (!scan_escape(scanner))
            return false;
    }
}

static bool scan_colon(struct scanner *scanner)
{
    skip_space(scanner);
    bool is_there = skip_one_of(scanner, ":");
    skip_space(scanner);
    return is_there;
}

static bool scan_value(struct scanner *scanner, int depth);

static bool scan_items(struct scanner *scanner, bool is_object, int depth)
{
    scanner->is_too_deep = depth > JSON_DEPTH_MAX;
    if (scanner->is_too_deep)
        return false;
    const char *closer = is_object ? "}" : "]";
    scanner->at++;
    skip_space(scanner);
    if (skip_one_of(scanner, closer))
        return true;
    do {
        skip_space(scanner);
        if ((is_object && (!scan_string(scanner) || !scan_colon(scanner))) ||
            !scan_value(scanner, depth))
            return false;
        skip_space(scanner);
    } while (skip_one_of(scanner, ","));
    return skip_one_of(scanner, closer);
}

static bool scan_value(struct scanner *scanner, int depth)
{
    scanner->value_count++;
    switch (peek(scanner)) {
    case '{':
    case '[':
        return scan_items(scanner, peek(scanner) == '{', depth + 1);
    case '"':
        return scan_string(scanner);
    case 't':
    case 'f':
    case 'n':
        return skip_word(scanner, "true") || skip_word(scanner, "false") ||
               skip_word(scanner, "null");
    default:
        return scan_number(scanner);
    }
}

static int scan_all(struct scanner *scanner, struct error *err)
{
    skip_space(scanner);
    bool is_value = scan_value(scanner, 0);
    if (scanner->is_too_deep)
        return error_set(err, -E2BIG, "it is nested more than %d deep", JSON_DEPTH_MAX);
    if (is_value)
        skip_space(scanner);
    if (!is_value || scanner->at < scanner->text.len)
        return error_set(err, -EBADMSG, "it is not valid JSON at byte %zu", scanner->at + 1);
    return 0;
}

int json_text_check(struct slice text, struct error *err)
{
    return scan_all(&(struct scanner){ .text = text }, err);
}

static const char *describe(const json_error_t *error)
{
    /* Jansson's own text quotes the input, which must stay out of the records. */
    switch (json_error_code(error)) {
    case json_error_duplicate_key:
        return "it has a duplicate key";
    case json_error_invalid_utf8:
        return "it is not UTF-8";
    case json_error_null_byte_in_key:
        return "it has a key with a NUL in it";
    default:
        return "it has half a surrogate pair";
    }
}

int json_text_read(struct slice text, struct json_reading *reading, json_t **ret, struct error *err)
{
    AUTO_BUFFER struct buffer masked = buffer_with_limit(text.len);
    struct scanner scanner = { .text = text,
                               .masked = &masked,
                               .mends_surrogates = reading->mends_surrogates };
    int r = scan_all(&scanner, err);
    if (r < 0)
        return r;
    if (scanner.value_count > reading->values_left)
        return error_set(err, -E2BIG, "it holds more than %d values", JSON_VALUES_MAX);
    reading->values_left -= scanner.value_count;

    json_error_t error;
    json_t *json = json_loadb((const char *)(masked.len ? masked.data : text.ptr), text.len,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &error);
    if (!json)
        return error_set(err, -EBADMSG, "%s near byte %d", describe(&error), error.position);
    *ret = json;
    return 0;
}

bool json_text_take_member(struct slice *rest, struct slice *ret_key, struct slice *ret_value)
{
    struct scanner scanner = { .text = *rest };
    skip_space(&scanner);
    if (!skip_one_of(&scanner, "{,"))
        return false;
    skip_space(&scanner);
    size_t start = scanner.at;
    if (!scan_string(&scanner))
        return false;
    *ret_key = between(&scanner, start, scanner.at);
    scan_colon(&scanner);
    start = scanner.at;
    scan_value(&scanner, 0);
    *ret_value = between(&scanner, start, scanner.at);
    *rest = between(&scanner, scanner.at, rest->len);
    return true;
}

bool json_text_string_is(struct slice string, const char *text)
{
    size_t len = strlen(text);
    if (string.len < len + 2 || string.len > len * ESCAPE_LEN + 2 || string.ptr[0] != '"')
        return false;
    if (!memchr(string.ptr, '\\', string.len))
        return slice_is(slice_of(string.ptr + 1, string.len - 2), text);
    AUTO_FREE char *content = json_text_string(string);
    return content && text_equal(content, text);
}

struct slice json_text_member(struct slice object, const char *name)
{
    for (struct slice key, value; json_text_take_member(&object, &key, &value);)
        if (json_text_string_is(key, name))
            return value;
    return slice_of("", 0);
}

char *json_text_string(struct slice value)
{
    if (value.len == 0 || value.ptr[0] != '"')
        return NULL;
    AUTO_JSON json_t *json = json_loadb((const char *)value.ptr, value.len, JSON_DECODE_ANY, NULL);
    return json ? string_copy(json_string_value(json)) : NULL;
}

void json_text_append_string(struct buffer *out, const char *text)
{
    buffer_append_byte(out, '"');
    for (struct slice rest = slice_of_string(text); rest.len > 0;) {
        uint32_t character;
        if (!text_take_character(&rest, &character))
            text_append_character(out, 0xfffd);
        else if (character == '"' || character == '\\')
            buffer_printf(out, "\\%c", character);
        else if (character < ' ')
            buffer_printf(out, "\\u%04x", character);
        else
            text_append_character(out, character);
    }
    buffer_append_byte(out, '"');
}

const char *json_plain_string(const json_t *json)
{
    const char *text = json_string_value(json);
    return text && strlen(text) == json_string_length(json) ? text : NULL;
}
