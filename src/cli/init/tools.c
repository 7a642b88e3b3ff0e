/* The tools that the project uses, and the toolchains that they need. */
#include "cli/init/plan.h"
#include "config/paths.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/commands/shell_programs.h"

/* Every tool can read the system's programs, with no grant and no decision. */
static void add_toolchain(struct plan *plan, const char *path)
{
    AUTO_FREE char *canonical = realpath(path, NULL);
    if (canonical && !path_is_within(canonical, "/usr"))
        plan_add_grant(plan, &plan->tools.read, canonical);
}

/* Returns the program's heap path, or NULL if it is not installed. */
static char *add_tool(struct plan *plan, const char *name)
{
    char *program = find_program(name, plan->project);
    if (program) {
        strings_add(&plan->tools.programs, program);
        plan_add_to_path(plan, program);
        add_toolchain(plan, program);
    }
    return program;
}

/* The heap value of the operator's `variable`, or else `fallback` in the home. */
static char *locate(const struct plan *plan, const char *variable, const char *fallback)
{
    const char *value = operator_variable(variable);
    AUTO_FREE char *path =
        value && value[0] == '/' ? string_copy(value) : path_join(plan->home, fallback);
    return path_resolve_existing(path);
}

static void add_toolchain_in(struct plan *plan, const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    add_toolchain(plan, path);
}

static void add_git(struct plan *plan)
{
    AUTO_FREE char *git = add_tool(plan, "git");
    /* Agents also run git themselves, for the status and the diffs that they show. */
    if (git && plan->model.host)
        plan_add_grant(plan, &plan->agent.exec, git);
    strings_extend(&plan->tools.env, &plan->protection.env, 0);
}

static void configure_npm(struct plan *plan, const char *npm)
{
    /* npm is a link to bin/npm-cli.js in its package, and other tools need to see that link. */
    AUTO_FREE char *script = path_resolve_existing(npm);
    AUTO_FREE char *script_directory = path_parent(script);
    AUTO_FREE char *package = path_parent(script_directory);
    AUTO_FREE char *bin = path_parent(npm);
    if (text_equal(path_last_name(package), "npm")) {
        add_toolchain(plan, package);
        add_toolchain(plan, bin);
    }
    free(add_tool(plan, "npx"));
    free(add_tool(plan, "node"));
    strings_assign(&plan->tools.env, "npm_config_update_notifier", "false");
}

static void configure_cargo(struct plan *plan, const char *cargo)
{
    /* rustdoc builds its tests in TMPDIR, and nothing runs from a tool's /tmp. */
    strings_assign(&plan->tools.env, "TMPDIR", plan->tool_home);
    AUTO_FREE char *bin = path_parent(cargo);
    AUTO_FREE char *rustup_home = locate(plan, "RUSTUP_HOME", ".rustup");
    if (has_entry(bin, "rustup") && has_entry(rustup_home, "toolchains")) {
        add_toolchain(plan, bin);
        add_toolchain(plan, rustup_home);
        strings_assign(&plan->tools.env, "RUSTUP_HOME", rustup_home);
    }
    /* The crates that are there already, and not credentials.toml beside them. */
    AUTO_FREE char *cargo_home = locate(plan, "CARGO_HOME", ".cargo");
    if (!has_entry(cargo_home, "registry"))
        return;
    add_toolchain_in(plan, cargo_home, "registry");
    add_toolchain_in(plan, cargo_home, "git");
    strings_assign(&plan->tools.env, "CARGO_HOME", cargo_home);
    strings_assign(&plan->tools.env, "CARGO_NET_OFFLINE", "true");
}

static void configure_uv(struct plan *plan, const char *uv)
{
    (void)uv;
    AUTO_FREE char *data = locate(plan, "XDG_DATA_HOME", ".local/share");
    const char *chosen = operator_variable("UV_PYTHON_INSTALL_DIR");
    AUTO_FREE char *pythons = chosen ? string_copy(chosen) : path_join(data, "uv/python");
    add_toolchain(plan, pythons);
    /* The cache and the project are different mounts. */
    strings_assign(&plan->tools.env, "UV_LINK_MODE", "copy");
}

static const struct {
    const char *name;
    const char *signs[4]; /* files at the project's top; ends in NULL */
    void (*configure)(struct plan *plan, const char *program);
} build_tools[] = {
    { "make", { "Makefile", "makefile", "GNUmakefile" }, NULL },
    { "npm", { "package.json" }, configure_npm },
    { "cargo", { "Cargo.toml" }, configure_cargo },
    { "uv", { "uv.lock", "pyproject.toml" }, configure_uv },
};

/* Agents reach for these, and in the shell they can do no more than Python. */
static void add_shell_programs(struct plan *plan)
{
    static const char *const names[] = { "bc",   "bzip2", "column", "hexdump", "perl", "rev",
                                         "tree", "unzip", "xxd",    "xz",      "zip",  "zstd" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *path = system_program_path(names[i]);
        if (path)
            strings_add(&plan->agent.shell_programs, names[i]);
    }
}

void plan_tools(struct plan *plan)
{
    add_shell_programs(plan);
    strings_assign(&plan->tools.env, "HOME", plan->tool_home);
    strings_assign(&plan->tools.env, "LANG", "C.UTF-8");
    /* An agent's own settings of these do not reach a tool, which would then wait for a person. */
    if (plan->model.host) {
        strings_assign(&plan->tools.env, "PAGER", "cat");
        strings_assign(&plan->tools.env, "GIT_EDITOR", "true");
        strings_assign(&plan->tools.env, "GIT_TERMINAL_PROMPT", "0");
    } else {
        strings_assign(&plan->tools.env, "TERM", strings_lookup(&plan->agent.env, "TERM"));
    }
    if (plan->protection.has_repository)
        add_git(plan);
    for (size_t i = 0; i < ARRAY_LEN(build_tools); i++) {
        const char *const *sign = build_tools[i].signs;
        while (*sign && !has_entry(plan->project, *sign))
            sign++;
        if (!*sign)
            continue;
        AUTO_FREE char *program = add_tool(plan, build_tools[i].name);
        if (!program)
            strings_add_owned(&plan->warnings,
                              string_format("the project has %s, but %s is not on PATH", *sign,
                                            build_tools[i].name));
        else if (build_tools[i].configure)
            build_tools[i].configure(plan, program);
    }
}
