/* Reads JSON (RFC 8259) in one pass, with no allocation. After the first fault the scanner is
 * `failed` and every loop ends: read everything, then ask scan_finished(). */
#pragma once

#include "lib/base/buffer.h"

enum {
    SCAN_DEPTH_MAX = 256
};

struct scanner {
    struct slice rest;
    unsigned depth;
    bool is_at_first; /* a list or object has just been entered */
    bool failed;
    size_t unread_len; /* at the first fault */
};

/* The first byte of the next value, or 0. */
uint8_t scan_peek(struct scanner *scanner);

/* Loop with `for (scan_enter_object(s); scan_next_member(s, &key);)`, and read or skip one value
 * each time round. The key is as scan_string() gives it. */
void scan_enter_object(struct scanner *scanner);
bool scan_next_member(struct scanner *scanner, struct slice *ret_key);
void scan_enter_list(struct scanner *scanner);
bool scan_next_element(struct scanner *scanner);

/* What stands between the quotes, still escaped. It may not be UTF-8. */
struct slice scan_string(struct scanner *scanner);
/* Appends the meaning of such a string. Half a surrogate pair becomes U+FFFD, and gives false. */
bool scan_unescape(struct slice escaped, struct buffer *out);

/* A number's text. OTLP/JSON may also quote it, in which case the content is not checked. */
struct slice scan_number(struct scanner *scanner);
/* Takes `true`, `false` or `null` if that word comes next. */
bool scan_word(struct scanner *scanner, const char *word);
/* Checks a value of any kind, and returns its text. */
struct slice scan_value(struct scanner *scanner);

/* Whether all of the text has been read with no fault. If not, it sets `unread_len`. */
bool scan_finished(struct scanner *scanner);
