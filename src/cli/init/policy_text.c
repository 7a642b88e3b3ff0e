/* Writes policy.dw. What was found on the host goes only into literals, never into a comment. */
#include "cli/init/plan.h"
#include "cli/init/rule_writer.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/value.h"

static void match_project_and_repository(struct rule_writer *writer, const struct plan *plan)
{
    match_tree(writer, plan->project);
    if (plan->protection.outer_directory)
        match_tree(writer, plan->protection.outer_directory);
}

static void write_permits(struct rule_writer *writer, const struct plan *plan)
{
    buffer_append_string(
        writer->out,
        "\n// Any command may run; each file and host that it touches is still decided. A program\n"
        "// from outside the shell, or an MCP server, also needs its table in box.toml.\n"
        "@id(\"commands\")\npermit (principal,\n  action in [" ACTION("shell:exec") ", " ACTION(
            "shell:spawn") ", " ACTION("mcp:call") "],\n  resource);\n");

    begin_rule(writer, "\n@id(\"project\")\npermit " ON_FILES);
    match_project_and_repository(writer, plan);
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

static void write_ancestors(struct rule_writer *writer, const struct plan *plan)
{
    static const char *const probes[] = { ".git",    ".git/info/exclude", ".gitignore",
                                          ".ignore", ".rgignore",         ".jj" };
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

static void write_network(struct rule_writer *writer, const struct plan *plan)
{
    const struct model *model = &plan->model;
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

void plan_write_policy(const struct plan *plan, struct buffer *out)
{
    struct rule_writer writer = { .out = out, .home = plan->home };
    buffer_append_string(out, "// What this box may do. Written by `box init`; yours to edit.\n"
                              "// Whatever no `permit` covers is refused, and a `forbid` beats "
                              "every `permit`.\n");
    write_permits(&writer, plan);
    write_ancestors(&writer, plan);
    write_network(&writer, plan);
    protection_write_policy(&plan->protection, out);
}
