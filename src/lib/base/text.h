/* UTF-8, and making untrusted text safe to show. */
#pragma once

#include <fnmatch.h>

#include "lib/base/buffer.h"

/* Takes one character. At a malformed sequence it takes one byte and returns false, with that byte
 * in *ret. `in` must not be empty. */
bool text_take_character(struct slice *in, uint32_t *ret);
bool text_is_utf8(struct slice text);
void text_append_character(struct buffer *out, uint32_t character);

/* Control characters, line separators and bidirectional overrides: what can move a cursor or
 * disguise a line. */
bool text_is_unsafe(uint32_t character);

/* Appends `text` with each unsafe character as \t, \r, \n or \u{hex}, and each stray byte as \xhh.
 */
void text_append_escaped(struct buffer *out, struct slice text);
/* The same, as a heap string. */
char *text_escaped(struct slice text) MUST_CHECK;

/* Appends about the first `len` bytes likewise, with "..." for any others. */
void text_append_excerpt(struct buffer *out, const char *text, size_t len);

/* Appends `text` as one quoted TOML string. A stray byte, which TOML cannot hold, becomes U+FFFD.
 */
void text_append_toml_string(struct buffer *out, const char *text);
/* Appends `text` as one word of a shell command, quoted only if it needs to be. */
void text_append_shell_word(struct buffer *out, const char *text);

/* Whether the two differ at most in the case of ASCII letters, counting the two other characters
 * that Unicode folds to one: U+017F and U+212A. */
bool text_equal_folded(struct slice a, struct slice b);

/* Of its ASCII letters. Returns whether it has any. */
bool text_flip_case(char *text);

/* `digit` must be a hex digit. */
static inline uint8_t hex_digit_value(uint8_t digit)
{
    return (uint8_t)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* `pattern` is a glob that may have the forms of fnmatch(3)'s FNM_EXTMATCH, such as @(a|b). */
static inline bool text_matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* A space separates each two of `words`. */
static inline bool text_is_one_of(const char *word, const char *words)
{
    return slice_is_one_of(slice_of_string(word), words);
}

/* This process's variable, unless that is unset or empty. */
static inline const char *variable_or(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}
