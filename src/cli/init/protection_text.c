/* The forbids that keep secrets closed and git's settings read-only. */
#include "cli/init/protection.h"
#include "cli/init/rule_writer.h"
#include "cli/init/survey.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* Matches `ending`, which starts with a slash, in any directory of the project. */
static void match_in_project(struct rule_writer *writer, const struct protection *protection,
                             const char *ending)
{
    AUTO_FREE char *deeper = string_format("/*%s", ending);
    match_pattern(writer, protection->project, ending);
    match_pattern(writer, protection->project, deeper);
}

static void match_endings(struct rule_writer *writer, const struct protection *protection,
                          const char *const *endings)
{
    for (; *endings; endings++) {
        /* On its own, this could match a directory above the project. */
        if (strchr(*endings, '*')) {
            match_in_project(writer, protection, *endings);
            continue;
        }
        begin_term(writer);
        buffer_printf(writer->out, "context.input.path like \"*%s\"", *endings);
    }
}

static void match_secrets(struct rule_writer *writer, const struct protection *protection)
{
    match_pattern(writer, protection->project, "/*");
    begin_clause(writer, "when");
    match_endings(writer, protection, secret_patterns);
    for (size_t i = 0; i < protection->secret_files.count; i++)
        match_name(writer, protection->secret_files.items[i]);
    begin_clause(writer, "unless");
    match_endings(writer, protection, public_patterns);
}

static void write_secrets(struct rule_writer *writer, const struct protection *protection)
{
    begin_rule(writer,
               "\n// Their names can be seen, but they cannot be read, changed, moved or linked to."
               "\n@id(\"no_secrets\")\n"
               "@description(\"The content of .env and key files is closed to the agent.\")\n"
               "forbid " ON_FILES);
    match_secrets(writer, protection);
    match_operation(writer, "FsReadOperation", "read_metadata");
    match_operation(writer, "FsReadOperation", "read_link");
    /* A directory may be called .env too: Python's virtual environments often are. */
    match_operation(writer, "FsReadOperation", "enumerate");
    match_operation(writer, "FsReadOperation", "change_dir");
    match_operation(writer, "FsWriteOperation", "create_dir");
    match_operation(writer, "FsDeleteOperation", "remove_dir");
    end_rule(writer);
}

static void match_git_directories_beneath(struct rule_writer *writer,
                                          const struct protection *protection, const char *tree)
{
    const struct strings *directories = &protection->directories;
    for (size_t i = 0; i < directories->count; i++)
        if (path_is_beneath(directories->items[i], tree) &&
            text_is_utf8(slice_of_string(directories->items[i])))
            match_pattern(writer, directories->items[i], "/*");
}

/* Whatever git directory was not seen here stays read-only, so a name cannot hide one. */
static void write_unknown_repositories(struct rule_writer *writer,
                                       const struct protection *protection)
{
    begin_rule(writer,
               "\n// Git runs what a repository's configuration and hooks say, and would do so "
               "outside the\n// box, as you. So no repository can be made, and one that is not "
               "listed here is read-only.\n// A directory with a HEAD in it can be a bare one.\n"
               "@id(\"no_new_repositories\")\n"
               "@description(\"A git repository cannot be made, moved or removed from the box.\")\n"
               "forbid " ON_CHANGES);
    match_in_project(writer, protection, "/.git");
    match_in_project(writer, protection, "/.git/*");
    match_in_project(writer, protection, "/HEAD");
    begin_clause(writer, "unless");
    match_git_directories_beneath(writer, protection, protection->project);
    if (protection->outer_directory)
        match_pattern(writer, protection->outer_directory, "/*");
    end_rule(writer);
}

#define GIT_DESCRIPTION                                                              \
    "@description(\"Git's configuration and hooks run outside the box, so they are " \
    "read-only.\")\n"

static void write_git_directory(struct rule_writer *writer, const struct protection *protection,
                                size_t index)
{
    /* The last three hold or name other git directories. */
    static const char *const closed[] = { "/config*", "/hooks",    "/hooks/*",   "/commondir",
                                          "/gitdir",  "/modules*", "/worktrees*" };
    const char *directory = protection->directories.items[index];
    if (index == 0)
        buffer_append_string(writer->out, "\n@id(\"git_config\")\n");
    else
        buffer_printf(writer->out, "\n@id(\"git_config_%zu\")\n", index + 1);
    begin_rule(writer, GIT_DESCRIPTION "forbid " ON_CHANGES);
    match_name(writer, directory);
    for (size_t i = 0; i < ARRAY_LEN(closed); i++)
        match_pattern(writer, directory, closed[i]);
    begin_clause(writer, "unless");
    match_git_directories_beneath(writer, protection, directory);
    end_rule(writer);
}

static void write_git(struct rule_writer *writer, const struct protection *protection)
{
    write_unknown_repositories(writer, protection);
    for (size_t i = 0; i < protection->directories.count; i++)
        write_git_directory(writer, protection, i);
    if (protection->closed_names.count + protection->closed_trees.count == 0)
        return;
    begin_rule(writer, "\n// Hooks and configuration that git is told to take from elsewhere, and "
                       "the names that lead there.\n@id(\"git_hooks\")\n" GIT_DESCRIPTION
                       "forbid " ON_CHANGES);
    for (size_t i = 0; i < protection->closed_names.count; i++)
        if (!strings_contain(&protection->closed_trees, protection->closed_names.items[i]))
            match_name(writer, protection->closed_names.items[i]);
    match_trees(writer, &protection->closed_trees);
    end_rule(writer);
}

void protection_write_policy(const struct protection *protection, struct buffer *out)
{
    struct rule_writer writer = { .out = out, .home = protection->home };
    write_secrets(&writer, protection);
    write_git(&writer, protection);
}
