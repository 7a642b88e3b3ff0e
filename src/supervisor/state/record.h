/* private/box.toml, which says whose directory this is and what it last ran. It holds a digest of
 * the configuration, never its text: `env` and `command` can carry secrets. */
#pragma once

#include "supervisor/state/box_dir.h"

#define RECORD_NAME "box.toml"

enum {
    RECORD_BYTES_MAX = 16 * MIB
};

char *record_format(const struct config *config, const char *id) MUST_CHECK;

/* Finds the box's id. -EBADMSG, with `err` unset, if `text` is no record at all. */
int record_parse(struct slice text, char id[static BOX_ID_SIZE], struct error *err) MUST_CHECK;
