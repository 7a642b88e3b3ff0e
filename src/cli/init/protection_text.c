/* The forbids that keep secrets closed, and read-only what runs outside the box. */
#include "cli/init/protection.h"
#include "cli/init/rule_writer.h"

#define PATH "context.input.path"
#define GUARDED "guarded(" PATH ")"
#define ON_CONTENT                                                                              \
    "forbid (action in [" ACTION("fs:read") ", " CHANGES "])\n"                                 \
                                            "when { touches_content(context.input) && " GUARDED \
                                            " }"
#define ON_CHANGE "forbid (action in [" CHANGES "])\nwhen { " GUARDED " && "
#define UNLESS_PUBLIC " unless { is_public_file(" PATH ") };\n"

static void write_guarded(const struct protection *protection, struct buffer *out)
{
    buffer_append_string(out, "def cedar guarded(?path) { ?path like ");
    append_pattern(out, protection->home, protection->project, "/*");
    if (protection->outer_directory) {
        buffer_append_string(out, " || ?path like ");
        append_pattern(out, protection->home, protection->outer_directory, "*");
    }
    buffer_append_string(out, " };\n");
}

static void write_secrets(const struct protection *protection, struct buffer *out)
{
    buffer_append_string(
        out, "@id(\"no_secrets\") @mask @unless_tracked "
             "@description(\"The secrets in this file are closed to the agent.\")\n" ON_CONTENT
             "\nwhen { is_env_file(" PATH ") || has_role(context.input, \"token\")");
    for (size_t i = 0; i < protection->secret_files.count; i++) {
        buffer_append_string(out, "\n  || " PATH " like ");
        append_pattern(out, protection->home, protection->secret_files.items[i], "");
    }
    buffer_append_string(
        out, " }" UNLESS_PUBLIC "@id(\"no_keys\") @unless_tracked "
             "@description(\"Keys and credentials are closed to the agent.\")\n" ON_CONTENT
             "\nwhen { is_key_file(" PATH ") }" UNLESS_PUBLIC);
}

void protection_write_policy(const struct protection *protection, struct buffer *out)
{
    static const struct {
        const char *id, *test, *description;
    } read_only[] = {
        { "no_new_repositories", "has_role(context.input, \"repository\")",
          "The box can add a repository only with `git init` or `git clone`. Add worktrees and "
          "submodules outside, and move or remove your repositories there." },
        { "git_config", "has_role(context.input, \"git_settings\")",
          "Git's settings can name programs that run outside the box." },
        { "hooks", "has_role(context.input, \"hook\")",
          "Hooks, and the files that a hook or a setting names, run outside the box." },
        { "tool_settings", "changes_tool_settings(context.input)",
          "An agent, editor or other tool runs what this file says, outside the box." },
        { "husky", PATH " like \"*/.husky/_/*\"",
          "Install husky's hooks outside the box. Here, `HUSKY=0 npm install` skips that step." },
    };
    buffer_append_string(out, "\n// Secrets are closed, and what would run outside the box is "
                              "read-only. `box policy library` prints\n// the macros. For an "
                              "exception, add `unless { context.input.path == \"~/...\" }` to the "
                              "rule.\n");
    write_guarded(protection, out);
    write_secrets(protection, out);
    for (size_t i = 0; i < ARRAY_LEN(read_only); i++)
        buffer_printf(out, "@id(\"%s\") @description(\"%s\")\n" ON_CHANGE "%s };\n",
                      read_only[i].id, read_only[i].description, read_only[i].test);
}
