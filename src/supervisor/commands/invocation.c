#include "supervisor/commands/invocation.h"

#include "lib/base/memory.h"
#include "lib/base/path.h"

struct invocation *invocation_new(const char *program, const struct strings *argv,
                                  const char *directory, const char *command_text,
                                  const char *traceparent)
{
    struct invocation *invocation = NEW(struct invocation);
    struct strings *words = &invocation->words;
    strings_add(words, program);
    strings_extend(words, argv, 1);
    invocation->command = strings_join(words, " ");
    invocation->directory = string_copy(directory);
    invocation->question.details = (struct record_details){ .traceparent = traceparent,
                                                            .words = words,
                                                            .command_text = command_text };
    invocation->question.request = (struct request){
        .action = ACTION_SHELL_EXEC,
        .shell = { .command = invocation->command,
                   .program = words->items[0],
                   .arg1 = words->count > 1 ? words->items[1] : NULL,
                   .arg2 = words->count > 2 ? words->items[2] : NULL,
                   .arg_count = (int64_t)words->count - 1,
                   .cwd = invocation->directory },
    };
    return invocation;
}

void invocation_make_spawn(struct invocation *invocation, const char *path,
                           const char *operator_home, const struct strings *credential_reads)
{
    invocation->program_path = path_abbreviate(path, operator_home);
    invocation->question.request.action = ACTION_SHELL_SPAWN;
    invocation->question.request.shell.program_path = invocation->program_path;
    invocation->question.request.shell.credential_reads = credential_reads;
}

void invocation_release(struct invocation **address)
{
    struct invocation *invocation = *address;
    if (!invocation)
        return;
    strings_done(&invocation->words);
    free(invocation->command);
    free(invocation->directory);
    free(invocation->program_path);
    free(invocation);
}

void invocation_report(const struct invocation *invocation, struct enforcer *enforcer, int status)
{
    enforcer_report(enforcer, &invocation->question.request,
                    &(struct outcome){ .has_status = true, .status = status });
}
