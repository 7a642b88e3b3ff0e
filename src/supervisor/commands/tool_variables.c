#include "supervisor/commands/tool_variables.h"

#include "config/variables.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

/* Shells set these unasked. So does Python with LC_CTYPE, in the C locale (PEP 538). */
static bool is_bookkeeping(const char *name, const char *value)
{
    return text_is_one_of(name, "_ COLUMNS LINES OLDPWD PATH PWD SHLVL") ||
           (text_equal(name, "LC_CTYPE") && text_equal(value, "C.UTF-8"));
}

static bool holds(const struct strings *variables, const char *name, const char *value)
{
    const char *held = strings_lookup(variables, name);
    return held && text_equal(held, value);
}

static int inherit(const struct process_table *table, const char *name, const char *value,
                   bool is_from_command_line, struct strings *environment, struct error *err)
{
    /* A program under `exec` has the agent's own access, so there is nothing to keep from it. */
    bool is_named = table->kind == PROCESS_AGENT ? is_from_command_line
                                                 : strings_contain(&table->inherit_env, name);
    bool is_wanted = is_named || variable_matches_any(&table->inherit_env, name);
    bool is_fixed = !is_named && strings_lookup(environment, name);
    bool can_pass = variable_can_be_inherited(name);
    if (is_wanted && can_pass && !is_fixed) {
        strings_assign(environment, name, value);
        return 0;
    }
    if (!is_from_command_line || (table->has_inherit_env && !is_wanted))
        return 0;
    if (!can_pass)
        return error_set(err, -EPERM,
                         "the command sets %s, which no `inherit_env` can pass on to `%s`; run it "
                         "without that variable",
                         name, table->title);
    return error_set(err, -EPERM,
                     "the command sets %s, which `%s` would not get; run it without that variable, "
                     "or add \"%s\" to that table's `inherit_env` in box.toml",
                     name, table->title, name);
}

int tool_inherit_variables(const struct process_table *table, struct shell_variables shell,
                           struct strings *environment, struct error *err)
{
    if (shell.offered->count > CONFIG_VARIABLES_MAX || shell.at_start->count > CONFIG_VARIABLES_MAX)
        return error_set(err, -E2BIG, "a tool cannot be started with more than %d variables",
                         CONFIG_VARIABLES_MAX);
    int r = 0;
    for (size_t i = 0; r == 0 && i < shell.offered->count; i++) {
        const char *entry = shell.offered->items[i], *equals = strchr(entry, '=');
        if (!equals)
            continue;
        AUTO_FREE char *name = string_copy_n(entry, (size_t)(equals - entry));
        const char *value = equals + 1;
        bool is_from_command_line = !is_bookkeeping(name, value) &&
                                    !holds(shell.declared, name, value) &&
                                    !holds(shell.at_start, name, value);
        if (!holds(environment, name, value))
            r = inherit(table, name, value, is_from_command_line, environment, err);
    }
    return r;
}
