/* A setting is either free to change or fixed. The fixed ones must stay, in their order and word
 * for word, since the last of a key's values wins. */
#include "examiner/git_change.h"

#include <sys/stat.h>

#include "lib/base/memory.h"
#include "lib/base/string_list.h"
#include "lib/base/text.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._@-"

enum {
    REMOTES_MAX = 1000,
    NAME_BYTES_MAX = 1024, /* of a section or a subsection */
};

/* clang-format off */
static const char *const inert_keys[] = {
    "user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email",
    "branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.gh-merge-base",
    "branch.*.vscode-merge-base", "branch.*.github-pr-base-branch",
    "branch.*.github-pr-owner-number", "branch.autosetupmerge", "branch.autosetuprebase",
    "remote.*.fetch", "remote.*.tagopt", "remote.*.prune", "remote.*.gh-resolved",
    "core.autocrlf", "core.eol", "core.filemode", "core.quotepath", "core.safecrlf",
    "core.whitespace", "color.ui", "init.defaultbranch", "fetch.prune", "merge.conflictstyle",
    "merge.ff", "pull.ff", "pull.rebase", "push.autosetupremote", "rebase.autosquash",
    "rebase.autostash", "rerere.enabled", "advice.detachedhead", "gc.auto", "maintenance.auto",
    "lfs.repositoryformatversion", "lfs.*.access", "lfs.*.locksverify", NULL,
};
static const char *const format_keys[] = {
    "core.repositoryformatversion", "core.bare", "core.logallrefupdates", "core.symlinks",
    "core.ignorecase", "core.sharedrepository", "receive.denynonfastforwards",
    "extensions.objectformat", "extensions.refstorage", NULL,
};
/* clang-format on */
static const char *const address_keys[] = { "remote.*.url", "remote.*.pushurl", NULL };
static const char *const remote_name_keys[] = { "branch.*.remote", "branch.*.pushremote",
                                                "remote.pushdefault", NULL };

bool git_setting_is_inert(const struct git_config_reader *reader)
{
    return git_config_sets(reader, inert_keys);
}

/* The box's /tmp is its own, so outside such a path leads nowhere. */
static bool is_only_in_the_box(const char *path)
{
    if (!text_starts_with(path, "/tmp/") || strstr(path, ".."))
        return false;
    size_t start = strlen("/tmp/");
    AUTO_FREE char *first = string_copy_n(path, start + strcspn(&path[start], "/"));
    return lstat(first, &(struct stat){ 0 }) < 0 && errno == ENOENT;
}

/* A push to a path runs the hooks there, and any other scheme names a helper program. */
static bool is_harmless_address(const char *address)
{
    static const char *const schemes[] = { "https://", "http://", "ssh://", "git://" };
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
        if (!text_starts_with(address, schemes[i]))
            continue;
        /* ssh can put the host and the user into a shell command. */
        const char *host = &address[strlen(schemes[i])];
        return (isalnum((unsigned char)*host) || *host == '[') &&
               strchr("/", host[strspn(host, HOST_CHARACTERS ":[]")]);
    }
    const char *after_host = &address[strspn(address, HOST_CHARACTERS)];
    return (isalnum((unsigned char)address[0]) && after_host[0] == ':' && after_host[1] != ':' &&
            !strstr(address, "://")) ||
           is_only_in_the_box(address);
}

struct remotes {
    struct strings before, after;
    bool are_of_new_repository;
};

static void remotes_done(struct remotes *remotes)
{
    strings_done(&remotes->before);
    strings_done(&remotes->after);
}

/* Git takes a name that no remote has for a path. So a remote stays, and it keeps its address, to
 * which the operator's next push goes. */
static bool is_free(const struct git_config_reader *reader, const struct remotes *remotes)
{
    const char *value = buffer_string(&reader->value);
    if (memchr(reader->setting.ptr, '\n', reader->setting.len))
        return false;
    if (git_config_sets(reader, remote_name_keys))
        return text_equal(value, ".") || strings_contain(&remotes->after, value) ||
               is_harmless_address(value);
    if (git_config_sets(reader, address_keys))
        return !strings_contain(&remotes->before, buffer_string(&reader->subsection)) &&
               is_harmless_address(value);
    return git_setting_is_inert(reader) ||
           (remotes->are_of_new_repository && git_config_sets(reader, format_keys));
}

static bool next_fixed(struct git_config_reader *reader, const struct remotes *remotes)
{
    while (git_config_next(reader))
        if (reader->setting.len > 0 && !is_free(reader, remotes))
            return true;
    return false;
}

/* Such a section can be renamed or removed with whatever it holds. */
static bool is_of_branch(const struct git_config_reader *reader)
{
    return slice_is(buffer_slice(&reader->section), "branch") && reader->subsection.len > 0;
}

static bool is_same(const struct git_config_reader *a, const struct git_config_reader *b)
{
    return slice_equal(buffer_slice(&a->section), buffer_slice(&b->section)) &&
           ((is_of_branch(a) && is_of_branch(b)) ||
            slice_equal(buffer_slice(&a->subsection), buffer_slice(&b->subsection))) &&
           slice_equal(slice_trim(a->setting), slice_trim(b->setting));
}

/* The value and the subsection stay out of it, since either can hold a token. */
static int refuse(const struct git_config_reader *reader, struct error *err)
{
    return error_set(err, -EACCES, "this change to %.100s.%s%.100s must be made outside the box",
                     buffer_string(&reader->section), reader->subsection.len > 0 ? "*." : "",
                     buffer_string(&reader->key));
}

static bool holds_later(struct slice text, const struct git_config_reader *wanted)
{
    AUTO_GIT_CONFIG struct git_config_reader reader = git_config_read(text);
    while (git_config_next(&reader))
        if (is_same(&reader, wanted))
            return true;
    return false;
}

static int check_fixed(struct slice before, struct slice after, const struct remotes *remotes,
                       struct error *err)
{
    AUTO_GIT_CONFIG struct git_config_reader old = git_config_read(before);
    AUTO_GIT_CONFIG struct git_config_reader new = git_config_read(after);
    bool has_new = next_fixed(&new, remotes);
    while (next_fixed(&old, remotes)) {
        if (has_new && is_same(&old, &new))
            has_new = next_fixed(&new, remotes);
        else if (!is_of_branch(&old))
            return refuse(has_new && !holds_later(before, &new) ? &new : &old, err);
    }
    return has_new ? refuse(&new, err) : 0;
}

static int list_remotes(struct slice text, struct strings *remotes, struct error *err)
{
    AUTO_GIT_CONFIG struct git_config_reader reader = git_config_read(text);
    while (git_config_next(&reader)) {
        const char *name = buffer_string(&reader.subsection);
        if (git_config_sets(&reader, (const char *const[]){ "remote.*.url", NULL }))
            strings_add_once(remotes, name);
        if (remotes->count > REMOTES_MAX ||
            reader.section.len + reader.subsection.len > NAME_BYTES_MAX)
            return error_set(err, -E2BIG, "it has over %d remotes, or a name of over %d bytes",
                             REMOTES_MAX, NAME_BYTES_MAX);
    }
    return reader.is_malformed || reader.is_odd
               ? error_set(err, -EINVAL, "it is not as git would write it")
               : 0;
}

int git_change_check(struct slice before, struct slice after, bool is_new, struct error *err)
{
    AUTO(remotes_done) struct remotes remotes = { .are_of_new_repository = is_new };
    int r = list_remotes(before, &remotes.before, err) ?: list_remotes(after, &remotes.after, err);
    return r < 0 ? r : check_fixed(before, after, &remotes, err);
}

static bool next_address(struct git_config_reader *reader)
{
    while (git_config_next(reader))
        if (git_config_sets(reader, address_keys) || (git_config_sets(reader, remote_name_keys) &&
                                                      strchr(buffer_string(&reader->value), ':')))
            return true;
    return false;
}

bool git_change_adds_address(struct slice before, struct slice after)
{
    AUTO_GIT_CONFIG struct git_config_reader old = git_config_read(before);
    AUTO_GIT_CONFIG struct git_config_reader new = git_config_read(after);
    while (next_address(&new))
        if (!next_address(&old) || !is_same(&old, &new))
            return true;
    return false;
}
