/* Tells the journal of an operation that changes a file. */
#pragma once

#include "supervisor/files/operation.h"
#include "supervisor/journal/journal.h"

/* If it fails, the operation must not go on, and its caller is told why. `change` is zeroed, and
 * goes to journal_after() either way. */
int changes_announce(const struct operation *operation, struct journal_change *change) MUST_CHECK;
