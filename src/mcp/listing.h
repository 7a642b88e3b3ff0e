/* The pages of one tools/list, gathered. No I/O. */
#pragma once

#include "lib/base/string_list.h"
#include "mcp/frame.h"

enum {
    LISTING_PAGES_MAX = 256,
    LISTING_BYTES_MAX = 8 * MIB,
};

/* Zeroed, it has no page yet. */
struct listing {
    json_t *tools;          /* each tool's input schema, by name */
    json_t *definitions;    /* the `$defs` beside the tools */
    struct strings cursors; /* one for each page that was not the last */
    bool is_whole;
    size_t bytes;
    struct json_reading reading;
};

/* After a failure the listing is only fit for listing_done(). */
int listing_add_page(struct listing *listing, const struct frame *reply, struct error *err)
    MUST_CHECK;
void listing_done(struct listing *listing);
#define AUTO_LISTING AUTO(listing_done)

/* What the request for the next page carries; NULL before the first. */
const char *listing_next_cursor(const struct listing *listing);
/* Whether two whole listings have the same tools with the same schemas, in any order. */
bool listing_equal(const struct listing *a, const struct listing *b);

/* Whether this reply to tools/list says that the server has no such method. */
bool listing_is_unsupported(const struct frame *reply);
/* Whether this reply to initialize offers no tools. */
bool listing_is_unoffered(const struct frame *reply);
