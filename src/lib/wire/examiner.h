/* Between the supervisor and box-examiner. Each question is a process of its own: the question and
 * its words are the arguments, its files are the descriptors from 3 up, and the answer is the exit
 * status and the output.
 *
 *   survey ROOT OUTER HOME     Yes, and findings. OUTER is a git directory outside ROOT, or empty.
 *   new ROOT TOP HOME          Yes, and the findings for a repository that is to be made at TOP.
 *   tracked ROOT OUTER PATH    Whether git's index has the file's content at PATH. The output is
 *                              the id that it has there, if any.
 *   mask values|npm|git        Yes, and a copy of the file without secrets; or no, if it has none.
 *   review new|old             Given git's configuration and an edited copy: yes, a REVIEW_* byte
 *                              and what to install; or no, and the reason.
 *   leftovers GIT_DIRECTORY    Yes, and the name of a file there from which git would run commands.
 */
#pragma once

#include "lib/base/macros.h"

#define EXAMINED_BYTES_MAX (1 * MIB) /* of a file to mask or to review */
#define EXAMINER_OUTPUT_BYTES_MAX (64 * MIB)

enum examiner_status {
    /* Not 0 or 1, which the loader and the sanitizers exit with. */
    EXAMINER_YES = 10,
    EXAMINER_NO,
    EXAMINER_FAILED,
};

enum {
    REVIEW_PLAIN = ' ',
    REVIEW_ADDS_ADDRESS = '+',
};

/* What a path means to the programs that the operator runs outside the box. */
enum role {
    ROLE_NONE,
    ROLE_REPOSITORY,   /* it makes a repository, or leads to one */
    ROLE_GIT_SETTINGS, /* git takes its configuration from it */
    ROLE_HOOK,         /* a hook, or a file that a hook or a setting names */
    ROLE_TOKEN,        /* it holds a credential among settings, or a secret's name leads to it */
    ROLE_NPMRC,        /* a link of that name leads to it. A policy reads this as ROLE_TOKEN */
};

/* A finding is one of these bytes, a role as a digit, a canonical path and a NUL. */
enum finding {
    FINDING_NAME = 'n',     /* the entry itself, and not what lies beneath it */
    FINDING_CONTENTS = 'c', /* what lies beneath it */
    FINDING_TREE = 't',     /* both */
    FINDING_GIT_DIRECTORY = 'g',
    FINDING_NEW_GIT_DIRECTORY = 'm', /* one that the workload makes */
    FINDING_IGNORES_CASE = 'i',      /* some directory beneath it does */
};
