/* Reads git's configuration files, as git-config(1) describes them under "Syntax". No I/O. */
#pragma once

#include "lib/base/buffer.h"

enum {
    GIT_CONFIG_BYTES_MAX = 1 << 20
};

/* One line, with the lines that continue it. The buffers last until the next is taken. */
struct git_config_reader {
    struct slice rest;
    bool is_malformed;
    bool is_odd; /* a line so far had two headers, or one with an empty subsection */

    struct slice line;        /* as written, with its line break */
    bool has_header;          /* a section starts on it */
    struct slice setting;     /* the part of it from the key on; empty if it sets nothing */
    struct buffer section;    /* in lower case */
    struct buffer subsection; /* without quotes and escapes */
    struct buffer key;        /* in lower case */
    struct buffer value;      /* without quotes, escapes and comment */
};

struct git_config_reader git_config_read(struct slice text);
void git_config_reader_done(struct git_config_reader *reader);
#define AUTO_GIT_CONFIG AUTO(git_config_reader_done)

/* Returns false at the end, or at a mistake. */
bool git_config_next(struct git_config_reader *reader);

/* Whether the line sets one of `names`, which are "section.key" or, for any subsection,
 * "section.*.key", in lower case. The list ends in NULL. */
bool git_config_sets(const struct git_config_reader *reader, const char *const *names);
