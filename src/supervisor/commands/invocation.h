/* One start of a program or builtin, as shell:exec and shell:spawn see it. */
#pragma once

#include "supervisor/decide/enforcer.h"

#define EFFECT_DENIED "strands-shell: effect denied: "

struct invocation {
    struct strings words; /* the program as policy knows it, then the arguments */
    char *command;
    char *directory;
    char *program_path;
    struct question question; /* points into the above */
};

/* A shell:exec. The arguments are `argv` less its first word, which the caller may have made up.
 * The last two are the alias's, and may be NULL. Only the question uses them. */
struct invocation *invocation_new(const char *program, const struct strings *argv,
                                  const char *directory, const char *command_text,
                                  const char *traceparent) MUST_CHECK;
/* Makes it a shell:spawn of canonical `path`. `credential_reads` is borrowed. */
void invocation_make_spawn(struct invocation *invocation, const char *path,
                           const char *operator_home, const struct strings *credential_reads);
void invocation_release(struct invocation **address);
#define AUTO_INVOCATION AUTO(invocation_release)

/* The status of a command that was stopped without one. */
enum {
    STATUS_UNKNOWN = -1
};
void invocation_report(const struct invocation *invocation, struct enforcer *enforcer, int status);
