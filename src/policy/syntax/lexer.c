#include "policy/syntax/lexer.h"

#include <ctype.h>

#include "lib/base/text.h"
#include "policy/syntax/tree.h"

enum {
    SHOWN_TOKEN_MAX = 60,
    UNICODE_ESCAPE_DIGITS_MAX = 6
};

struct slice source_normalise(struct slice text, struct arena *arena, struct report *report)
{
    if (slice_skip_prefix(&text, "\xff\xfe") || slice_skip_prefix(&text, "\xfe\xff")) {
        report_add(report, 0, "the file is UTF-16; save it as UTF-8");
        return slice_of_string("");
    }
    slice_skip_prefix(&text, "\xef\xbb\xbf");
    uint8_t *bytes = arena_zeroed(arena, text.len + 1, 1);
    size_t len = 0;
    bool is_ascii = true;
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] != '\r')
            bytes[len++] = text.ptr[i];
        else if (i + 1 == text.len || text.ptr[i + 1] != '\n')
            bytes[len++] = '\n';
        is_ascii &= text.ptr[i] < 0x80;
    }
    uint32_t character;
    for (struct slice rest = slice_of(bytes, len); !is_ascii && rest.len > 0;) {
        if (!text_take_character(&rest, &character)) {
            report_add(report, len - rest.len - 1, "the file is not valid UTF-8");
            break;
        }
    }
    return slice_of(bytes, len);
}

/* Unicode's White_Space property. */
bool character_is_space(uint32_t character)
{
    if (character < 0x80)
        return character == ' ' || (character >= '\t' && character <= '\r');
    return character == 0x85 || character == 0xa0 || character == 0x1680 ||
           (character >= 0x2000 && character <= 0x200a) || character == 0x2028 ||
           character == 0x2029 || character == 0x202f || character == 0x205f || character == 0x3000;
}

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_name_byte(uint8_t byte)
{
    return is_digit(byte) || byte == '_' || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static size_t span(struct slice in, size_t from, bool (*accepts)(uint8_t))
{
    while (from < in.len && accepts(in.ptr[from]))
        from++;
    return from;
}

static struct slice skip_blanks(struct slice in)
{
    while (in.len > 0) {
        struct slice rest = in;
        uint32_t character = in.ptr[0];
        if (character == '/' && slice_skip_prefix(&rest, "//"))
            slice_take_field(&rest, '\n');
        else if ((character > ' ' && character < 0x80) || !text_take_character(&rest, &character) ||
                 !character_is_space(character))
            break;
        in = rest;
    }
    return in;
}

/* Zero if the string does not end. */
static size_t string_length(struct slice in)
{
    for (size_t i = 1; i < in.len; i += in.ptr[i] == '\\' ? 2 : 1)
        if (in.ptr[i] == '"')
            return i + 1;
    return 0;
}

static size_t symbol_length(struct slice in)
{
    uint8_t first = in.ptr[0], second = in.len > 1 ? in.ptr[1] : 0;
    if ((second == '=' && (first == '=' || first == '!' || first == '<' || first == '>')) ||
        (second == first && (first == ':' || first == '&' || first == '|')))
        return 2;
    struct slice rest = in;
    uint32_t character;
    text_take_character(&rest, &character);
    return in.len - rest.len;
}

static struct token scan(struct slice source, size_t offset)
{
    struct slice in = source, skipped;
    slice_take(&in, offset, &skipped);
    in = skip_blanks(in);
    struct token token = { TOKEN_END, (uint32_t)(source.len - in.len), slice_of(in.ptr, 0) };
    if (in.len == 0)
        return token;

    uint8_t first = in.ptr[0];
    if (is_name_byte(first)) {
        token.kind = is_digit(first) ? TOKEN_INTEGER : TOKEN_NAME;
        token.text.len = span(in, 0, is_digit(first) ? is_digit : is_name_byte);
    } else if ((first == '?' || first == '$') && span(in, 1, is_name_byte) > 1) {
        token.kind = first == '?' ? TOKEN_PARAMETER : TOKEN_FRESH;
        token.text.len = span(in, 1, is_name_byte);
    } else if (first == '"' && (token.text.len = string_length(in)) > 0) {
        token.kind = TOKEN_STRING;
    } else {
        token.kind = TOKEN_SYMBOL;
        token.text.len = symbol_length(in);
    }
    return token;
}

void lexer_start(struct lexer *lexer, size_t offset)
{
    lexer->previous_end = (uint32_t)offset;
    lexer->token = scan(lexer->source, offset);
}

struct token lexer_after(const struct lexer *lexer, struct token token)
{
    return token.kind == TOKEN_END ? token : scan(lexer->source, token.offset + token.text.len);
}

struct token lexer_take(struct lexer *lexer)
{
    struct token taken = lexer->token;
    if (taken.kind != TOKEN_END)
        lexer_start(lexer, taken.offset + taken.text.len);
    return taken;
}

bool lexer_accept(struct lexer *lexer, const char *text)
{
    if (!lexer_at(lexer, text))
        return false;
    lexer_take(lexer);
    return true;
}

bool lexer_fail(struct lexer *lexer, size_t offset, const char *format, ...)
{
    if (lexer->failed)
        return false;
    va_list arguments;
    va_start(arguments, format);
    report_add_list(lexer->report, offset, format, arguments);
    va_end(arguments);
    lexer->failed = true;
    lexer->token = scan(lexer->source, lexer->source.len);
    return true;
}

void lexer_fail_unexpected(struct lexer *lexer, const char *expected)
{
    struct token token = lexer->token;
    struct slice text = token.text, shown = slice_take_up_to(&text, SHOWN_TOKEN_MAX);

    if (token.kind == TOKEN_END) {
        lexer_fail(lexer, lexer->previous_end, "unexpected end of input; expected %s", expected);
    } else if (token_is(token, "=")) {
        lexer_fail(lexer, token.offset,
                   "`=` is not a valid operator in this scope; did you mean `==`?");
    } else if (token_is(token, "\"")) {
        lexer_fail(lexer, token.offset, "this string has no closing quote");
    } else {
        lexer_fail(lexer, token.offset, "unexpected token `%.*s`, expected %s", SLICE_FORMAT(shown),
                   expected);
        if (token_is(token, "'") || token_is(token, "\u201c") || token_is(token, "\u2018"))
            report_hint(lexer->report, "a string is written in straight double quotes");
        else if (token_is(token, "#") || token_is(token, "/"))
            report_hint(lexer->report, "a comment starts with `//`");
    }
}

void lexer_expect(struct lexer *lexer, const char *text)
{
    if (lexer_accept(lexer, text) || lexer->failed)
        return;
    AUTO_FREE char *expected = string_format("`%s`", text);
    lexer_fail_unexpected(lexer, expected);
}

bool lexer_list_continues(struct lexer *lexer, const char *closer)
{
    if (lexer_accept(lexer, ","))
        return !lexer_at(lexer, closer);
    if (!lexer_at(lexer, closer) && !lexer->failed) {
        AUTO_FREE char *expected = string_format("`,` or `%s`", closer);
        lexer_fail_unexpected(lexer, expected);
    }
    return false;
}

bool lexer_enter(struct lexer *lexer)
{
    if (lexer->depth > NESTING_MAX)
        lexer_fail(lexer, lexer->token.offset, "nesting is deeper than the limit of %d",
                   NESTING_MAX);
    lexer->depth += !lexer->failed;
    return !lexer->failed;
}

void lexer_leave(struct lexer *lexer)
{
    lexer->depth--;
}

struct slice lexer_name(struct lexer *lexer)
{
    if (lexer->token.kind != TOKEN_NAME)
        lexer_fail_unexpected(lexer, "a name");
    return lexer_take(lexer).text;
}

static bool path_continues(const struct lexer *lexer, const char *separator)
{
    return lexer_at(lexer, separator) && lexer_after(lexer, lexer->token).kind == TOKEN_NAME;
}

struct slice lexer_path(struct lexer *lexer, const char *separator)
{
    struct slice name = lexer_name(lexer);
    if (!path_continues(lexer, separator))
        return name;
    AUTO_BUFFER struct buffer path = buffer_with_limit(lexer->source.len);
    buffer_append(&path, name.ptr, name.len);
    while (path_continues(lexer, separator)) {
        lexer_take(lexer);
        name = lexer_take(lexer).text;
        buffer_append_string(&path, separator);
        buffer_append(&path, name.ptr, name.len);
    }
    return arena_copy(lexer->arena, buffer_slice(&path));
}

struct value lexer_entity(struct lexer *lexer, struct slice type)
{
    lexer_expect(lexer, "::");
    return value_of_entity(lexer->arena, type, lexer_string(lexer));
}

struct value lexer_integer(struct lexer *lexer, bool is_negative)
{
    if (lexer->token.kind != TOKEN_INTEGER)
        lexer_fail_unexpected(lexer, "an integer");
    struct token token = lexer_take(lexer);
    int64_t number = 0;
    for (size_t i = 0; i < token.text.len; i++) {
        int digit = token.text.ptr[i] - '0';
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, is_negative ? -digit : digit, &number)) {
            lexer_fail(lexer, token.offset, "integer literal `%.*s` is out of range",
                       SLICE_FORMAT(token.text));
            break;
        }
    }
    return value_of_number(VALUE_LONG, number);
}

static size_t take_hex(struct slice *in, size_t max_digits, uint32_t *ret)
{
    size_t digits = 0;
    for (*ret = 0; digits < max_digits && in->len > 0 && isxdigit(in->ptr[0]); digits++)
        *ret = *ret * 16 + hex_digit_value(*slice_take_up_to(in, 1).ptr);
    return digits;
}

/* Reads what follows a backslash. */
static bool take_escape(struct slice *in, bool is_pattern, uint32_t *ret)
{
    text_take_character(in, ret);
    switch (*ret) {
    case 'n':
    case 'r':
    case 't':
    case '0':
        *ret = *ret == 'n' ? '\n' : *ret == 'r' ? '\r' : *ret == 't' ? '\t' : '\0';
        return true;
    case 'x':
        return take_hex(in, 2, ret) == 2 && *ret < 0x80;
    case 'u':
        return slice_skip_prefix(in, "{") && take_hex(in, UNICODE_ESCAPE_DIGITS_MAX, ret) > 0 &&
               slice_skip_prefix(in, "}") && *ret <= 0x10ffff && (*ret & ~0x7ffU) != 0xd800;
    default:
        return *ret == '\\' || *ret == '"' || *ret == '\'' || (*ret == '*' && is_pattern);
    }
}

/* Unescapes up to the end of `in` or, in a pattern, up to a star. */
static struct slice unescape(struct lexer *lexer, struct slice *in, bool is_pattern)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(in->len);
    while (in->len > 0 && !(is_pattern && in->ptr[0] == '*')) {
        struct slice start = *in;
        uint32_t character;
        text_take_character(in, &character);
        if (character == '\\' && !take_escape(in, is_pattern, &character)) {
            lexer_fail(lexer, (size_t)(start.ptr - lexer->source.ptr),
                       "the input `%.*s` is not a valid escape", (int)(start.len - in->len),
                       (const char *)start.ptr);
            break;
        }
        text_append_character(&text, character);
    }
    return arena_copy(lexer->arena, buffer_slice(&text));
}

static struct slice take_quoted(struct lexer *lexer)
{
    if (lexer->token.kind != TOKEN_STRING) {
        lexer_fail_unexpected(lexer, "a string");
        return slice_of_string("");
    }
    struct slice text = lexer_take(lexer).text;
    slice_skip_prefix(&text, "\"");
    text.len--;
    return text;
}

struct slice lexer_string(struct lexer *lexer)
{
    struct slice text = take_quoted(lexer);
    return memchr(text.ptr, '\\', text.len) ? unescape(lexer, &text, false) : text;
}

size_t lexer_pattern(struct lexer *lexer, struct slice **ret_parts)
{
    struct slice text = take_quoted(lexer), *parts = NULL;
    size_t count = 0;
    do {
        struct slice part = unescape(lexer, &text, true);
        *ARENA_APPEND(lexer->arena, parts, count) = part;
    } while (!lexer->failed && slice_skip_prefix(&text, "*"));
    *ret_parts = parts;
    return count;
}
