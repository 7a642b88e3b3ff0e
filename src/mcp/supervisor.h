/* All that box-mcp can ask of the supervisor. If that has gone, the process ends. */
#pragma once

#include "lib/wire/mcp.h"

/* Appends a denial's text, or why a catalog was refused, to `text`. */
enum mcp_verdict supervisor_decide(const struct mcp_question *question, struct buffer *text)
    MUST_CHECK;
bool supervisor_install(struct slice catalog, struct buffer *text) MUST_CHECK;
void supervisor_report(const struct mcp_question *call);
/* A `closure` that is not empty says why a stdio server may not run again. */
void supervisor_withdraw(const char *closure);
void supervisor_warn(bool is_failure, const char *text);
