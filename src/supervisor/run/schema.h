/* Asks each MCP server of a configuration for its tools, in a box that lasts only as long as that
 * takes: no agent, no records, no history, and a state directory of its own. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* Appends one Cedar namespace for each server, stdio ones first. */
int schema_append_servers(const char *config_file, struct buffer *schema, struct error *err)
    MUST_CHECK;
