/* exec cannot be performed for the caller. Whatever a race runs instead stays in this sandbox, and
 * must be something that the floor lets it run. */
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/sys/script.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/names.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/sandbox/elf_needs.h"

static int check_runnable_file(struct caller *caller, struct target *target)
{
    if (target_is(target, S_IFREG) && (target->status.st_mode & 0111))
        return 0;
    /* Why a file cannot run is something to know about it. */
    int r = operation_check(caller, target, FS_READ_METADATA);
    return r < 0 ? r : -EACCES;
}

static struct exec_call call_for(const struct target *target, const struct strings *words)
{
    return (struct exec_call){ .typed_path = target->typed[0] ? target->typed : target->path,
                               .path = target->path,
                               .region = target->region,
                               .file = target->fd,
                               .is_covered_by_stand_in = target->is_covered,
                               .is_by_descriptor = !target->typed[0],
                               .argv = words };
}

static int ask_hook(struct caller *caller, const struct target *target,
                    const struct exec_call *call)
{
    const struct mediator *mediator = caller->mediator;
    int r = mediator->hooks.exec(mediator->hooks.context, caller, call);
    if (r == EXEC_LANDS_ON_STAND_IN && mediator->backend.let_run)
        mediator->backend.let_run(caller, target, true);
    return r;
}

static int make_runnable(struct operation *operation)
{
    const struct mediator *mediator = operation->caller->mediator;
    if (mediator->backend.let_run) {
        mediator->backend.let_run(operation->caller, operation->target, false);
        return 0;
    }
    int live = *(const int *)operation->arguments;
    struct stat status;
    struct statfs mount;
    if (live < 0 || fstat(live, &status) < 0 || fstatfs(live, &mount) < 0)
        return live == -EMFILE ? live : CHANGED_MEANWHILE;
    if (!(mount.f_flags & ST_NOEXEC))
        return 0;
    if (!same_file(&status, &operation->target->status))
        return CHANGED_MEANWHILE;
    int r = sandbox_let_run(mediator->sandbox, live);
    return r == -ENOENT ? CHANGED_MEANWHILE : r < 0 ? -EACCES : 0;
}

/* Whoever can run a file can read it, so this asks for both. */
static int let_run(struct caller *caller, struct target *target, int live)
{
    return operation_run(&(struct operation){
        .caller = caller,
        .target = target,
        .effects = { { target, FS_EXEC, CHECK_ALL }, { target, FS_READ_CONTENT, CHECK_POLICY } },
        .act = make_runnable,
        .arguments = &live });
}

static int find_interpreter(struct caller *caller, const char *path, struct target *target)
{
    int r = target_find_program(caller, path, target);
    return r < 0 ? r : check_runnable_file(caller, target);
}

static int open_live(const struct mediator *mediator, const struct target *target)
{
    return target_has_name(target) ? mounts_open_live(mediator, target->path, O_PATH) : -ENOENT;
}

/* A program from conda or Nix brings its own loader. */
static int let_loader_run(struct caller *caller, int content)
{
    AUTO(elf_needs_done) struct elf_needs needs = { 0 };
    if (!elf_needs_read(content, &needs) || !needs.interpreter || !needs.interpreter[0])
        return 0;
    AUTO_TARGET struct target loader = TARGET_INIT;
    int r = find_interpreter(caller, needs.interpreter, &loader);
    AUTO_CLOSE int live = r < 0 ? r : open_live(caller->mediator, &loader);
    return r < 0 ? r : let_run(caller, &loader, live);
}

/* The kernel runs a script's interpreter with no further exec, so that is followed here. */
static int exec_in_environment(struct caller *caller, struct target *target,
                               const struct strings *words, int depth)
{
    const struct mediator *mediator = caller->mediator;
    struct exec_call call = call_for(target, words);
    char description[PATH_MAX];
    if (!target_has_name(target) && own_fd_describe(target->fd, description) > 0)
        call.typed_path = call.path = description;
    AUTO_CLOSE int live = open_live(mediator, target);
    struct stat status;
    call.is_covered_by_stand_in =
        fstat(live, &status) == 0 && identity_is(mediator->rules->stand_in, &status);
    int r = ask_hook(caller, target, &call);
    if (r != EXEC_CONTINUES || !target_has_name(target))
        return r;
    r = let_run(caller, target, live);
    if (r < 0)
        return r;

    AUTO_CLOSE int content = reopen_target(caller, target, O_RDONLY);
    struct script_line line;
    if (!script_read_line(content, &line))
        return path_is_within(target->path, "/usr/bin") ? 0 : let_loader_run(caller, content);
    if (depth == SCRIPT_DEPTH_MAX)
        return -ELOOP;
    AUTO_TARGET struct target interpreter = TARGET_INIT;
    r = find_interpreter(caller, line.interpreter, &interpreter);
    if (r < 0)
        return r;
    AUTO_STRINGS struct strings its_words = { 0 };
    script_add_words(&line, call.typed_path, words, &its_words);
    return exec_in_environment(caller, &interpreter, &its_words, depth + 1);
}

static int exec_for_command(struct caller *caller, struct target *target, uint64_t argv)
{
    int r = check_runnable_file(caller, target);
    names_release(caller);
    AUTO_STRINGS struct strings words = { 0 };
    if (r == 0)
        r = caller_read_strings(caller, argv, &words);
    if (r < 0)
        return r;
    if (serves_environment(caller->mediator))
        return exec_in_environment(caller, target, &words, 0);
    struct exec_call call = call_for(target, &words);
    return target_has_name(target) ? ask_hook(caller, target, &call) : -EACCES;
}

static int exec_elsewhere(struct caller *caller, struct target *target)
{
    /* A file in memory, which the caller has filled itself. */
    if (!target_has_name(target))
        return 0;
    return operation_check(caller, target, target->fd < 0 ? FS_READ_METADATA : FS_EXEC);
}

int call_exec(struct caller *caller, struct path_argument path, uint64_t argv)
{
    caller->mediator->exec_count++;
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_find(caller, path, &target);
    if (r == 0)
        r = serves_commands(caller->mediator) ? exec_for_command(caller, &target, argv)
                                              : exec_elsewhere(caller, &target);
    const struct mediator_backend *backend = &caller->mediator->backend;
    return r < 0 ? r : backend->exec ? backend->exec(caller, &target) : caller_continue(caller);
}
