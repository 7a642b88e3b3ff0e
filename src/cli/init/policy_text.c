/* Writes policy.dw. What was found on the host goes only into literals, never into a comment. */
#include "cli/init/plan.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/value.h"

#define ACTION(name) "Box::Action::\"" name "\""
#define CHANGES ACTION("fs:write") ", " ACTION("fs:delete") ", " ACTION("fs:move")
#define ON_ONE(name) "(principal, action == " ACTION(name) ", resource)"
#define ON_FILES "(principal, action in [" ACTION("fs:read") ",\n  " CHANGES "], resource)"
#define ON_NETWORK \
    "(principal, action in [" ACTION("net:connect") ", " ACTION("http:request") "], resource)"
#define ON_COMMANDS                                                                           \
    "(principal,\n  action in [" ACTION("shell:exec") ", " ACTION("shell:spawn") ", " ACTION( \
        "mcp:call") "], resource)"

#define FIRST_TERM "\nwhen { "
#define NEXT_TERM "\n    || "

enum {
    SHORT_PATH_BYTES_MAX = 24, /* two of these fit on a line */
};

/* Appends the literal of a `like`: `path` is text, and `pattern` continues it. No literal can spell
 * a stray byte, so a wildcard stands for it: such a path may appear only in a `forbid`. */
static void append_pattern(struct buffer *out, const char *home, const char *path,
                           const char *pattern)
{
    AUTO_FREE char *spelling = path_abbreviate(path, home);
    buffer_append_byte(out, '"');
    for (struct slice rest = slice_of_string(spelling); rest.len > 0;) {
        struct slice character = rest;
        bool is_valid = text_take_character(&rest, &(uint32_t){ 0 });
        character.len -= rest.len;
        if (!is_valid || !literal_append_pattern_part(out, character))
            buffer_append_byte(out, '*');
    }
    buffer_printf(out, "%s\"", pattern);
}

static void write_tree(struct buffer *out, const char *home, const char *path)
{
    AUTO_FREE char *spelling = path_abbreviate(path, home);
    /* A rule that compares with a star is taken for a mistake. */
    if (strchr(spelling, '*')) {
        buffer_append_string(out, "context.input.path like ");
        append_pattern(out, home, path, "");
    } else {
        buffer_append_string(out, "context.input.path == ");
        literal_append_string(out, slice_of_string(spelling));
    }
    buffer_append_string(out, strlen(spelling) > SHORT_PATH_BYTES_MAX ? NEXT_TERM : " || ");
    buffer_append_string(out, "context.input.path like ");
    append_pattern(out, home, path, "/*");
}

/* Writes nothing if there are no trees. Each is in box.toml too, and so is UTF-8. */
static void write_trees(struct buffer *out, const struct plan *plan, const char *head,
                        const struct strings *trees)
{
    for (size_t i = 0; i < trees->count; i++) {
        buffer_printf(out, "%s%s", i == 0 ? head : "", i == 0 ? FIRST_TERM : NEXT_TERM);
        write_tree(out, plan->project->home, trees->items[i]);
    }
    buffer_append_string(out, trees->count > 0 ? " };\n" : "");
}

static void write_files(struct buffer *out, const struct plan *plan)
{
    AUTO_STRINGS struct strings project = { 0 }, home = { 0 };
    strings_add(&project, plan->project->top);
    if (plan->protection.outer_directory)
        strings_add(&project, plan->protection.outer_directory);
    write_trees(out, plan, "\n@id(\"project\")\npermit " ON_FILES, &project);
    strings_add(&home, plan->agent_home);
    write_trees(out, plan, "\n@id(\"home\")\npermit " ON_FILES, &home);
    write_trees(out, plan, "\n@id(\"installation\")\npermit " ON_ONE("fs:read"), &plan->read);
}

static void write_endpoint(struct buffer *out, const struct endpoint *endpoint, bool is_first)
{
    buffer_printf(out, "%scontext.input.host == ", is_first ? FIRST_TERM : NEXT_TERM);
    literal_append_string(out, slice_of_string(endpoint->host));
    buffer_printf(out, " && context.input.port == %u", endpoint->port);
}

/* A host that serves a model beneath a path may serve much else beside it. */
static void write_model(struct buffer *out, const struct endpoint *endpoint, bool is_first)
{
    write_endpoint(out, endpoint, is_first);
    if (!*endpoint->path)
        return;
    buffer_append_string(out, "\n       && (!(context.input has path) || context.input.path == ");
    literal_append_string(out, slice_of_string(endpoint->path));
    buffer_append_string(out, "\n           || context.input.path like ");
    append_pattern(out, "/", endpoint->path, "/*");
    buffer_append_byte(out, ')');
}

static void write_network(struct buffer *out, const struct plan *plan)
{
    if (plan->model_count > 0) {
        buffer_append_string(out, "\n@id(\"model\")\npermit " ON_NETWORK);
        for (size_t i = 0; i < plan->model_count; i++)
            write_model(out, &plan->models[i].endpoint, i == 0);
        buffer_append_string(out, " };\n");
    }
    if (plan->registry_count > 0) {
        buffer_append_string(out,
                             "\n// Your package registries, to fetch from and never to publish "
                             "to.\n@id(\"downloads\")\npermit " ON_NETWORK);
        for (size_t i = 0; i < plan->registry_count; i++)
            write_endpoint(out, &plan->registries[i], i == 0);
        buffer_append_string(out, " }\nunless { context.input has method && "
                                  "![\"GET\", \"HEAD\"].contains(context.input.method) };\n");
    }
    buffer_append_string(
        out, "\n@id(\"no_metadata\") "
             "@description(\"Cloud metadata services and link-local addresses are closed.\")\n"
             "forbid " ON_ONE("net:connect") "\nwhen { is_metadata_service(context.input) };\n");
}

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

/* The forbids that keep secrets closed, and read-only what runs outside the box. */
static void write_protections(const struct protection *protection, struct buffer *out)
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

void plan_write_policy(const struct plan *plan, struct buffer *out)
{
    buffer_append_string(
        out,
        "// What this box may do. Whatever no `permit` covers is refused, and a `forbid` beats "
        "every `permit`.\n"
        "\n// Any program may run. Each file and host that it touches is still decided.\n"
        "@id(\"commands\")\npermit " ON_COMMANDS ";\n");
    write_files(out, plan);
    write_network(out, plan);
    write_protections(&plan->protection, out);
}
