/* From the JSON Schemas of a server's tools to Cedar's types. No I/O. */
#pragma once

#include "mcp/listing.h"

/* Schemas may refer to each other, so their size does not bound the work. */
enum {
    TOOL_TYPES_STEPS_MAX = 2000000
};

/* Appends the catalog that catalog_read() takes. */
int tool_types_build(const struct listing *listing, struct buffer *out, struct error *err)
    MUST_CHECK;
