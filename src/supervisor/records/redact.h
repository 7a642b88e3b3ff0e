#pragma once

#include "lib/base/buffer.h"

enum {
    RECORDED_ARGUMENTS_MAX = 64,
    REDACTED_SIZE = 64
};

/* What a record may say of an argument. One that is not spelled out in `command_text` came from an
 * expansion and could hold a secret, so only the name of a flag is kept. The result is `argument`,
 * a constant or `room`. */
const char *redact_argument(const char *argument, const char *command_text,
                            char room[static REDACTED_SIZE]);
