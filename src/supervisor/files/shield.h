/* What the policy needs to know of a file beyond its path, and the answers that are neither a plain
 * permit nor a plain denial: a path's role, the marks @unless_tracked and @mask, and a change to
 * git's configuration that is judged by its content. */
#pragma once

#include "supervisor/files/permits.h"

/* Lasts for one attempt at an operation. */
struct shield {
    struct softening softening; /* of the question in hand */
    const struct path_question *asked;
    int implied;       /* what is at its path, if the call does not name that */
    int moved;         /* the entry of a moving directory that was last let through, or -1 */
    bool notes_writer; /* a forbid gave way, and the file is opened to write */
    bool is_npmrc;     /* it is a secret only for its tokens */
    bool makes_lock;
    struct buffer repository; /* the findings for one that is being made */
    int mask;                 /* the answer to a denied open, or negative */

    struct stat judged; /* the file whose content was last found to be known */

    /* What is open to read goes on to show whatever the operator writes there later. So where a
     * forbid gives way, or a token may come, an open gets a copy of the file, a draft, or a
     * descriptor that cannot read. */
    struct operation *operation;
    int copy;
    bool gets_draft;
    int draft;
    struct open_call narrowed;

    bool is_reviewed;     /* the rename puts a harmless configuration of git's in force, */
    struct buffer config; /* which is this */
    char *objection;      /* or else why it is not harmless */
};

/* May replace the operation's `act`. */
void shield_init(struct shield *shield, struct operation *operation);
void shield_done(struct shield *shield);

/* Comes before each question. Gives the path's role, or NULL. */
const char *shield_ask(const struct path_question *asked);
/* Whether the call would get the file or a masked copy. It leaves no event and no record. */
bool shield_foresees_success(struct shield *shield, const struct request *request);
/* One of these follows its answer. The second may add to the denial's text. */
void shield_note_permit(struct shield *shield);
void shield_note_denial(struct shield *shield, struct buffer *text);

/* Comes before the caller has `fd`. Gives `fd`, or what the caller is to have in its place, which
 * lasts as long as the shield. */
int shield_note_opened(const struct operation *operation, int fd) MUST_CHECK;
