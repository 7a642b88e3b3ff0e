/* One start of a program or builtin, as shell:exec and shell:spawn see it. */
#pragma once

#include "supervisor/decide/enforcer.h"

#define EFFECT_DENIED "strands-shell: effect denied: "

struct invocation {
    struct strings words; /* the program as policy knows it, then the arguments */
    char *command;
    char *directory;
    char *program_path;
    struct request request; /* points into the above */
};

/* A shell:exec. The arguments are `argv` less its first word, which the caller may have made up. */
struct invocation *invocation_new(const char *program, const struct strings *argv,
                                  const char *directory) MUST_CHECK;
/* Makes it a shell:spawn of canonical `path`. `credential_reads` is borrowed. */
void invocation_make_spawn(struct invocation *invocation, const char *path,
                           const char *operator_home, const struct strings *credential_reads);
void invocation_free(struct invocation *invocation);

static inline void invocation_release(struct invocation **invocation)
{
    invocation_free(*invocation);
}
#define AUTO_INVOCATION AUTO(invocation_release)

/* `command_text` and `traceparent` are those of the alias, and may be NULL. */
struct question invocation_question(const struct invocation *invocation, const char *command_text,
                                    const char *traceparent);

/* The status of a command that was stopped without one. */
enum {
    STATUS_UNKNOWN = -1
};
void invocation_report(const struct invocation *invocation, struct enforcer *enforcer, int status);
