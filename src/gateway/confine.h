#pragma once

#include "lib/base/error.h"

/* Gives up, for good, everything but the network and reading what name lookups and certificate
 * checks need: no programs, no new processes, no changes to files, no core dump, no debugger.
 * Descriptors that are open, or received later, keep working. Call it before starting a thread. */
int confine_self(struct error *err) MUST_CHECK;
