#include "cli/init/agents.h"

#include <fcntl.h>

#include "config/script.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#ifdef __aarch64__
#define NPM_PLATFORM "linux-arm64"
#define RUST_TARGET "aarch64-unknown-linux-musl"
#else
#define NPM_PLATFORM "linux-x64"
#define RUST_TARGET "x86_64-unknown-linux-musl"
#endif

/* What an agent holds in place of a key, where the gateway's own placeholder will not do. */
#define STAND_IN_KEY "held-by-the-box"

static void configure_claude(struct plan *plan)
{
    struct agent_plan *agent = &plan->agent;
    strings_add(&agent->command, "--dangerously-skip-permissions");
    if (plan->model.is_local) {
        strings_add(&agent->command, "--settings");
        strings_add(&agent->command, "{\"env\": {\"NO_PROXY\": \"\", \"no_proxy\": \"\"}}");
    }
    strings_assign(&agent->env, "ANTHROPIC_BASE_URL", plan->model.url);
    /* Claude Code asks before it uses a key that it has not seen, so this one never changes. */
    strings_assign(&agent->env, plan->model.key_variable, STAND_IN_KEY);
    strings_assign(&agent->env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    strings_assign(&agent->env, "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1");
    strings_assign(&agent->env, "DISABLE_AUTOUPDATER", "1");
    /* Without it, root cannot turn the prompts off. */
    strings_assign(&agent->env, "IS_SANDBOX", "1");

    /* The first-run screens need hosts that are closed. */
    agent->settings_name = ".claude.json";
    agent->settings =
        string_copy("{\n"
                    "  \"hasCompletedOnboarding\": true,\n"
                    "  \"bypassPermissionsModeAccepted\": true,\n"
                    "  \"customApiKeyResponses\": { \"approved\": [\"" STAND_IN_KEY "\"] }\n"
                    "}\n");
}

static void add_codex_setting(struct agent_plan *agent, const char *key, const char *value)
{
    strings_add(&agent->command, "-c");
    strings_add_owned(&agent->command, string_format("%s=%s", key, value));
}

/* Codex finds its helpers from its own place, bin/codex in a package. */
static void add_codex_helpers(struct plan *plan)
{
    AUTO_FREE char *program = realpath(plan->agent.command.items[0], NULL);
    if (!program)
        return;
    AUTO_FREE char *bin = path_parent(program);
    AUTO_FREE char *package = path_parent(bin);
    AUTO_FREE char *tool_host = path_join(bin, "codex-code-mode-host");
    plan_add_grant(plan, &plan->agent.exec, tool_host);
    if (!has_entry(package, "codex-package.json"))
        return;
    plan_add_grant(plan, &plan->agent.read, package);
    if (has_entry(package, "codex-path/rg"))
        strings_add_owned(&plan->agent.shell_programs, path_join(package, "codex-path/rg"));
}

static void configure_codex(struct plan *plan)
{
    struct agent_plan *agent = &plan->agent;
    add_codex_setting(agent, "approval_policy", "never");
    add_codex_setting(agent, "sandbox_mode", "danger-full-access");
    /* The built-in provider wants a login, and tries a WebSocket first. */
    add_codex_setting(agent, "model_provider", "box");
    add_codex_setting(agent, "model_providers.box.name", "OpenAI");
    add_codex_setting(agent, "model_providers.box.base_url", plan->model.url);
    add_codex_setting(agent, "model_providers.box.env_key", plan->model.key_variable);
    add_codex_setting(agent, "check_for_update_on_startup", "false");
    add_codex_setting(agent, "analytics.enabled", "false");
    add_codex_setting(agent, "features.plugins", "false");
    if (!plan->model.uses_tls)
        strings_assign(&agent->env, plan->model.key_variable, STAND_IN_KEY);
    if (plan->model.is_local) {
        agent->settings_name = ".codex/.env";
        agent->settings = string_copy("NO_PROXY=\nno_proxy=\n");
    }
    add_codex_helpers(plan);
}

/* Inside the box `bash` is the alias, so env starts the shell that the policy decides. */
static void configure_shell(struct plan *plan)
{
    strings_add(&plan->agent.command, "bash");
}

static const struct agent_kind kinds[] = {
    {
        .name = "claude",
        .program = "claude",
        .summary = "Claude Code with its own prompts off: the policy decides instead.",
        .npm_package = "@anthropic-ai/claude-code",
        .native_program = "@anthropic-ai/claude-code-" NPM_PLATFORM "/claude",
        .url_variable = "ANTHROPIC_BASE_URL",
        .default_url = "https://api.anthropic.com",
        .keys = { { "ANTHROPIC_API_KEY", "x-api-key" },
                  { "ANTHROPIC_AUTH_TOKEN", "Authorization" },
                  { "CLAUDE_CODE_OAUTH_TOKEN", "Authorization" } },
        .configure = configure_claude,
    },
    {
        .name = "codex",
        .program = "codex",
        .summary = "Codex with its own prompts and sandbox off: the policy decides instead.",
        .npm_package = "@openai/codex",
        .native_program = "@openai/codex-" NPM_PLATFORM "/vendor/" RUST_TARGET "/bin/codex",
        .url_variable = "OPENAI_BASE_URL",
        .default_url = "https://api.openai.com/v1",
        .keys = { { "OPENAI_API_KEY", "Authorization" }, { "CODEX_API_KEY", "Authorization" } },
        .configure = configure_codex,
    },
    {
        .name = "shell",
        .program = "env",
        .summary = "The box's own shell: what an agent's commands get, with you at the keyboard.",
        .configure = configure_shell,
    },
};

const struct agent_kind *agent_kind_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (text_equal(kinds[i].name, name))
            return &kinds[i];
    return NULL;
}

const struct agent_kind *agent_kind_installed(void)
{
    size_t i = 0;
    for (; i + 1 < ARRAY_LEN(kinds); i++) {
        AUTO_FREE char *path = find_program(kinds[i].program, NULL);
        if (path)
            break;
    }
    return &kinds[i];
}

static bool is_binary(const char *path)
{
    char head[4] = "";
    AUTO_CLOSE int fd = file_open(AT_FDCWD, path, O_RDONLY, 0, 0);
    return fd >= 0 && read(fd, head, sizeof(head)) > 0 && memcmp(head, "\177ELF", 4) == 0;
}

/* Looks where Node would, had the launcher asked it for the platform's package. */
static char *find_native_program(const struct agent_kind *kind, const char *launcher)
{
    AUTO_FREE char *directory = realpath(launcher, NULL);
    while (directory && !text_equal(directory, "/")) {
        AUTO_FREE char *inner = directory;
        directory = path_parent(inner);
        AUTO_FREE char *path = string_format("%s/node_modules/%s", directory, kind->native_program);
        if (is_binary(path))
            return realpath(path, NULL);
    }
    return NULL;
}

static void use_script(struct plan *plan, const char *script)
{
    AUTO_CLOSE int fd = file_open(AT_FDCWD, script, O_RDONLY, 0, 0);
    struct script_line line;
    AUTO_FREE char *interpreter =
        fd >= 0 && script_read_line(fd, &line) ? find_program(line.argument, NULL) : NULL;
    if (interpreter)
        plan_add_to_path(plan, interpreter);
    strings_add_owned(&plan->warnings,
                      string_format("%s is a script, and no native program lies beside it; add "
                                    "what it reads and runs to [agent.filesystem]",
                                    script));
}

int plan_agent(struct plan *plan, struct error *err)
{
    const struct agent_kind *kind = plan->kind;
    AUTO_FREE char *program = find_program(kind->program, NULL);
    if (!program && kind->npm_package)
        return error_set(err, -ENOENT, "%s is not on PATH; install it with `npm install -g %s`",
                         kind->program, kind->npm_package);
    if (!program)
        return error_set(err, -ENOENT, "%s is not on PATH", kind->program);

    /* The shell can run the agent as `rg` or `apply_patch` only if it is not a script. */
    bool is_script = kind->native_program && !is_binary(program);
    AUTO_FREE char *native = is_script ? find_native_program(kind, program) : NULL;
    if (is_script && !native)
        use_script(plan, program);
    strings_add(&plan->agent.command, native ? native : program);

    strings_assign(&plan->agent.env, "HOME", plan->agent_home);
    const char *terminal = operator_variable("TERM"), *colours = operator_variable("COLORTERM");
    strings_assign(&plan->agent.env, "TERM", terminal ? terminal : "xterm-256color");
    if (colours)
        strings_assign(&plan->agent.env, "COLORTERM", colours);
    strings_assign(&plan->agent.env, "LANG", "C.UTF-8");
    kind->configure(plan);
    return 0;
}
