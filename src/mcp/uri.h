/* What a resource's URI means to the policy, and how the server gets it. No I/O. */
#pragma once

#include <stdbool.h>

#include "lib/base/macros.h"

struct uri_readings {
    char *sent;
    char *decided;
    char *also_decided; /* if servers differ on what `sent` means; or NULL */
};

/* The one spelling of a URI, on the heap. NULL for a malformed scheme, a web URL with no host, or a
 * file name with a NUL in it. */
char *uri_canonicalize(const char *uri) MUST_CHECK;

/* Fills the zeroed `readings`, which then needs uri_readings_done() either way. */
bool uri_read(const char *uri, struct uri_readings *readings) MUST_CHECK;
void uri_readings_done(struct uri_readings *readings);
