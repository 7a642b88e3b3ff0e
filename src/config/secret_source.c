/* [secret-source.<scheme>]: a program that prints secrets. It runs outside every sandbox, so the
 * workload may neither change it nor reach the files that it keeps its own keys in. */
#include <fcntl.h>

#include "config/judge.h"
#include "config/paths.h"
#include "config/reader.h"
#include "config/variables.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/script.h"

static int read_names(const struct reader *reader, const struct toml_node *array,
                      struct strings *names)
{
    FOR_EACH_CHILD(node, array) {
        const char *name = node->string;
        AUTO_FREE char *stem = string_copy_n(name, strcspn(name, "*"));
        if (!variable_name_is_valid(stem) || strlen(name) > strlen(stem) + 1 ||
            text_equal(name, "HOME") || text_equal(name, "PATH"))
            return refuse(reader, array,
                          "`%s` entry \"%s\" must be a variable's name, which may end in `*`, and "
                          "not HOME or PATH",
                          array->key, name);
        strings_add(names, name);
    }
    return 0;
}

static int read_paths(const struct reader *reader, const struct toml_node *array,
                      struct secret_program *program)
{
    FOR_EACH_CHILD(node, array) {
        struct path_entry entry = { node->string, path_expand(node->string, reader->config->home),
                                    0 };
        if (entry.path)
            strings_add_owned(&program->private_paths, entry.path);
        const char *problem = path_entry_problem(&entry, strpbrk(node->string, "*?[]{}"));
        if (problem)
            return refuse(reader, node, "`%s` entry \"%.1024s\" %s", array->key, node->string,
                          problem);
    }
    return 0;
}

static int read_command(const struct reader *reader, const struct toml_node *array,
                        struct secret_program *program)
{
    bool takes_reference = false;
    for (size_t i = 0; i < array->count; i++) {
        strings_add(&program->command, array->children[i].string);
        takes_reference |= i > 0 && strstr(array->children[i].string, SECRET_REFERENCE_MARK);
    }
    if (!takes_reference || program->command.items[0][0] != '/' ||
        strstr(program->command.items[0], SECRET_REFERENCE_MARK))
        return refuse(reader, array,
                      "`command` must be an absolute path and its arguments, of "
                      "which one holds " SECRET_REFERENCE_MARK);
    return 0;
}

int read_secret_source(const struct reader *outer, const struct toml_node *table)
{
    static const struct key_rule rules[] = {
        { "protocol", TOML_STRING, true },
        { "command", TOML_ARRAY, true },
        { "output", TOML_STRING, false },
        { "pass-env", TOML_ARRAY, false },
        { "pass-secret-env", TOML_ARRAY, false },
        { "reads", TOML_ARRAY, false },
        { "deny", TOML_ARRAY, false },
        { 0 },
    };
    static const char *const protocols[] = { "box.secret-source.v1", NULL };
    static const char *const outputs[] = { "text", "json", NULL };
    struct config *config = outer->config;
    AUTO_FREE char *opening = string_format("invalid `[secret-source.%s]` table", table->key);
    const struct reader reader = { config, outer->err, opening };
    if (!text_matches("[a-z]*([a-z0-9+.-])", table->key))
        return refuse(&reader, table, "its scheme must match [a-z][a-z0-9+.-]*");
    if (text_is_one_of(table->key,
                       "env file aws credsd secret cmd oauth2 aws-signed strip-phantom"))
        return refuse(&reader, table, "that scheme is reserved");

    struct secret_program *program =
        ARRAY_APPEND(config->secret_programs, config->secret_program_count);
    *program = (struct secret_program){ .scheme = table->key, .line = table->line };
    int r = reader_check_keys(&reader, table, rules)
                ?: reader_choose(&reader, table_get(table, "protocol"), "protocol", protocols)
                ?: read_command(&reader, table_get(table, "command"), program)
                ?: read_names(&reader, table_get(table, "pass-env"), &program->passed_names)
                ?: read_names(&reader, table_get(table, "pass-secret-env"), &program->secret_names)
                ?: read_paths(&reader, table_get(table, "reads"), program)
                ?: read_paths(&reader, table_get(table, "deny"), program)
                ?: reader_choose(&reader, table_get(table, "output"), "output", outputs);
    program->prints_json = r == 1;
    return r < 0 ? r : 0;
}

bool secret_program_takes(const struct secret_program *program, const char *variable)
{
    AUTO_FREE char *name = string_copy_n(variable, strcspn(variable, "="));
    return variable_matches_any(&program->passed_names, name) ||
           variable_matches_any(&program->secret_names, name);
}

/* An argument may be the script, as in ["/bin/sh", "/home/me/vault.sh", "{ref}"]. */
static int list_code(const struct secret_program *program, struct strings *way, struct error *err)
{
    const char *path = program->command.items[0];
    struct stat status;
    if (stat(path, &status) < 0 || check_runnable(path, &status, err) == -ENOEXEC)
        return error_set(err, -ENOEXEC, "%s is not an executable regular file", path);
    AUTO_CLOSE int fd = file_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0, 0);
    struct script_line line;
    if (fd >= 0 && script_read_line(fd, &line) && line.interpreter[0] == '/')
        path_add_way(line.interpreter, way);
    for (size_t i = 0; i < program->command.count; i++) {
        const char *word = program->command.items[i];
        if (word[0] == '/' && (stat(word, &status) < 0 || S_ISREG(status.st_mode)) &&
            !strstr(word, SECRET_REFERENCE_MARK))
            path_add_way(word, way);
    }
    return 0;
}

static int check_private(const struct processes *processes, const char *spelled,
                         struct strings *way, struct error *err)
{
    free(path_resolve_noting_links(spelled, way));
    AUTO_FREE char *path = path_resolve_existing(spelled);
    for (size_t i = 0; i < processes->toolchain_count; i++) {
        const char *toolchain = processes->toolchains[i].canonical;
        if (toolchain && path_overlaps(path, toolchain))
            return error_set(err, -EPERM, "the toolchain %s reaches its private %s", toolchain,
                             path);
    }
    FOR_EACH_PROCESS(process, processes)
        for (size_t i = 0; i < process->grant_count; i++)
            if (process->grants[i].list != LIST_DENY &&
                path_overlaps(path, process->grants[i].path))
                return error_set(err, -EPERM, "`%s` grants %s, which reaches its private %s",
                                 process->table->title, process->grants[i].path, path);
    return 0;
}

int judge_secret_source(const struct judge *judge, const struct secret_program *program,
                        struct processes *processes)
{
    struct strings *way = &processes->secret_source_code;
    size_t first = way->count;
    int r = list_code(program, way, judge->err);
    for (size_t i = 0; r == 0 && i < program->private_paths.count; i++)
        r = check_private(processes, program->private_paths.items[i], way, judge->err);
    for (size_t i = first; r == 0 && i < way->count; i++)
        if (processes_can_write(processes, way->items[i]))
            r = error_set(judge->err, -EPERM,
                          "it runs outside every sandbox, and the workload could change %s",
                          way->items[i]);
    if (r == 0)
        return 0;
    return error_set(judge->err, r, "`[secret-source.%s]` is refused: %s (%s:%u)", program->scheme,
                     judge->err->text, judge->config->file_as_typed, program->line);
}
