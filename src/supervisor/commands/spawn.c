/* Serves a stand-in: decides shell:spawn on the words that it sent, and runs exactly those. */
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/script.h"
#include "supervisor/commands/command.h"
#include "supervisor/commands/tool.h"
#include "supervisor/commands/tool_choice.h"

struct tool_spawn {
    struct command *command;
    struct runtime *runtime;
    int socket;
    struct shim_request *request;
    struct spawned_program program;
    struct tool_choice choice;
    const char *directory;
    bool is_script;
    struct script_line script;
};

static bool is_script_for_the_shell(const struct tool_spawn *spawn)
{
    if (spawn->choice.kind != CHOICE_NO_TABLE || !spawn->is_script ||
        spawn->script.interpreter[0] != '/')
        return false;
    AUTO_FREE char *interpreter =
        mediator_resolve(spawn->command->workload.mediator, spawn->script.interpreter, NULL);
    return interpreter && shell_programs_name(&spawn->command->shell->programs, interpreter, NULL);
}

static int check_interpreter(const struct tool_spawn *spawn, struct error *err)
{
    if (spawn->choice.kind != CHOICE_EXEC_ENTRY || !spawn->is_script)
        return 0;
    AUTO_FREE char *interpreter = realpath(spawn->script.interpreter, NULL);
    if (interpreter && agent_may_run(spawn->choice.process, interpreter))
        return 0;
    return error_set(err, -EACCES,
                     "no tool runs %s: its interpreter is not under the agent's `exec`",
                     spawn->program.path);
}

/* Returns the tool's wait status. */
static int run_tool(const struct tool_spawn *spawn, struct error *err)
{
    const struct process *process = spawn->choice.process;
    bool has_table = spawn->choice.kind == CHOICE_TABLE;
    struct program_file unlisted = { (char *)spawn->program.path, (char *)spawn->program.path };
    AUTO_STRINGS struct strings arguments = { 0 };
    if (!has_table)
        strings_add(&arguments, spawn->choice.name);
    strings_extend(&arguments, spawn->program.argv, has_table ? process->table->command.count : 1);
    struct tool_launch launch = {
        .process = process,
        .program = has_table ? &process->program : &unlisted,
        .arguments = &arguments,
        .directory = spawn->directory,
        .variables = { &spawn->runtime->processes->agent.table->env, &spawn->command->environment,
                       &spawn->request->environment },
        .inheritance = spawn->request->inheritance,
        .traceparent = spawn->command->traceparent,
    };
    AUTO_TOOL struct tool tool = { 0 };
    AUTO(suspension_remove)
    struct suspendable member = { .command = spawn->command->workload.sandbox };
    suspension_add(&member);
    int r = check_interpreter(spawn, err);
    if (r == 0)
        r = tool_check_directory(spawn->runtime->processes, process, spawn->directory, err);
    if (r == 0)
        r = tool_start(&tool, spawn->runtime, &launch, err);
    shim_request_close_fds(spawn->request);
    return r < 0 ? r : shim_attend(spawn->socket, tool.workload.sandbox, &member, err);
}

/* Returns whether it may run, and otherwise answers the stand-in. While the operator is being
 * asked, a signal ends the stand-in as it would have ended the program. */
static bool decide(const struct tool_spawn *spawn, const struct question *question,
                   struct buffer *denial)
{
    struct enforcer *enforcer = spawn->runtime->enforcer;
    struct pending_decision *pending = NULL;
    enum answer answer = enforcer_ask(enforcer, question, denial, &pending);
    int ending = -1;
    while (pending) {
        struct pollfd events[] = { { pending_decision_fd(pending), POLLIN, 0 },
                                   { spawn->socket, POLLIN, 0 } };
        poll(events, ARRAY_LEN(events), -1);
        int number = events[0].revents || !events[1].revents ? -1 : shim_take_signal(spawn->socket);
        ending = number == SIGWINCH || number == SIGSTOP || number == SIGCONT ? -1 : number;
        if (events[0].revents || ending >= 0)
            answer = enforcer_collect(enforcer, take_ptr(&pending), question, denial);
    }
    if (answer == ANSWER_PERMIT && ending >= 0)
        enforcer_report(enforcer, &question->request,
                        &(struct outcome){ .has_status = true, .status = STATUS_REFUSED });
    if (ending > 0)
        shim_answer(spawn->socket, SHIM_ENDED, ending);
    else if (answer != ANSWER_PERMIT)
        shim_refuse_verbatim(spawn->socket, STATUS_REFUSED, buffer_string(denial));
    return answer == ANSWER_PERMIT && ending < 0;
}

static void decide_and_run(const struct tool_spawn *spawn)
{
    struct enforcer *enforcer = spawn->runtime->enforcer;
    const struct process *process = spawn->choice.process;
    AUTO_INVOCATION struct invocation *invocation =
        invocation_new(spawn->choice.name, spawn->program.argv, spawn->directory,
                       spawn->command->text, spawn->command->traceparent);
    invocation_make_spawn(invocation, spawn->program.path, spawn->runtime->config->home,
                          process ? &process->credential_reads : NULL);
    AUTO_BUFFER struct buffer text = buffer_with_limit(64 * KIB);
    buffer_append_string(&text, EFFECT_DENIED);
    outcomes_settle_dead(&spawn->command->shell->outcomes, NULL, NULL);
    if (!decide(spawn, &invocation->question, &text))
        return;
    if (!process) {
        invocation_report(invocation, enforcer, STATUS_REFUSED);
        buffer_truncate(&text, 0);
        buffer_append_string(&text, "strands-shell: ");
        tool_explain_refusal(spawn->runtime->processes, &spawn->program, &spawn->choice, &text);
        shim_refuse_verbatim(spawn->socket, STATUS_REFUSED, buffer_string(&text));
        return;
    }

    struct error err;
    int status = run_tool(spawn, &err);
    invocation_report(invocation, enforcer,
                      status >= 0            ? sandbox_exit_status(status)
                      : status == -ECANCELED ? STATUS_UNKNOWN
                                             : STATUS_REFUSED);
    if (status < 0)
        shim_refuse(spawn->socket, STATUS_REFUSED, "strands-shell: %s", err.text);
    else
        shim_answer(spawn->socket, SHIM_ENDED, status);
}

/* A request can name any path, with no decision. Opening a FIFO or a device has effects, and what
 * could not have been run or entered must look as if it were missing. */
static char *resolve_claimed(struct command *command, const char *path, mode_t type, int *ret_file)
{
    AUTO_CLOSE int file = -1;
    AUTO_FREE char *canonical = mediator_resolve(command->workload.mediator, path, &file);
    struct stat status;
    if (!canonical || fstat(file, &status) < 0 || (status.st_mode & S_IFMT) != type ||
        !(status.st_mode & 0111))
        return NULL;
    if (ret_file)
        *ret_file = take_fd(&file);
    return take_ptr(&canonical);
}

/* The typed path becomes a name that policy sees, so it must lead to the same file. */
static const char *checked_typed_path(const struct tool_spawn *spawn, const char *path)
{
    const char *typed = spawn->request->typed_path;
    AUTO_FREE char *absolute =
        typed[0] == '/' ? string_copy(typed) : string_format("%s/%s", spawn->directory, typed);
    AUTO_FREE char *canonical = mediator_resolve(spawn->command->workload.mediator, absolute, NULL);
    return canonical && text_equal(canonical, path) ? typed : path;
}

void spawn_serve(void *context, int socket)
{
    struct command *command = context;
    AUTO_SHIM_REQUEST struct shim_request request = { 0 };
    if (!shim_request_receive(socket, SHIM_RUN_STAND_IN, &request))
        return;
    AUTO_CLOSE int file = -1;
    AUTO_FREE char *path = resolve_claimed(command, request.own_path, S_IFREG, &file);
    AUTO_FREE char *directory = resolve_claimed(command, request.directory, S_IFDIR, NULL);
    if (!path || !directory) {
        shim_refuse(socket, STATUS_NOT_FOUND, "strands-shell: %s: the %s is no longer there",
                    request.typed_path, path ? "working directory" : "program");
        return;
    }

    struct tool_spawn spawn = { .command = command,
                                .runtime = command->shell->runtime,
                                .socket = socket,
                                .request = &request,
                                .directory = directory };
    spawn.program =
        (struct spawned_program){ path, checked_typed_path(&spawn, path), &request.argv };
    spawn.choice = tool_choose(spawn.runtime->processes, &spawn.program);
    if (spawn.choice.process)
        spawn.directory = tool_directory(spawn.choice.process, directory);
    AUTO_CLOSE int content = file_reopen_to_read(file);
    spawn.is_script = content >= 0 && script_read_line(content, &spawn.script);
    if (command->shell->environment && !spawn.choice.process)
        shim_answer(socket, spawn.is_script ? SHIM_INTERPRET : SHIM_RUN_BENEATH, 0);
    else if (is_script_for_the_shell(&spawn))
        shim_answer(socket, SHIM_INTERPRET, 0);
    else
        decide_and_run(&spawn);
}
