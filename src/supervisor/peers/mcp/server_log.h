/* What a stdio server prints besides its messages, kept in private/mcp/<name>.log. */
#pragma once

#include "supervisor/state/box_dir.h"

/* A log that would pass this loses its older half. */
enum {
    SERVER_LOG_MAX = MIB
};

struct server_log {
    char *path;
    int fd;
};
#define SERVER_LOG_NONE ((struct server_log){ .fd = -1 })

int server_log_open(struct server_log *log, const struct box_dir *box_dir, const char *server,
                    struct error *err) MUST_CHECK;
void server_log_done(struct server_log *log);

/* Keeps line feeds, and escapes whatever else could act on a terminal. */
void server_log_add(struct server_log *log, struct slice text);
/* Appends at most the last `len` bytes. */
void server_log_append_tail(const struct server_log *log, size_t len, struct buffer *out);
