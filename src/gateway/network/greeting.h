/* Tells from a client's first bytes which protocol it speaks. No I/O. */
#pragma once

#include "lib/base/slice.h"

enum greeting {
    GREETING_INCOMPLETE = 0,
    GREETING_TLS,
    GREETING_HTTP, /* of version 1 */
    GREETING_OTHER,
};

/* More input never changes an answer other than GREETING_INCOMPLETE. */
enum greeting greeting_classify(struct slice input);
