/* Writes policy.dw. What was found on the host goes only into literals, never into a comment. */
#include "cli/init/plan.h"
#include "cli/init/survey.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/value.h"

#define ACTION(name) "Box::Action::\"" name "\""
#define CHANGES ACTION("fs:write") ", " ACTION("fs:delete") ", " ACTION("fs:move")
#define ON_ONE(name) "(principal, action == " ACTION(name) ", resource)"
#define ON_CHANGES "(principal,\n  action in [" CHANGES "],\n  resource)"
#define ON_FILES "(principal,\n  action in [" ACTION("fs:read") ",\n    " CHANGES "],\n  resource)"

/* Writes clauses of the form `when { a || b || ... }`. */
struct writer {
    struct buffer *out;
    const struct plan *plan;
    const char *keyword; /* of a clause that has no term yet */
    bool is_open;
};

static void end_clause(struct writer *writer)
{
    if (writer->is_open)
        buffer_append_string(writer->out, "\n}");
    writer->is_open = false;
}

/* A clause that gets no term is left out. */
static void begin_clause(struct writer *writer, const char *keyword)
{
    end_clause(writer);
    writer->keyword = keyword;
}

static void begin_rule(struct writer *writer, const char *head)
{
    buffer_append_string(writer->out, head);
    begin_clause(writer, "when");
}

static void end_rule(struct writer *writer)
{
    end_clause(writer);
    buffer_append_string(writer->out, ";\n");
}

static void begin_term(struct writer *writer)
{
    if (writer->is_open)
        buffer_append_string(writer->out, " ||\n  ");
    else
        buffer_printf(writer->out, "\n%s {\n  ", writer->keyword);
    writer->is_open = true;
}

/* `path` is text, and `pattern` continues it. No literal can spell a stray byte, so a wildcard
 * stands for it: such a path appears only in a `forbid`. */
static void match_pattern(struct writer *writer, const char *path, const char *pattern)
{
    AUTO_FREE char *spelling = path_abbreviate(path, writer->plan->home);
    begin_term(writer);
    buffer_append_string(writer->out, "context.input.path like \"");
    for (struct slice rest = slice_of_string(spelling); rest.len > 0;) {
        struct slice character = rest;
        bool is_valid = text_take_character(&rest, &(uint32_t){ 0 });
        character.len -= rest.len;
        if (!is_valid || !literal_append_pattern_part(writer->out, character))
            buffer_append_byte(writer->out, '*');
    }
    buffer_printf(writer->out, "%s\"", pattern);
}

static void match_name(struct writer *writer, const char *path)
{
    AUTO_FREE char *spelling = path_abbreviate(path, writer->plan->home);
    if (!text_is_utf8(slice_of_string(spelling))) {
        match_pattern(writer, path, "");
        return;
    }
    begin_term(writer);
    buffer_append_string(writer->out, "context.input.path == ");
    literal_append_string(writer->out, slice_of_string(spelling));
}

static void match_tree(struct writer *writer, const char *path)
{
    match_name(writer, path);
    match_pattern(writer, path, "/*");
}

static void match_trees(struct writer *writer, const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        match_tree(writer, paths->items[i]);
}

/* Matches `ending`, which starts with a slash, in any directory of the project. */
static void match_in_project(struct writer *writer, const char *ending)
{
    AUTO_FREE char *deeper = string_format("/*%s", ending);
    match_pattern(writer, writer->plan->project, ending);
    match_pattern(writer, writer->plan->project, deeper);
}

static void match_endings(struct writer *writer, const char *const *endings)
{
    for (; *endings; endings++) {
        /* On its own, this could match a directory above the project. */
        if (strchr(*endings, '*')) {
            match_in_project(writer, *endings);
            continue;
        }
        begin_term(writer);
        buffer_printf(writer->out, "context.input.path like \"*%s\"", *endings);
    }
}

static void match_operation(struct writer *writer, const char *type, const char *name)
{
    begin_term(writer);
    buffer_printf(writer->out, "context.input.operation == Box::%s::\"%s\"", type, name);
}

static void match_project_and_repository(struct writer *writer)
{
    match_tree(writer, writer->plan->project);
    if (writer->plan->git.outer_directory)
        match_tree(writer, writer->plan->git.outer_directory);
}

static void write_permits(struct writer *writer)
{
    const struct plan *plan = writer->plan;
    buffer_append_string(
        writer->out,
        "\n// Any command may run; each file and host that it touches is still decided. A program\n"
        "// from outside the shell, or an MCP server, also needs its table in box.toml.\n"
        "@id(\"commands\")\npermit (principal,\n  action in [" ACTION("shell:exec") ", " ACTION(
            "shell:spawn") ", " ACTION("mcp:call") "],\n  resource);\n");

    begin_rule(writer, "\n@id(\"project\")\npermit " ON_FILES);
    match_project_and_repository(writer);
    end_rule(writer);

    begin_rule(writer, "\n// The settings, sessions and caches of the agent and the tools.\n"
                       "@id(\"homes\")\npermit " ON_FILES);
    match_tree(writer, plan->agent_home);
    match_tree(writer, plan->tool_home);
    end_rule(writer);

    if (plan->agent.read.count + plan->agent.exec.count + plan->tools.read.count == 0)
        return;
    begin_rule(writer, "\n// Where the agent and the tools are installed.\n"
                       "@id(\"programs\")\npermit " ON_ONE("fs:read"));
    match_trees(writer, &plan->agent.read);
    for (size_t i = 0; i < plan->agent.exec.count; i++)
        match_name(writer, plan->agent.exec.items[i]);
    match_trees(writer, &plan->tools.read);
    end_rule(writer);
}

/* Adds the directories between the home and `path`, or else `name` in each of them. */
static void add_ancestors(struct strings *paths, const char *home, const char *path,
                          const char *name)
{
    AUTO_FREE char *directory = string_copy(path);
    while (path_is_beneath(directory, home)) {
        AUTO_FREE char *inner = directory;
        directory = path_parent(inner);
        AUTO_FREE char *found = name ? path_join(directory, name) : string_copy(directory);
        if (!strings_contain(paths, found))
            strings_add(paths, found);
    }
}

static void write_ancestors(struct writer *writer)
{
    static const char *const probes[] = { ".git",    ".git/info/exclude", ".gitignore",
                                          ".ignore", ".rgignore",         ".jj" };
    const struct plan *plan = writer->plan;
    AUTO_STRINGS struct strings paths = { 0 };
    add_ancestors(&paths, plan->home, plan->agent_home, NULL);
    for (size_t i = 0; i < plan->agent.read.count; i++)
        add_ancestors(&paths, plan->home, plan->agent.read.items[i], NULL);
    for (size_t i = 0; i < ARRAY_LEN(probes); i++)
        add_ancestors(&paths, plan->home, plan->project, probes[i]);
    if (paths.count == 0)
        return;
    begin_rule(writer, "\n// Only whether these exist: programs look at each directory of a path, "
                       "and ripgrep looks for\n// ignore files above the project.\n"
                       "@id(\"ancestors\")\npermit " ON_ONE("fs:read"));
    match_operation(writer, "FsReadOperation", "read_metadata");
    match_operation(writer, "FsReadOperation", "read_link");
    match_operation(writer, "FsReadOperation", "change_dir");
    begin_clause(writer, "when");
    for (size_t i = 0; i < paths.count; i++)
        match_name(writer, paths.items[i]);
    end_rule(writer);
}

static void write_network(struct writer *writer)
{
    const struct model *model = &writer->plan->model;
    if (model->host) {
        begin_rule(writer, "\n// The model's host, and no other.\n@id(\"model\")\n"
                           "permit (principal,\n  action in [" ACTION("net:connect") ", " ACTION(
                               "http:request") "],\n  resource)");
        begin_term(writer);
        buffer_append_string(writer->out, "context.input.host == ");
        literal_append_string(writer->out, slice_of_string(model->host));
        buffer_printf(writer->out, " && context.input.port == %u", model->port);
        end_rule(writer);
    }
    buffer_append_string(
        writer->out,
        "\n// This holds for any host that you permit later, whatever its name resolves to.\n"
        "@id(\"no_metadata\")\n"
        "@description(\"Cloud metadata services and link-local addresses are closed.\")\n"
        "forbid " ON_ONE(
            "net:connect") "\nwhen {\n"
                           "  [\"metadata\", \"metadata.goog\", \"metadata.google.internal\", "
                           "\"metadata.azure.internal\"]\n"
                           "    .contains(context.input.host) ||\n"
                           "  (context.input has ip && (\n"
                           "    context.input.ip like \"169.254.*\" ||\n"
                           "    context.input.ip like \"fe8*:*\" || context.input.ip like "
                           "\"fe9*:*\" ||\n"
                           "    context.input.ip like \"fea*:*\" || context.input.ip like "
                           "\"feb*:*\" ||\n"
                           "    [\"fd00:ec2::254\", \"fd00:ec2::23\", \"fd20:ce::254\", "
                           "\"100.100.100.200\", \"168.63.129.16\"]\n"
                           "      .contains(context.input.ip)))\n};\n");
}

static void match_secrets(struct writer *writer)
{
    const struct plan *plan = writer->plan;
    match_pattern(writer, plan->project, "/*");
    begin_clause(writer, "when");
    match_endings(writer, secret_patterns);
    for (size_t i = 0; i < plan->secret_files.count; i++)
        match_name(writer, plan->secret_files.items[i]);
    begin_clause(writer, "unless");
    match_endings(writer, public_patterns);
}

static void write_secrets(struct writer *writer)
{
    begin_rule(writer,
               "\n// Their names can be seen, but they cannot be read, changed, moved or linked to."
               "\n@id(\"no_secrets\")\n"
               "@description(\"The content of .env and key files is closed to the agent.\")\n"
               "forbid " ON_FILES);
    match_secrets(writer);
    match_operation(writer, "FsReadOperation", "read_metadata");
    match_operation(writer, "FsReadOperation", "read_link");
    /* A directory may be called .env too: Python's virtual environments often are. */
    match_operation(writer, "FsReadOperation", "enumerate");
    match_operation(writer, "FsReadOperation", "change_dir");
    match_operation(writer, "FsWriteOperation", "create_dir");
    match_operation(writer, "FsDeleteOperation", "remove_dir");
    end_rule(writer);
}

static void match_git_directories_beneath(struct writer *writer, const char *tree)
{
    const struct strings *directories = &writer->plan->git.directories;
    for (size_t i = 0; i < directories->count; i++)
        if (path_is_beneath(directories->items[i], tree) &&
            text_is_utf8(slice_of_string(directories->items[i])))
            match_pattern(writer, directories->items[i], "/*");
}

/* Whatever git directory was not seen here stays read-only, so a name cannot hide one. */
static void write_unknown_repositories(struct writer *writer)
{
    begin_rule(writer,
               "\n// Git runs what a repository's configuration and hooks say, and would do so "
               "outside the\n// box, as you. So no repository can be made, and one that is not "
               "listed here is read-only.\n// A directory with a HEAD in it can be a bare one.\n"
               "@id(\"no_new_repositories\")\n"
               "@description(\"A git repository cannot be made, moved or removed from the box.\")\n"
               "forbid " ON_CHANGES);
    match_in_project(writer, "/.git");
    match_in_project(writer, "/.git/*");
    match_in_project(writer, "/HEAD");
    begin_clause(writer, "unless");
    match_git_directories_beneath(writer, writer->plan->project);
    if (writer->plan->git.outer_directory)
        match_pattern(writer, writer->plan->git.outer_directory, "/*");
    end_rule(writer);
}

#define GIT_DESCRIPTION                                                              \
    "@description(\"Git's configuration and hooks run outside the box, so they are " \
    "read-only.\")\n"

static void write_git_directory(struct writer *writer, size_t index)
{
    /* The last three hold or name other git directories. */
    static const char *const closed[] = { "/config*", "/hooks",    "/hooks/*",   "/commondir",
                                          "/gitdir",  "/modules*", "/worktrees*" };
    const char *directory = writer->plan->git.directories.items[index];
    if (index == 0)
        buffer_append_string(writer->out, "\n@id(\"git_config\")\n");
    else
        buffer_printf(writer->out, "\n@id(\"git_config_%zu\")\n", index + 1);
    begin_rule(writer, GIT_DESCRIPTION "forbid " ON_CHANGES);
    match_name(writer, directory);
    for (size_t i = 0; i < ARRAY_LEN(closed); i++)
        match_pattern(writer, directory, closed[i]);
    begin_clause(writer, "unless");
    match_git_directories_beneath(writer, directory);
    end_rule(writer);
}

static void write_git(struct writer *writer)
{
    const struct git_plan *git = &writer->plan->git;
    write_unknown_repositories(writer);
    for (size_t i = 0; i < git->directories.count; i++)
        write_git_directory(writer, i);
    if (git->closed_names.count + git->closed_trees.count == 0)
        return;
    begin_rule(writer, "\n// Hooks and configuration that git is told to take from elsewhere, and "
                       "the names that lead there.\n@id(\"git_hooks\")\n" GIT_DESCRIPTION
                       "forbid " ON_CHANGES);
    for (size_t i = 0; i < git->closed_names.count; i++)
        if (!strings_contain(&git->closed_trees, git->closed_names.items[i]))
            match_name(writer, git->closed_names.items[i]);
    match_trees(writer, &git->closed_trees);
    end_rule(writer);
}

void plan_write_policy(const struct plan *plan, struct buffer *out)
{
    struct writer writer = { .out = out, .plan = plan };
    buffer_append_string(out, "// What this box may do. Written by `box init`; yours to edit.\n"
                              "// Whatever no `permit` covers is refused, and a `forbid` beats "
                              "every `permit`.\n");
    write_permits(&writer);
    write_ancestors(&writer);
    write_network(&writer);
    write_secrets(&writer);
    write_git(&writer);
}
