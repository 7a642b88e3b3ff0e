/* Makes this process fit to supervise sandboxes. Call these before any thread starts. */
#pragma once

#include "supervisor/sandbox/sandbox.h"

/* Notes in `inheritance` how Box was started, starts the launcher, and drops every capability. */
int self_prepare(struct inheritance *inheritance, struct launcher **ret_launcher, struct error *err)
    MUST_CHECK;
/* Refuses a stream through which a sandbox could reach out. self_prepare() calls it. */
int self_take_standard_streams(struct inheritance *inheritance, struct error *err) MUST_CHECK;
int self_drop_capabilities(struct error *err) MUST_CHECK;
