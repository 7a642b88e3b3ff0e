#include "supervisor/commands/tool_choice.h"

#include <ctype.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static const char *table_name(const struct process *tool)
{
    return path_last_name(tool->table->command.items[0]);
}

bool tool_names_program(const struct processes *processes, const char *path)
{
    for (size_t i = 0; i < processes->tool_count; i++)
        if (text_equal(processes->tools[i].program.canonical, path))
            return true;
    return false;
}

bool agent_may_run(const struct process *agent, const char *path)
{
    return process_is_granted(agent, path, 1U << LIST_EXEC);
}

const char *tool_directory(const struct process *process, const char *directory)
{
    bool is_fixed = process->table->kind != PROCESS_AGENT && process->table->workspace;
    return is_fixed ? process->workspace : directory;
}

int tool_check_directory(const struct processes *processes, const struct process *process,
                         const char *directory, struct error *err)
{
    const char *workspace = processes->agent.workspace;
    /* A tool's /tmp has the shell's name and other files. */
    bool leads_to_workspace =
        path_is_within(workspace, directory) && !path_is_within(directory, "/tmp");
    if (text_equal(directory, process->workspace) || path_is_within(directory, workspace) ||
        leads_to_workspace || path_is_within(directory, "/usr") ||
        process_is_granted(process, directory, ~0U))
        return 0;
    return error_set(err, -EACCES,
                     "`%s` cannot run in %s, which is outside the workspace and its `filesystem` "
                     "lists; start it from %s",
                     process->table->title, directory, workspace);
}

/* The heap path by which `name`, in one of the directories of `search_path`, is the file `path`. */
static char *find_by_name(const char *search_path, const char *name, const char *path)
{
    AUTO_STRINGS struct strings directories = { 0 };
    strings_split(&directories, search_path, ':');
    for (size_t i = 0; i < directories.count; i++) {
        AUTO_FREE char *spelled = path_join(directories.items[i], name);
        AUTO_FREE char *canonical = directories.items[i][0] == '/' ? realpath(spelled, NULL) : NULL;
        if (canonical && text_equal(canonical, path))
            return take_ptr(&spelled);
    }
    return NULL;
}

/* Looks on the agent's PATH, and beside each table's program. */
static char *find_installed(const struct processes *processes, const char *name, const char *path)
{
    char *found = find_by_name(processes->agent.search_path, name, path);
    for (size_t i = 0; i < processes->tool_count && !found; i++) {
        AUTO_FREE char *directory = path_parent(processes->tools[i].program.path);
        if (text_equal(processes->tools[i].program.canonical, path))
            found = find_by_name(directory, name, path);
    }
    return found;
}

/* The typed name counts only if a table or the operator's PATH has it: anyone can make a link. */
const char *program_true_name(const struct processes *processes,
                              const struct spawned_program *program)
{
    const char *typed = path_last_name(program->typed_path), *first = NULL;
    for (size_t i = 0; i < processes->tool_count; i++) {
        const struct process *tool = &processes->tools[i];
        if (!text_equal(tool->program.canonical, program->path))
            continue;
        if (text_equal(table_name(tool), typed))
            return table_name(tool);
        first = first ? first : table_name(tool);
    }
    if (!first && text_equal(typed, path_last_name(program->path)))
        return typed;
    AUTO_FREE char *installed = find_installed(processes, typed, program->path);
    return installed ? typed : first ? first : path_last_name(program->path);
}

static bool has_arguments_of(const struct strings *argv, const struct strings *command)
{
    for (size_t i = 1; i < command->count; i++)
        if (i >= argv->count || !text_equal(argv->items[i], command->items[i]))
            return false;
    return true;
}

/* A bare name is what was typed only if the operator's PATH leads from it to this file. */
static const char *name_as_typed(const struct processes *processes,
                                 const struct spawned_program *program)
{
    const char *word = program->argv->items[0];
    if (text_equal(word, path_last_name(program->typed_path))) {
        AUTO_FREE char *installed = find_installed(processes, word, program->path);
        if (installed)
            return word;
    }
    return strchr(program->typed_path, '/') ? program->typed_path : program->path;
}

struct tool_choice tool_choose(const struct processes *processes,
                               const struct spawned_program *program)
{
    bool is_named = tool_names_program(processes, program->path);
    if (!is_named && agent_may_run(&processes->agent, program->path))
        return (struct tool_choice){ CHOICE_EXEC_ENTRY, &processes->agent,
                                     name_as_typed(processes, program) };

    struct tool_choice choice = { is_named ? CHOICE_NO_PREFIX : CHOICE_NO_TABLE, NULL,
                                  program_true_name(processes, program) };
    for (size_t i = 0; i < processes->tool_count; i++) {
        const struct process *tool = &processes->tools[i];
        const struct strings *command = &tool->table->command;
        if (text_equal(tool->program.canonical, program->path) &&
            text_equal(table_name(tool), choice.name) && has_arguments_of(program->argv, command) &&
            (!choice.process || command->count > choice.process->table->command.count))
            choice = (struct tool_choice){ CHOICE_TABLE, tool, choice.name };
    }
    return choice;
}

static char *unused_label(const struct processes *processes, const char *name)
{
    char *label = string_copy(name);
    for (char *c = label; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '-')
            *c = '_';
    for (size_t i = 0; i < processes->tool_count; i++) {
        if (text_equal(processes->tools[i].table->name, label)) {
            AUTO_FREE char *taken = label;
            return string_format("%s-%zu", taken, processes->tool_count + 1);
        }
    }
    return label;
}

void tool_explain_refusal(const struct processes *processes, const struct spawned_program *program,
                          const struct tool_choice *choice, struct buffer *text)
{
    AUTO_FREE char *label = unused_label(processes, choice->name);
    AUTO_FREE char *installed = find_installed(processes, choice->name, program->path);
    buffer_append_string(text, "no tool runs ");
    text_append_escaped(text, slice_of_string(program->path));
    buffer_printf(text, ": %s. This table in box.toml would:\n[tool.%s]\ncommand = [",
                  choice->kind == CHOICE_NO_PREFIX
                      ? "its tables have another name or other arguments"
                      : "no table names it, and no `exec` entry of the agent covers it",
                  label);
    text_append_toml_string(text, installed ? installed : program->path);
    buffer_append_string(text, "]\nfilesystem.read = [");
    text_append_toml_string(text, processes->agent.workspace);
    buffer_append_string(text, "]\n# filesystem.write = [");
    text_append_toml_string(text, processes->agent.workspace);
    buffer_append_string(text, "]");
}
