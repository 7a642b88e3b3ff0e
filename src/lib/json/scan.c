#include "lib/json/scan.h"

#include "lib/base/text.h"

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_BITS = 0x3ff,
    REPLACEMENT_CHARACTER = 0xfffd,
    NO_CHARACTER = 0x110000,
};

static uint8_t first_byte(struct slice in)
{
    return in.len > 0 ? in.ptr[0] : 0;
}

static bool skip_byte(struct slice *in, uint8_t byte)
{
    return first_byte(*in) == byte && slice_take_up_to(in, 1).len > 0;
}

static struct slice fail(struct scanner *scanner)
{
    if (!scanner->failed)
        scanner->unread_len = scanner->rest.len;
    scanner->failed = true;
    scanner->rest.len = 0;
    return slice_of_string("");
}

uint8_t scan_peek(struct scanner *scanner)
{
    for (;; slice_take_up_to(&scanner->rest, 1)) {
        uint8_t byte = first_byte(scanner->rest);
        if (byte != ' ' && byte != '\t' && byte != '\n' && byte != '\r')
            return byte;
    }
}

static bool skip_mark(struct scanner *scanner, uint8_t mark)
{
    scan_peek(scanner);
    return skip_byte(&scanner->rest, mark);
}

static void enter(struct scanner *scanner, uint8_t opening)
{
    if (!skip_mark(scanner, opening) || ++scanner->depth > SCAN_DEPTH_MAX)
        fail(scanner);
    scanner->is_at_first = true;
}

static bool advance(struct scanner *scanner, uint8_t closing)
{
    bool is_first = scanner->is_at_first;
    scanner->is_at_first = false;
    if (skip_mark(scanner, closing)) {
        scanner->depth--;
        return false;
    }
    if (!is_first && !skip_mark(scanner, ','))
        fail(scanner);
    return !scanner->failed;
}

void scan_enter_object(struct scanner *scanner)
{
    enter(scanner, '{');
}

bool scan_next_member(struct scanner *scanner, struct slice *ret_key)
{
    if (!advance(scanner, '}'))
        return false;
    *ret_key = scan_string(scanner);
    if (!skip_mark(scanner, ':'))
        fail(scanner);
    return !scanner->failed;
}

void scan_enter_list(struct scanner *scanner)
{
    enter(scanner, '[');
}

bool scan_next_element(struct scanner *scanner)
{
    return advance(scanner, ']');
}

/* Takes an escape, backslash and all. Returns its UTF-16 unit, or -1. */
static int take_escape(struct slice *in)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (!skip_byte(in, '\\'))
        return -1;
    for (size_t i = 0; letters[i]; i++)
        if (skip_byte(in, (uint8_t)letters[i]))
            return meanings[i];
    struct slice digits;
    if (!skip_byte(in, 'u') || !slice_take(in, 4, &digits))
        return -1;
    int unit = 0;
    for (size_t i = 0; i < digits.len; i++) {
        if (!isxdigit(digits.ptr[i]))
            return -1;
        unit = unit << 4 | hex_digit_value(digits.ptr[i]);
    }
    return unit;
}

static struct slice take_unescaped_run(struct slice *in)
{
    size_t n = 0;
    while (n < in->len && in->ptr[n] >= ' ' && in->ptr[n] != '"' && in->ptr[n] != '\\')
        n++;
    return slice_take_up_to(in, n);
}

static struct slice text_since(struct slice start, const struct scanner *scanner)
{
    return slice_of(start.ptr, start.len - scanner->rest.len);
}

struct slice scan_string(struct scanner *scanner)
{
    if (!skip_mark(scanner, '"'))
        return fail(scanner);
    struct slice start = scanner->rest;
    do {
        take_unescaped_run(&scanner->rest);
        struct slice content = text_since(start, scanner);
        if (skip_byte(&scanner->rest, '"'))
            return content;
    } while (take_escape(&scanner->rest) >= 0);
    return fail(scanner);
}

static uint32_t take_escaped_character(struct slice *in)
{
    int unit = take_escape(in);
    if (unit < 0) {
        slice_take_up_to(in, 1);
        return NO_CHARACTER;
    }
    if (unit < HIGH_SURROGATE || unit > (LOW_SURROGATE | SURROGATE_BITS))
        return (uint32_t)unit;
    struct slice after = *in;
    int low = take_escape(&after);
    if (unit >= LOW_SURROGATE || (low & ~SURROGATE_BITS) != LOW_SURROGATE)
        return NO_CHARACTER;
    *in = after;
    return 0x10000 + (uint32_t)((unit & SURROGATE_BITS) << 10 | (low & SURROGATE_BITS));
}

bool scan_unescape(struct slice escaped, struct buffer *out)
{
    bool is_whole = true;
    while (escaped.len > 0) {
        struct slice run = take_unescaped_run(&escaped);
        buffer_append(out, run.ptr, run.len);
        if (escaped.len == 0)
            break;
        uint32_t character = take_escaped_character(&escaped);
        is_whole &= character != NO_CHARACTER;
        text_append_character(out, character == NO_CHARACTER ? REPLACEMENT_CHARACTER : character);
    }
    return is_whole;
}

static bool skip_digits(struct slice *in)
{
    size_t n = 0;
    while (n < in->len && in->ptr[n] >= '0' && in->ptr[n] <= '9')
        n++;
    return slice_take_up_to(in, n).len > 0;
}

struct slice scan_number(struct scanner *scanner)
{
    if (scan_peek(scanner) == '"')
        return scan_string(scanner);
    struct slice start = scanner->rest, *in = &scanner->rest;
    skip_byte(in, '-');
    if ((!skip_byte(in, '0') && !skip_digits(in)) || (skip_byte(in, '.') && !skip_digits(in)))
        return fail(scanner);
    if (skip_byte(in, 'e') || skip_byte(in, 'E')) {
        if (!skip_byte(in, '+'))
            skip_byte(in, '-');
        if (!skip_digits(in))
            return fail(scanner);
    }
    return text_since(start, scanner);
}

bool scan_word(struct scanner *scanner, const char *word)
{
    return scan_peek(scanner) == (uint8_t)word[0] && slice_skip_prefix(&scanner->rest, word);
}

struct slice scan_value(struct scanner *scanner)
{
    uint8_t first = scan_peek(scanner);
    struct slice start = scanner->rest, key;
    if (first == '"') {
        scan_string(scanner);
    } else if (first == '{') {
        for (scan_enter_object(scanner); scan_next_member(scanner, &key);)
            scan_value(scanner);
    } else if (first == '[') {
        for (scan_enter_list(scanner); scan_next_element(scanner);)
            scan_value(scanner);
    } else if (!scan_word(scanner, "true") && !scan_word(scanner, "false") &&
               !scan_word(scanner, "null")) {
        scan_number(scanner);
    }
    return text_since(start, scanner);
}

bool scan_finished(struct scanner *scanner)
{
    scan_peek(scanner);
    if (!scanner->failed)
        scanner->unread_len = scanner->rest.len;
    return !scanner->failed && scanner->rest.len == 0;
}
