/* JSON as text. Messages are forwarded as they came, so Box must check them and find their parts
 * without the respelling that a parse and a dump would bring. No I/O. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"
#include "lib/json/scan.h"

enum {
    /* A parsed value can take a hundred times the memory of its text. */
    JSON_VALUES_MAX = 1000000,
};

#define AUTO_JSON AUTO(json_decrefp)

/* Checks the grammar alone: -EBADMSG, or -E2BIG for nesting past the limit. */
int json_text_check(struct slice text, struct error *err) MUST_CHECK;

struct json_reading {
    size_t values_left;
    bool mends_surrogates; /* half a surrogate pair becomes U+FFFD, and is not refused */
};

/* Reads text that has been checked. A duplicate key gives -EBADMSG, and a broken character -EILSEQ.
 * A number that would have to be rounded is read as 0.5, which fits no Cedar type. */
int json_text_read(struct slice text, struct json_reading *reading, json_t **ret, struct error *err)
    MUST_CHECK;

/* `key` is as scan_next_member() gives it. */
bool json_text_key_is(struct slice key, const char *name);
bool json_text_string_is(struct slice value, const char *text);
/* The text of an object's member; empty if there is none, or if `object` is no object. */
struct slice json_text_member(struct slice object, const char *name);
/* A string's content on the heap. NULL for any other value, and for one with a NUL in it. */
char *json_text_string(struct slice value) MUST_CHECK;

/* The content of a parsed string; NULL for any other value, and for one with a NUL in it. */
const char *json_plain_string(const json_t *json);
