/* The kernel looks a program up on the host, and so its interpreters and its loader too. Here they
 * are followed in the view. If the host has other files at those paths, the caller is made to run
 * the last one by the host's path for it. Either way the keeper kills a process that comes to run
 * anything else. */
#include <stdio.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/script.h"
#include "lib/sys/thread.h"
#include "lib/wire/launcher.h"
#include "lib/wire/shell_call.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/names.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/sandbox/elf_needs.h"
#include "supervisor/traced/traced.h"

#define VECTOR_BYTES_MAX (6 * MIB)

struct launch {
    struct caller *caller;
    int dir;
    uint64_t path, argv, environment, flags; /* the call's own arguments */

    struct strings words; /* from `#!` lines, in place of the first argument */
    bool differs;         /* the kernel would not find the same files */
    struct stat program;
    char host_path[PATH_MAX], loader[PATH_MAX];
};

static void launch_done(struct launch *launch)
{
    strings_done(&launch->words);
}

void traced_let_run(struct caller *caller, const struct target *target, bool is_stand_in)
{
    struct launch_notes *notes = caller->launch_notes;
    if (!notes)
        notes = caller->launch_notes = NEW(struct launch_notes);
    if (is_stand_in)
        notes->stand_in = identity_of(&target->status);
    else if (notes->count < ARRAY_LEN(notes->runnable))
        notes->runnable[notes->count++] = identity_of(&target->status);
}

static bool meets_stand_in(const struct caller *caller, const struct target *target)
{
    return caller->launch_notes && identity_is(caller->launch_notes->stand_in, &target->status);
}

/* In an environment, this is the second look at each file, and may find another one. */
static int check_may_run(struct caller *caller, struct target *target, bool is_judged)
{
    if (!target_is(target, S_IFREG) || !(target->status.st_mode & 0111))
        return target->fd < 0 ? target->fd : -EACCES;
    /* Whoever can run a file can read it, and one with no name cannot be judged. */
    char text[PATH_MAX];
    if (!target_has_name(target))
        return target->status.st_nlink == 0 && own_fd_describe(target->fd, text) > 0 &&
                       text_starts_with(text, "/memfd:")
                   ? 0
                   : -EACCES;
    if (!target->region || !(target->region->access & ACCESS_EXEC))
        return -EACCES;
    if (!target->region->decided)
        return 0;
    if (!serves_environment(caller->mediator))
        return is_judged ? 0 : operation_check(caller, target, FS_EXEC);
    const struct launch_notes *notes = caller->launch_notes;
    for (size_t i = 0; notes && i < notes->count; i++)
        if (identity_is(notes->runnable[i], &target->status))
            return 0;
    return -EACCES;
}

static int locate(const struct caller *caller, const struct target *target, char ret[PATH_MAX])
{
    return layout_locate(&caller->mediator->backend_state->layout, target->region, target->path,
                         ret);
}

/* The caller's own links in /proc lead the kernel to the same file as they led the mediator. */
static bool is_same_on_host(const struct caller *caller, int dir, const struct target *target)
{
    if (target->open_file >= 0)
        return true;
    AUTO_CLOSE int start = target->typed[0] == '/' ? -1
                           : dir == AT_FDCWD       ? caller_open_working_directory(caller)
                                                   : traced_find_file(caller, dir, NULL);
    struct stat status;
    char host_path[PATH_MAX];
    if (fstatat(start, target->typed, &status, AT_NO_AUTOMOUNT) < 0 ||
        !same_file(&status, &target->status))
        return false;
    /* The aliases are one file, and know themselves by their names. */
    return !identity_is(caller->mediator->rules->stand_in, &status) ||
           (locate(caller, target, host_path) == 0 && text_equal(host_path, target->typed));
}

static void redirection_done(struct redirection *redirection)
{
    free(redirection->path);
    free(redirection->typed_path);
}

void redirections_done(struct backend_state *state)
{
    for (size_t i = 0; i < state->redirection_count; i++)
        redirection_done(&state->redirections[i]);
    free(state->redirections);
}

/* Puts `new` in the place of the caller's record, and returns that. Either may have no path. */
static struct redirection swap_redirection(struct caller *caller, struct redirection new)
{
    struct backend_state *state = caller->mediator->backend_state;
    struct redirection old = { 0 };
    new.process = caller_process(caller);
    AUTO_LOCK(&traced_lock);
    size_t i = 0, count = state->redirection_count;
    while (i < count && state->redirections[i].process != new.process)
        i++;
    i = i == REDIRECTIONS_MAX && new.path ? 0 : i;
    if (i < count) {
        old = state->redirections[i];
        memmove(&state->redirections[i], &state->redirections[i + 1],
                (--state->redirection_count - i) * sizeof(old));
    }
    if (new.path)
        *ARRAY_APPEND(state->redirections, state->redirection_count) = new;
    return old;
}

int traced_tell_meant_exec(struct caller *caller, uint64_t result)
{
    AUTO(redirection_done)
    struct redirection redirection = swap_redirection(caller, (struct redirection){ 0 });
    if (!redirection.path)
        return -EINVAL;
    struct meant_exec meant = { "", "" };
    snprintf(meant.path, sizeof(meant.path), "%s", redirection.path);
    snprintf(meant.typed_path, sizeof(meant.typed_path), "%s", redirection.typed_path);
    return caller_write(caller, result, &meant, sizeof(meant));
}

static void note_what_was_meant(const struct launch *launch, const struct target *target)
{
    struct redirection new = { 0 };
    if (identity_is(launch->caller->mediator->rules->stand_in, &launch->program))
        new = (struct redirection){ .path = string_copy(target->path),
                                    .typed_path = string_copy(target->typed[0] ? target->typed
                                                                               : target->path) };
    struct redirection old = swap_redirection(launch->caller, new);
    redirection_done(&old);
}

static int choose_stand_in(struct launch *launch, const struct target *target)
{
    AUTO_TARGET struct target shim = TARGET_INIT;
    int r = target_find_program(launch->caller, VIEW_SHIM_PATH, &shim);
    if (r < 0 || shim.fd < 0)
        return r < 0 ? r : shim.fd;
    launch->program = shim.status;
    launch->differs = true;
    note_what_was_meant(launch, target);
    return locate(launch->caller, &shim, launch->host_path);
}

static int choose_program(struct launch *launch, const struct target *target, int content)
{
    launch->program = target->status;
    note_what_was_meant(launch, target);
    int r = target_has_name(target) ? locate(launch->caller, target, launch->host_path) : 0;
    AUTO(elf_needs_done) struct elf_needs needs = { 0 };
    if (r < 0 || !elf_needs_read(content, &needs))
        return r < 0 ? r : -ENOEXEC;
    if (!needs.interpreter || !needs.interpreter[0])
        return 0;
    AUTO_TARGET struct target loader = TARGET_INIT;
    r = target_find_program(launch->caller, needs.interpreter, &loader);
    if (r == 0)
        r = check_may_run(launch->caller, &loader, false);
    return r < 0 ? r : locate(launch->caller, &loader, launch->loader);
}

/* As the kernel does, with the script's name as it was given. */
static void add_script_words(struct launch *launch, const struct target *script,
                             const struct script_line *line, int dir)
{
    struct strings words = { 0 };
    AUTO_FREE char *name =
        dir == AT_FDCWD || script->typed[0] == '/'
            ? string_copy(script->typed)
            : string_format("/dev/fd/%d%s%s", dir, script->typed[0] ? "/" : "", script->typed);
    script_add_words(line, name, &launch->words, &words);
    strings_done(&launch->words);
    launch->words = words;
}

static int follow(struct launch *launch, struct target *target, int depth)
{
    struct caller *caller = launch->caller;
    if (meets_stand_in(caller, target))
        return choose_stand_in(launch, target);
    int r = check_may_run(caller, target, depth == 0), dir = depth == 0 ? launch->dir : AT_FDCWD;
    AUTO_CLOSE int content = r < 0 ? r : reopen_target(caller, target, O_RDONLY);
    if (content < 0)
        return content;
    launch->differs |= !is_same_on_host(caller, dir, target);
    struct script_line line;
    if (!script_read_line(content, &line))
        return choose_program(launch, target, content);
    if (depth == SCRIPT_DEPTH_MAX)
        return -ELOOP;
    add_script_words(launch, target, &line, dir);
    AUTO_TARGET struct target interpreter = TARGET_INIT;
    r = target_find_program(caller, line.interpreter, &interpreter);
    return r < 0 ? r : follow(launch, &interpreter, depth + 1);
}

/* Appends the addresses of the caller's arguments after the first, and the NULL. */
static int read_later_arguments(const struct launch *launch, struct buffer *vector)
{
    uint64_t item = 0;
    int r = launch->argv ? caller_read(launch->caller, launch->argv, &item, sizeof(item)) : 0;
    for (uint64_t at = launch->argv + sizeof(item); r == 0 && item; at += sizeof(item)) {
        r = caller_read(launch->caller, at, &item, sizeof(item));
        if (item && !buffer_append(vector, &item, sizeof(item)))
            return -E2BIG;
    }
    return r < 0 ? r : buffer_append(vector, &(uint64_t){ 0 }, sizeof(item)) ? 0 : -E2BIG;
}

/* Writes the host's path into the caller, and a new vector of arguments if there are scripts. */
static int redirect(struct launch *launch)
{
    const struct strings *words = &launch->words;
    AUTO_BUFFER struct buffer later = buffer_with_limit(VECTOR_BYTES_MAX);
    int r = words->count > 0 ? read_later_arguments(launch, &later) : 0;
    size_t vector_len = words->count * sizeof(uint64_t) + later.len;
    size_t len = vector_len + strlen(launch->host_path) + 1;
    for (size_t i = 0; i < words->count; i++)
        len += strlen(words->items[i]) + 1;
    int64_t room = r < 0 ? r : errand_find_room(launch->caller, len);
    if (room < 0)
        return (int)room;

    AUTO_BUFFER struct buffer vector = buffer_with_limit(len), texts = buffer_with_limit(len);
    message_put_string(&texts, launch->host_path);
    for (size_t i = 0; i < words->count; i++) {
        message_put_number(&vector, (int64_t)((uint64_t)room + vector_len + texts.len));
        message_put_string(&texts, words->items[i]);
    }
    buffer_append(&vector, buffer_string(&later), later.len);
    buffer_append(&vector, texts.data, texts.len);
    launch->dir = AT_FDCWD;
    launch->flags &= ~(uint64_t)(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
    launch->path = (uint64_t)room + vector_len;
    launch->argv = words->count > 0 ? (uint64_t)room : launch->argv;
    return caller_write(launch->caller, (uint64_t)room, vector.data, vector.len);
}

int traced_exec(struct caller *caller, struct target *program)
{
    bool has_dir = caller->notification.data.nr == SYS_execveat;
    const __u64 *a = &caller->notification.data.args[has_dir];
    AUTO(launch_done)
    struct launch launch = { .caller = caller,
                             .dir = has_dir ? (int)a[-1] : AT_FDCWD,
                             .path = a[0],
                             .argv = a[1],
                             .environment = a[2],
                             .flags = has_dir ? a[3] : 0 };
    names_release(caller);
    int r = follow(&launch, program, 0);
    if (r == 0)
        r = errand_expect_exec(caller, &launch.program, launch.loader);
    if (r == 0 && launch.differs)
        r = redirect(&launch);
    if (r < 0 || !caller->errand)
        return r < 0 ? r : caller_continue(caller);

    /* The memory that was just written will no longer be this thread's. */
    caller->mediator->exec_count++;
    return (int)errand_call(caller, SYS_execveat,
                            (uint64_t[6]){ (uint64_t)launch.dir, launch.path, launch.argv,
                                           launch.environment, launch.flags, MARK_FOR_KEEPER });
}
