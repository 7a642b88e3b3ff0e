/* What a sandbox is to run. Everything here is borrowed. */
#pragma once

#include <stdint.h>

#include "lib/wire/message.h"

/* The part of a process's state that a program inherits from whoever asked for it. */
struct inheritance {
    uint32_t umask;
    uint64_t ignored_signals; /* bit N-1 for signal N */
    size_t fd_count;
    int fds[MESSAGE_FDS_MAX];
    int fd_numbers[MESSAGE_FDS_MAX]; /* what each is called in the program */
};

enum session_kind {
    SESSION_OWN,        /* a new session, with no terminal */
    SESSION_TERMINAL,   /* a new session, controlled by the terminal on descriptor 0 */
    SESSION_BACKGROUND, /* a new process group in Box's session */
    SESSION_FOREGROUND, /* the same, and it takes over the terminal on descriptor 0 */
};

struct program {
    const char *path;
    const struct strings *argv;
    const struct strings *environment;
    const char *directory; /* the shell's; any other sandbox has its own in its plan */
    enum session_kind session;
    struct inheritance inheritance;
};

enum {
    INHERITED_FD_NUMBER_MAX = 1023
};

/* This process's own umask and ignored signals, with no descriptors. Not for use among threads. */
struct inheritance inheritance_of_self(void);
void inheritance_add_fd(struct inheritance *inheritance, int fd, int number);
/* The descriptor that the program will know as `number`, or -1. */
int inheritance_find_fd(const struct inheritance *inheritance, int number);

/* The descriptors themselves travel beside the body, in the same order. */
void inheritance_put(struct buffer *body, const struct inheritance *inheritance);
void inheritance_get(struct message *message, struct inheritance *inheritance);
