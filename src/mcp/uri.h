#pragma once

#include "lib/base/macros.h"

/* The one spelling of a resource's URI that policy judges and the server receives, on the heap.
 * NULL for a malformed scheme, a web URL with no host, or a file name with a NUL in it. */
char *uri_canonicalize(const char *uri) MUST_CHECK;
