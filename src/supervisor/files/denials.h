/* Telling whoever hit a denial what was refused, once for each path. */
#pragma once

#include "supervisor/files/state.h"

/* Prints those that were held back from a full-screen program. */
void denials_done(struct denials *denials);

/* Keeps the text in the caller, because nothing may be printed while a lock is held. */
void denials_note(struct caller *caller, const char *path, const char *text);
/* The same, once for each denial that has a record. A program's start-up probe is neither told nor
 * counted. */
void denials_note_recorded(struct caller *caller, const char *path, const char *text);
/* Whether the caller's program only looks for that file as it starts. */
bool denials_is_probe(const struct caller *caller, const char *path);
/* Prints what was noted during this call. */
void denials_print(struct caller *caller);

/* The one writer of denials, here and for the gateway's. A workload's stderr can stall for ever,
 * and cannot be made non-blocking behind its back, so this is an attempt for thread_attempt(). */
struct denial_output {
    int fd;
    struct slice rest;
};
int denials_write(void *context);
