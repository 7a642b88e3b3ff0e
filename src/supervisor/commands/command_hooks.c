/* What a command's mediator asks the broker: each exec, builtin and exit. */
#include <elf.h>
#include <sys/socket.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/wire/shell_call.h"
#include "supervisor/commands/command.h"
#include "supervisor/commands/tool_choice.h"

/* execvp(3) goes on to the next PATH entry after EACCES, and would be refused again. */
enum {
    EXEC_DENIED = -EPERM
};

/* Returns whether the outcome is wanted, or a negative errno. */
static int decide_exec(struct command *command, struct caller *caller, const char *program,
                       const struct strings *argv)
{
    struct enforcer *enforcer = command->shell->runtime->enforcer;
    AUTO_FREE char *directory = NULL;
    /* A directory that has been removed has no name, and the command may still run. */
    if (caller_working_directory(caller, &directory) < 0)
        directory = string_copy("");
    AUTO_INVOCATION struct invocation *invocation = invocation_new(program, argv, directory);
    AUTO_BUFFER struct buffer denial = buffer_with_limit(sizeof(EFFECT_DENIED) + DENIAL_TEXT_MAX);
    buffer_append_string(&denial, EFFECT_DENIED);
    outcomes_settle_dead(&command->outcomes);
    if (invocation_decide(invocation, enforcer, command->text, command->traceparent, &denial) !=
        VERDICT_PERMIT) {
        caller_print(caller, buffer_string(&denial));
        return EXEC_DENIED;
    }
    if (!enforcer_observes_outcomes(enforcer, ACTION_SHELL_EXEC))
        return false;
    outcomes_expect(&command->outcomes, take_ptr(&invocation), caller_process(caller));
    return true;
}

/* The name under which the call runs inside the shell sandbox, or NULL if it does not. */
static const char *name_in_shell(const struct shell *shell, const struct exec_call *call)
{
    const struct processes *processes = shell->runtime->processes;
    if (tool_names_program(processes, call->path))
        return NULL;
    const char *argv0 = call->argv->count > 0 ? call->argv->items[0] : "";
    const char *name = shell_programs_name(&shell->programs, call->path, argv0);
    const struct process *agent = &processes->agent;
    if (name || agent->interpreter_count > 0 || !text_equal(call->path, agent->program.canonical))
        return name;
    name = path_last_name(agent->program.path);
    bool has_own_name = text_equal(path_last_name(argv0), name) ||
                        text_equal(path_last_name(argv0), path_last_name(call->path));
    return has_own_name ? NULL : name;
}

/* Shells run any other file as a script themselves, once the kernel has said ENOEXEC. */
static bool is_runnable_format(int file)
{
    char head[SELFMAG] = "";
    AUTO_CLOSE int fd = file_reopen_to_read(file);
    return fd < 0 || read(fd, head, sizeof(head)) < 0 || memcmp(head, ELFMAG, SELFMAG) == 0 ||
           memcmp(head, "#!", 2) == 0;
}

static int on_exec(void *context, struct caller *caller, const struct exec_call *call)
{
    struct command *command = context;
    /* The first exec is Box's own, of the alias's interpreter. */
    if (!atomic_exchange(&command->has_interpreter, true))
        return 0;
    const char *name = name_in_shell(command->shell, call);
    if (name) {
        int r = decide_exec(command, caller, name, call->argv);
        return r < 0 ? r : 0;
    }
    if (!is_runnable_format(call->file))
        return -ENOEXEC;
    /* The exec lands on the shim, and the decision is made on what the shim sends. */
    if (call->is_covered_by_stand_in)
        return 0;
    return sandbox_cover(command->workload.sandbox, call->path) < 0 ? -EACCES : 0;
}

static int start_builtin(struct command *command, struct caller *caller, uint64_t address)
{
#define NAME(identifier, name) name,
    static const char *const names[] = { SHELL_DECIDED_BUILTINS(NAME) };
    AUTO_STRINGS struct strings words = { 0 };
    int r = caller_read_strings(caller, address, &words);
    if (r == -E2BIG)
        caller_print(caller, "strands-shell: the builtin's arguments are too long to be decided");
    if (r < 0)
        return r;
    for (size_t i = 0; i < ARRAY_LEN(names) && words.count > 0; i++)
        if (text_equal(words.items[0], names[i]))
            return decide_exec(command, caller, names[i], &words);
    return -EINVAL;
}

static int connect_stand_in(struct command *command, struct caller *caller)
{
    int pair[2];
    if (!connections_can_add())
        return -EAGAIN;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return or_errno(-1);
    AUTO_CLOSE int theirs = pair[1];
    connections_add(&command->stand_ins, pair[0]);
    return caller_give_fd(caller, theirs);
}

static int64_t on_call(void *context, struct caller *caller, uint64_t verb, uint64_t argument)
{
    struct command *command = context;
    switch (verb) {
    case SHELL_CALL_BUILTIN_START:
        return start_builtin(command, caller, argument);
    case SHELL_CALL_BUILTIN_END:
        outcomes_settle_builtin(&command->outcomes, caller_process(caller), (uint8_t)argument);
        return 0;
    case SHELL_CALL_CONNECT:
        return connect_stand_in(command, caller);
    default:
        return -EINVAL;
    }
}

static void on_process_exit(void *context, struct caller *caller, int status)
{
    struct command *command = context;
    if (enforcer_observes_outcomes(command->shell->runtime->enforcer, ACTION_SHELL_EXEC))
        outcomes_settle_process(&command->outcomes, caller_process(caller), status & 0xff);
}

static const char *name_program(void *context, const char *path)
{
    const struct command *command = context;
    return shell_programs_name(&command->shell->programs, path, NULL);
}

struct mediator_hooks command_hooks(struct command *command)
{
    return (struct mediator_hooks){ .context = command,
                                    .exec = on_exec,
                                    .call = on_call,
                                    .exit = on_process_exit,
                                    .program_name = name_program };
}
