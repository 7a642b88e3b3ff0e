/* A TOML document as a C tree, with only the types that box.toml uses told apart. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

enum toml_type {
    TOML_OTHER,
    TOML_STRING,
    TOML_BOOLEAN,
    TOML_INTEGER,
    TOML_ARRAY,
    TOML_TABLE,
};

struct toml_node {
    enum toml_type type;
    const struct toml_node *parent;
    char *key; /* NULL for the root and for an array's element */
    unsigned line;
    char *string;
    bool boolean;
    int64_t integer;
    struct toml_node *children; /* in the file's order */
    size_t count;
};

/* Fills the zeroed `root`; call toml_done() either way. An error starts with "line N". A NUL in a
 * key or a string is an error. */
int toml_parse(const char *text, size_t len, struct toml_node *root, struct error *err) MUST_CHECK;
void toml_done(struct toml_node *node);

/* Refuses what toml++ would need unbounded stack or quadratic time for. */
int toml_check_limits(const char *text, size_t len, struct error *err) MUST_CHECK;
