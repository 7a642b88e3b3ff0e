/* A script's `#!` line, read as the kernel reads it. */
#pragma once

#include "lib/base/slice.h"
#include "lib/base/string_list.h"

enum {
    SCRIPT_LINE_MAX = 256,
    SCRIPT_DEPTH_MAX = 5, /* interpreters that the kernel follows */
};

struct script_line {
    char interpreter[SCRIPT_LINE_MAX];
    char argument[SCRIPT_LINE_MAX]; /* all the rest as one word; "" if there is none */
};

/* Both return false for anything that the kernel would not run as a script. */
bool script_parse_line(struct slice head, struct script_line *ret);
bool script_read_line(int fd, struct script_line *ret);

/* Adds the interpreter's arguments, for a script that was run as `path` with `argv`. */
void script_add_words(const struct script_line *line, const char *path, const struct strings *argv,
                      struct strings *words);
