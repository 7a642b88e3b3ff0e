/* Settings files that are needed whole but for a token: .npmrc, and git's configuration. No I/O. */
#pragma once

#include "lib/base/buffer.h"

enum token_format {
    TOKENS_OF_NPM,
    TOKENS_OF_GIT,
};

/* Copies all but the tokens. Returns how many lines held one, or -EINVAL if the text cannot be
 * understood. */
int tokens_mask(enum token_format format, struct slice text, struct buffer *copy) MUST_CHECK;

/* `edited` was made from the masked copy of git's configuration `real`. Puts the lines that were
 * masked back in. Returns false unless all are there, in order and as they were given. */
bool tokens_restore(struct slice real, struct slice edited, struct buffer *restored) MUST_CHECK;
