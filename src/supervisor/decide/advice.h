#pragma once

#include "lib/base/buffer.h"
#include "policy/request.h"

/* Appends the sentence that names the `box allow` that would lift a default denial. */
void advice_append(struct buffer *denial, const struct request *request);
