/* What a command's mediator asks the broker: each exec, builtin and exit. */
#include <elf.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/script.h"
#include "lib/wire/shell_call.h"
#include "supervisor/commands/command.h"
#include "supervisor/commands/tool_choice.h"
#include "supervisor/files/caller.h"

/* execvp(3) goes on to the next PATH entry after EACCES, and would be refused again. */
enum {
    EXEC_DENIED = -EPERM
};

/* Decides a shell:spawn if there is a `spawned_path`. Returns whether the outcome is wanted, or a
 * negative errno. */
static int decide_exec(struct command *command, struct caller *caller, const char *program,
                       const struct strings *argv, const char *spawned_path)
{
    struct enforcer *enforcer = command->shell->runtime->enforcer;
    char directory[PATH_MAX];
    /* A directory that has been removed has no name, and the command may still run. */
    if (caller_link(caller, "cwd", directory) < 0)
        directory[0] = '\0';
    AUTO_INVOCATION struct invocation *invocation =
        invocation_new(program, argv, directory, command->text, command->traceparent);
    if (spawned_path)
        invocation_make_spawn(invocation, spawned_path, command->shell->runtime->config->home,
                              NULL);
    AUTO_BUFFER struct buffer denial = buffer_with_limit(sizeof(EFFECT_DENIED) + DENIAL_TEXT_MAX);
    buffer_append_string(&denial, EFFECT_DENIED);
    outcomes_settle_dead(&command->shell->outcomes, NULL, caller);
    if (caller_decide(caller, &invocation->question, &denial) != VERDICT_PERMIT) {
        caller_print(caller, buffer_string(&denial));
        return EXEC_DENIED;
    }
    if (!enforcer_observes_outcomes(enforcer, invocation->question.request.action))
        return false;
    struct caller_status status;
    pid_t inner_process = caller_status(caller, &status) == 0 ? status.inner_process : 0;
    outcomes_expect(&command->shell->outcomes, take_ptr(&invocation), caller_process(caller),
                    inner_process, command);
    return true;
}

/* The name under which the call is a shell:exec, or NULL if it is none. */
static const char *name_in_shell(const struct shell *shell, const struct exec_call *call)
{
    const struct processes *processes = shell->runtime->processes;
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

/* The exec lands on the shim, and the decision is made on what the shim sends. */
static int land_on_stand_in(struct sandbox *sandbox, const struct exec_call *call)
{
    if (!is_runnable_format(call->file))
        return -ENOEXEC;
    return call->is_covered_by_stand_in || sandbox_cover(sandbox, call->path) == 0
               ? EXEC_LANDS_ON_STAND_IN
               : -EACCES;
}

static int on_exec_in_shell(struct command *command, struct caller *caller,
                            const struct exec_call *call)
{
    if (atomic_exchange(&command->awaits_interpreter, false))
        return EXEC_CONTINUES;
    const char *name = name_in_shell(command->shell, call);
    if (!name || tool_names_program(command->shell->runtime->processes, call->path))
        return land_on_stand_in(command->workload.sandbox, call);
    int r = decide_exec(command, caller, name, call->argv, NULL);
    return r < 0 ? r : EXEC_CONTINUES;
}

/* An `exec` entry of the agent counts only where the program could not run in place. */
static bool needs_own_sandbox(const struct processes *processes,
                              const struct spawned_program *program, const struct region *region)
{
    if (tool_names_program(processes, program->path))
        return program->argv->count > 0 && tool_choose(processes, program).kind == CHOICE_TABLE;
    return region && !(region->access & ACCESS_EXEC) &&
           agent_may_run(&processes->agent, program->path);
}

static bool is_script(int file)
{
    AUTO_CLOSE int content = file_reopen_to_read(file);
    struct script_line line;
    return script_read_line(content, &line);
}

static int on_exec_in_environment(struct command *command, struct caller *caller,
                                  const struct exec_call *call)
{
    struct shell *shell = command->shell;
    const struct processes *processes = shell->runtime->processes;
    struct spawned_program program = { call->path, call->typed_path, call->argv };
    bool is_own_interpreter = atomic_exchange(&command->awaits_interpreter, false);
    if (!call->is_by_descriptor && needs_own_sandbox(processes, &program, call->region))
        return land_on_stand_in(shell->environment, call);

    /* The shim that an earlier command has left here runs a binary by its descriptor, which is
     * decided then. For a script it runs the interpreter. */
    bool meets_stand_in = call->is_covered_by_stand_in && !call->is_by_descriptor;
    if (meets_stand_in && !is_script(call->file))
        return EXEC_LANDS_ON_STAND_IN;

    const char *name = name_in_shell(shell, call);
    int r = 0;
    if (!name)
        r = decide_exec(command, caller, program_true_name(processes, &program), call->argv,
                        call->path);
    else if (!is_own_interpreter)
        r = decide_exec(command, caller, name, call->argv, NULL);
    return r < 0 ? r : meets_stand_in ? EXEC_LANDS_ON_STAND_IN : EXEC_CONTINUES;
}

static int on_exec(void *context, struct caller *caller, const struct exec_call *call)
{
    struct command *command = context;
    if (command->first_process == 0)
        command->first_process = caller_process(caller);
    return command->shell->runtime->config->runs_any_program
               ? on_exec_in_environment(command, caller, call)
               : on_exec_in_shell(command, caller, call);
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
            return decide_exec(command, caller, names[i], &words, NULL);
    return -EINVAL;
}

static int connect_stand_in(struct command *command, struct caller *caller)
{
    AUTO_CLOSE int ours = -1, theirs = -1;
    int r = connections_can_add(&command->stand_ins) ? socket_pair(&ours, &theirs) : -EAGAIN;
    if (r < 0)
        return r;
    connections_add(&command->stand_ins, take_fd(&ours));
    return caller_add_fd(caller, theirs, true, false);
}

static int64_t on_call(void *context, struct caller *caller, uint64_t verb, uint64_t argument)
{
    struct command *command = context;
    switch (verb) {
    case SHELL_CALL_BUILTIN_START:
        return start_builtin(command, caller, argument);
    case SHELL_CALL_BUILTIN_END:
        outcomes_settle_latest(&command->shell->outcomes, caller_process(caller), (uint8_t)argument,
                               1);
        return 0;
    case SHELL_CALL_CHILD_KILLED:
        outcomes_settle_killed(&command->shell->outcomes, command, (pid_t)(argument >> 8),
                               (int)(argument & 0x7f));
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
    outcomes_settle_latest(&command->shell->outcomes, caller_process(caller), status, SIZE_MAX);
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
