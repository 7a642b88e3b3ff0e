/* Static keys from AWS's `config` and `credentials` files. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/slice.h"

enum {
    AWS_FILE_MAX = 4 * MIB
};

enum aws_file {
    AWS_FILE_CONFIG,
    AWS_FILE_CREDENTIALS,
    AWS_FILE_COUNT,
};

struct aws_keys {
    char *id;
    char *secret;
    char *token; /* or NULL */
};

/* Wipes them. */
void aws_keys_done(struct aws_keys *keys);
#define AUTO_AWS_KEYS AUTO(aws_keys_done)
/* Whether both keys are there, and all can stand in a header. */
bool aws_keys_are_usable(const struct aws_keys *keys);

/* Fills the zeroed `keys` from the texts of the two files. No I/O. */
int aws_profile_parse(const char *profile, struct slice config, struct slice credentials,
                      struct aws_keys *keys, struct error *err) MUST_CHECK;
/* The same, from the files, which it closes. Each of `files` is a descriptor or a negative errno.
 */
int aws_profile_read(const char *profile, const int files[AWS_FILE_COUNT], struct aws_keys *keys,
                     struct error *err) MUST_CHECK;
