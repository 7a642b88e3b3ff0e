#include "cli/init/git.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>

#include "cli/init/host.h"
#include "config/paths.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/credentials.h"
#include "lib/git/repository.h"
#include "lib/git/secret_names.h"
#include "lib/sys/spawn.h"

#define FOLDER ".config/git"
#define HEADER                                                                        \
    "# Box writes this folder at each start, from your own settings. Put changes in " \
    "../../.gitconfig.\n"

/* Sections that say how git works. The others can hold credentials, or belong to other programs. */
#define CARRIED_KEYS                                                                            \
    "@(add|advice|alias|am|apply|author|blame|branch|checkout|clean|color|column|commit|"       \
    "committer|core|diff|feature|fetch|filter|format|gc|grep|i18n|index|init|interactive|lfs|"  \
    "log|merge|notes|pack|pager|pretty|protocol|pull|push|rebase|remote|rerere|sequence|stash|" \
    "status|submodule|tag|url|user|versionsort).*"
#define SIGNING_KEYS "@(@(commit|tag|push).gpgsign|tag.forcesignannotated)"
#define DROPPED_KEYS                                                                    \
    "@(user.signingkey|core.@(askpass|sshcommand|gitproxy|fsmonitor)|init.templatedir|" \
    "log.showsignature)"

#define SETTINGS_BYTES_MAX (4 * MIB)

enum {
    ANSWER_WAIT_MS = 10000
};

/* The settings that name a file, which is copied along. Git looks for the first two by default. */
static const struct {
    const char *key, *name;
} named_files[] = {
    { "core.excludesfile", "ignore" },
    { "core.attributesfile", "attributes" },
    { "commit.template", "message" },
};

struct carrier {
    struct protection *protection;
    struct buffer config;
    char *paths[ARRAY_LEN(named_files)];
    char *hooks;
    bool signs;
};

static void carrier_done(struct carrier *carrier)
{
    buffer_done(&carrier->config);
    for (size_t i = 0; i < ARRAY_LEN(named_files); i++)
        free(carrier->paths[i]);
    free(carrier->hooks);
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static void append_quoted(struct buffer *out, const char *text, size_t len)
{
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < len; i++)
        buffer_printf(out, "%s%c", strchr("\"\\\n", text[i]) ? "\\" : "",
                      text[i] == '\n' ? 'n' : text[i]);
    buffer_append_byte(out, '"');
}

/* `key` is section.name or section.subsection.name. */
static void append_setting(struct buffer *out, const char *key, const char *value)
{
    const char *first_dot = strchr(key, '.'), *last_dot = strrchr(key, '.');
    buffer_printf(out, "[%.*s%s", (int)(first_dot - key), key, first_dot < last_dot ? " " : "");
    if (first_dot < last_dot)
        append_quoted(out, &first_dot[1], (size_t)(last_dot - first_dot) - 1);
    buffer_printf(out, "]\n\t%s%s", &last_dot[1], value ? " = " : "");
    if (value)
        append_quoted(out, value, strlen(value));
    buffer_append_byte(out, '\n');
}

static void copy_setting(struct carrier *carrier, const char *key, const char *value)
{
    const char *name = &strrchr(key, '.')[1];
    AUTO_FREE char *line = string_format("%s=%s", name, value ?: "");
    if (credentials_in_line(slice_of_string(key)))
        return;
    if (!credentials_in_line(slice_of_string(line))) {
        append_setting(&carrier->config, key, value);
    } else if (matches("filter.*.*", key)) {
        /* Without its filter, git must fail rather than store a file as it is. */
        AUTO_FREE char *required = string_format("%.*srequired", (int)(name - key), key);
        append_setting(&carrier->config, required, "true");
    }
}

/* `value` is NULL for a key that stands alone, which means true. */
static void carry_setting(struct carrier *carrier, bool is_of_project, const char *key,
                          const char *value)
{
    struct protection *protection = carrier->protection;
    bool is_on = !value || !matches("@(false|no|off|0|)", value);
    if (text_equal(key, "commit.gpgsign"))
        carrier->signs = is_on;
    /* The project's own setting beats every file's, so a variable must turn it off. */
    if (is_of_project && is_on && matches(SIGNING_KEYS, key))
        strings_assign(&protection->env, "GIT_CONFIG_PARAMETERS",
                       "'commit.gpgsign=false' 'tag.gpgsign=false' 'push.gpgsign=false' "
                       "'tag.forcesignannotated=false'");

    AUTO_FREE char *path = value ? path_expand(value, protection->home) : NULL;
    bool is_outside = path && !path_is_within(path, protection->project);
    if (text_equal(key, "core.hookspath")) {
        string_replace(&carrier->hooks, is_outside ? string_copy(path) : NULL);
        value = path ?: value;
    }
    if (is_of_project || !matches(CARRIED_KEYS, key) || matches(SIGNING_KEYS, key) ||
        matches(DROPPED_KEYS, key))
        return;
    for (size_t i = 0; i < ARRAY_LEN(named_files); i++) {
        if (!text_equal(key, named_files[i].key))
            continue;
        AUTO_FREE char *copy = path_join("~/" FOLDER, named_files[i].name);
        string_replace(&carrier->paths[i], is_outside ? string_copy(path) : NULL);
        append_setting(&carrier->config, key, is_outside ? copy : path ?: value);
        return;
    }
    copy_setting(carrier, key, value);
}

/* This runs no hook, and no other program that the project names. */
static int list_settings(const struct protection *protection, char *git, struct buffer *list,
                         struct error *err)
{
    char *argv[] = { git, "config", "-z", "--show-scope", "--list", NULL };
    struct spawn spawn = { .argv = argv, .environment = environ, .directory = protection->project };
    int status = spawn_capture(&spawn, SPAWN_ERRORS_DROPPED, ANSWER_WAIT_MS, list);
    if (status < 0)
        return error_system(err, status, "git does not list its settings in %s",
                            protection->project);
    return status == 0 ? 0
                       : error_set(err, -EINVAL,
                                   "git cannot read its configuration in %s; `git config --list` "
                                   "there says why",
                                   protection->project);
}

/* Each is "<scope> NUL <key> LF <value> NUL". */
static void carry_settings(struct carrier *carrier, struct slice list)
{
    for (struct slice scope, entry;
         slice_take_until(&list, '\0', &scope) && slice_take_until(&list, '\0', &entry);) {
        AUTO_FREE char *key = string_copy((const char *)entry.ptr);
        char *value = key;
        strsep(&value, "\n");
        if (!slice_is(scope, "command"))
            carry_setting(carrier, slice_is(scope, "local") || slice_is(scope, "worktree"), key,
                          value);
    }
}

/* `git add -A` gives up at the first file that it cannot read. */
static void ignore_secrets(const struct protection *protection, struct buffer *out)
{
    buffer_append_string(out, "# The files that the policy closes.\n");
    secret_names_append(out);
    AUTO(buffer_wipe) struct buffer npmrc = buffer_with_limit(MIB);
    bool has_token = false;
    if (repository_read(protection->project, ".npmrc", &npmrc) >= 0)
        for (struct slice rest = buffer_slice(&npmrc); rest.len > 0 && !has_token;)
            has_token = credentials_in_line(slice_take_field(&rest, '\n'));
    buffer_printf(out, "%s# Your own.\n", has_token ? "/.npmrc\n" : "");
}

static int copy_named_file(struct carrier *carrier, size_t index, struct error *err)
{
    const char *name = named_files[index].name, *base = operator_variable("XDG_CONFIG_HOME");
    if (!carrier->paths[index] && !text_equal(name, "message"))
        carrier->paths[index] =
            base && base[0] == '/'
                ? string_format("%s/git/%s", base, name)
                : string_format("%s/" FOLDER "/%s", carrier->protection->home, name);
    AUTO_BUFFER struct buffer own = buffer_with_limit(SETTINGS_BYTES_MAX);
    if (carrier->paths[index] && repository_read("/", carrier->paths[index], &own) == -EFBIG)
        return error_system(err, -EFBIG, "cannot copy %s", carrier->paths[index]);

    AUTO_BUFFER struct buffer copy = buffer_with_limit(2 * SETTINGS_BYTES_MAX);
    if (text_equal(name, "ignore"))
        ignore_secrets(carrier->protection, &copy);
    struct slice text = buffer_slice(&own);
    slice_skip_prefix(&text, "\xef\xbb\xbf");
    buffer_append(&copy, text.ptr, text.len);
    AUTO_FREE char *path = path_join(FOLDER, name);
    strings_assign(&carrier->protection->files, path, buffer_string(&copy));
    return 0;
}

int git_carry_settings(struct protection *protection, struct error *err)
{
    /* The project's own git would run outside any box. */
    AUTO_FREE char *git = find_program("git", protection->project);
    AUTO(buffer_wipe) struct buffer list = buffer_with_limit(SETTINGS_BYTES_MAX);
    int r = git ? list_settings(protection, git, &list, err) : 0;
    if (r < 0)
        return r;
    AUTO(carrier_done)
    struct carrier carrier = { protection, .config = buffer_with_limit(4 * SETTINGS_BYTES_MAX) };
    buffer_append_string(&carrier.config, HEADER);
    carry_settings(&carrier, buffer_slice(&list));
    /* The machine's settings are among the copied ones, and their own file is out of sight. */
    strings_assign(&protection->env, "GIT_CONFIG_NOSYSTEM", "1");
    /* Maintenance in the background would be killed halfway when the run ends. */
    append_setting(&carrier.config, "gc.autodetach", "false");
    append_setting(&carrier.config, "maintenance.autodetach", "false");
    /* `git gc` would take the work trees that it cannot see for gone, and it gives up if it cannot
     * lock their logs. */
    append_setting(&carrier.config, "gc.worktreepruneexpire", "never");
    append_setting(&carrier.config, "gc.reflogexpire", "never");
    append_setting(&carrier.config, "gc.reflogexpireunreachable", "never");
    strings_assign(&protection->files, FOLDER "/config", buffer_string(&carrier.config));
    /* With this, `git config --global` in the box writes to a file that lasts. */
    strings_assign(&protection->files, ".gitconfig", "");
    for (size_t i = 0; r == 0 && i < ARRAY_LEN(named_files); i++)
        r = copy_named_file(&carrier, i, err);

    if (carrier.signs && protection->has_repository)
        strings_add(&protection->warnings,
                    "commits made in the box will be unsigned, since your key stays outside");
    if (carrier.hooks && protection->has_repository)
        strings_add_owned(
            &protection->warnings,
            string_format("your git hooks in %s will not run in the box", carrier.hooks));
    return r;
}

/* The workload writes this home, so no link in it is followed. */
void git_renew_settings(const char *project, const char *home, const char *box_home)
{
    AUTO_FREE char *path = path_join(box_home, FOLDER);
    AUTO_CLOSE int folder = file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
    if (folder < 0 || !file_holds(folder, "config", slice_of_string(HEADER), false))
        return;
    AUTO(protection_done) struct protection protection = { .project = project, .home = home };
    struct error err;
    int r = git_carry_settings(&protection, &err);
    for (size_t i = 0; r == 0 && i < protection.files.count; i++) {
        char *content = protection.files.items[i];
        const char *file = strsep(&content, "="), *name = path_last_name(file);
        if (text_starts_with(file, FOLDER) &&
            !file_holds(folder, name, slice_of_string(content), true) &&
            (r = file_replace(folder, name, slice_of_string(content), 0600, false)) < 0)
            error_system(&err, r, "cannot write %s/%s", path, name);
    }
    if (r < 0)
        log_warning("git in the box keeps your earlier settings: %s", err.text);
}
