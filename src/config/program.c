/* Finds a table's program and the interpreters that it needs. */
#include <fcntl.h>

#include "config/judge.h"
#include "config/paths.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/script.h"

int check_runnable(const char *path, const struct stat *status, struct error *err)
{
    if (!path_is_program(path))
        return -ENOEXEC;
    if (status->st_mode & (S_ISUID | S_ISGID))
        return error_set(err, -EPERM, "%s carries set-user-ID or set-group-ID", path);
    return 0;
}

const char *declared_search_path(const struct process_table *table)
{
    const char *path = table ? strings_lookup(&table->env, "PATH") : NULL;
    return path ?: getenv("PATH") ?: "/usr/bin:/bin";
}

bool program_is_installed(const struct process_table *table)
{
    const char *name = table->command.items[0];
    AUTO_STRINGS struct strings directories = { 0 };
    strings_split(&directories, name[0] == '/' ? "/" : declared_search_path(table), ':');
    for (size_t i = 0; i < directories.count; i++) {
        AUTO_FREE char *path = string_format("%s/%s", directories.items[i], name);
        if (directories.items[i][0] == '/' && (file_type(path) || errno == ELOOP))
            return true;
    }
    return false;
}

static bool is_kept_read_only(const struct process *process, const char *path)
{
    const struct path_list *list = &process->table->lists[LIST_DENY_WRITE];
    for (size_t i = 0; i < list->count; i++)
        if (path_is_within(path, list->entries[i].path))
            return true;
    return false;
}

static int check_against_grants(const struct judge *judge, struct process *process,
                                const struct program_file *file, const char *role)
{
    if (path_is_within(file->canonical, judge->config->box_dir))
        return error_set(judge->err, -EPERM, "%s %s is inside `box_dir`", role, file->canonical);
    for (size_t i = 0; i < process->grant_count; i++) {
        const struct grant *grant = &process->grants[i];
        bool holds_file = path_is_within(file->canonical, grant->path) &&
                          !is_kept_read_only(process, file->canonical);
        bool holds_name =
            path_is_within(file->path, grant->path) && !is_kept_read_only(process, file->path);
        if (list_writes(grant->list) && (holds_file || holds_name))
            strings_add_owned(&process->warnings,
                              string_format("%s %s %s lies inside the writable grant %s, so the "
                                            "process can replace the program it runs",
                                            process->table->title, role,
                                            holds_file ? file->canonical : file->path,
                                            grant->path));
    }
    return 0;
}

static int judge_file(const struct judge *judge, struct process *process, struct program_file *file,
                      const char *role)
{
    struct stat status;
    file->canonical = realpath(file->path, NULL);
    if (!file->canonical || stat(file->canonical, &status) < 0)
        return error_system(judge->err, -errno, "executable is not an executable regular file: %s",
                            file->path);
    int r = check_runnable(file->canonical, &status, judge->err);
    if (r == -ENOEXEC)
        return error_set(judge->err, r, "executable is not an executable regular file: %s",
                         file->path);
    return r < 0 ? r : check_against_grants(judge, process, file, role);
}

/* What `#!/usr/bin/env NAME` will run. NULL for an alias, which needs no grant. */
static char *find_env_operand(const struct judge *judge, const struct process *process,
                              const struct script_line *line)
{
    if (!text_equal(path_last_name(line->interpreter), "env"))
        return NULL;
    AUTO_STRINGS struct strings words = { 0 }, aliases = { 0 };
    strings_split(&words, line->argument, ' ');
    if (process->table->kind == PROCESS_AGENT)
        config_alias_names(judge->config, &aliases);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (!*word || word[0] == '-' || strchr(word, '='))
            continue;
        if (word[0] == '/')
            return string_copy(word);
        return strchr(word, '/') || strings_contain(&aliases, word)
                   ? NULL
                   : path_search(declared_search_path(process->table), word);
    }
    return NULL;
}

static int add_interpreter(const struct judge *judge, struct process *process, const char *path)
{
    if (path[0] != '/')
        return error_set(judge->err, -ENOEXEC, "the interpreter \"%s\" is not absolute", path);
    struct program_file *file = ARRAY_APPEND(process->interpreters, process->interpreter_count);
    file->path = string_copy(path);
    return judge_file(judge, process, file, "interpreter");
}

static int follow_scripts(const struct judge *judge, struct process *process)
{
    const char *script = process->program.canonical;
    for (int depth = 0;; depth++) {
        AUTO_CLOSE int fd = file_open(AT_FDCWD, script, O_RDONLY | O_NONBLOCK, 0, 0);
        struct script_line line;
        if (fd < 0 || !script_read_line(fd, &line))
            return 0;
        if (depth == SCRIPT_DEPTH_MAX)
            return error_set(judge->err, -ELOOP, "%s leads through more than %d interpreters",
                             process->program.path, SCRIPT_DEPTH_MAX);
        int r = add_interpreter(judge, process, line.interpreter);
        AUTO_FREE char *operand = r == 0 ? find_env_operand(judge, process, &line) : NULL;
        if (operand)
            r = add_interpreter(judge, process, operand);
        if (r < 0)
            return error_wrap(judge->err, r, "cannot follow the `#!` line of %s%s", script,
                              strchr(line.interpreter, '\r') ? ", which ends in CRLF" : "");
        script = process->interpreters[process->interpreter_count - 1].canonical;
    }
}

int judge_program(const struct judge *judge, struct process *process)
{
    const char *name = process->table->command.items[0];
    process->program.path =
        name[0] == '/' ? path_tidy(name) : path_search(declared_search_path(process->table), name);
    if (!process->program.path)
        return error_set(judge->err, -ENOENT,
                         "cannot resolve bare executable %s on the declared PATH", name);
    int r = judge_file(judge, process, &process->program, "command");
    return r < 0 ? r : follow_scripts(judge, process);
}
