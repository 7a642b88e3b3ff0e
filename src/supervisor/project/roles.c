#include "supervisor/project/roles.h"

#include <fnmatch.h>

#include "lib/base/path.h"
#include "lib/base/text.h"

struct role_place {
    struct map_entry entry;
    enum role of_name; /* the entry itself, and not what lies beneath it */
    enum role of_tree;
    enum role of_contents;
    enum git_directory git_directory;
    enum role of_link;
};

/* What git takes orders from in its directory (gitrepository-layout(5)). */
static const struct {
    const char *name;
    enum role role;
} git_entries[] = {
    { "info", ROLE_GIT_SETTINGS },     { "remotes", ROLE_GIT_SETTINGS },
    { "branches", ROLE_GIT_SETTINGS }, { "hooks", ROLE_HOOK },
    { "commondir", ROLE_REPOSITORY },  { "gitdir", ROLE_REPOSITORY },
    { "modules", ROLE_REPOSITORY },    { "worktrees", ROLE_REPOSITORY },
};

const char *role_name(enum role role)
{
    static const char *const names[] = { [ROLE_REPOSITORY] = "repository",
                                         [ROLE_GIT_SETTINGS] = "git_settings",
                                         [ROLE_HOOK] = "hook",
                                         [ROLE_TOKEN] = "token" };
    return names[role];
}

void roles_done(struct roles *roles)
{
    map_done(&roles->places);
    arena_done(&roles->arena);
    strings_done(&roles->git_directories);
    *roles = (struct roles){ 0 };
}

static struct role_place *place_at(struct roles *roles, struct slice path)
{
    struct role_place *place = map_find(&roles->places, path);
    if (!place) {
        place = ARENA_NEW(&roles->arena, struct role_place);
        map_insert(&roles->places, &place->entry, arena_copy(&roles->arena, path));
    }
    return place;
}

void roles_note_linked(struct roles *roles, struct slice path, enum role role)
{
    struct role_place *place = place_at(roles, path);
    if (place->of_link != ROLE_TOKEN)
        place->of_link = role;
}

bool roles_load(struct roles *roles, struct slice findings)
{
    for (struct slice path, head; slice_take_until(&findings, '\0', &path);) {
        if (!slice_take(&path, 2, &head) || head.ptr[1] < '0' || head.ptr[1] > '0' + ROLE_NPMRC)
            return false;
        enum role role = (enum role)(head.ptr[1] - '0');
        if (role >= ROLE_TOKEN) {
            roles_note_linked(roles, path, role);
            continue;
        }
        roles->ignores_case |= head.ptr[0] == FINDING_IGNORES_CASE;
        struct role_place *place = place_at(roles, path);
        enum role *slot = head.ptr[0] == FINDING_NAME   ? &place->of_name
                          : head.ptr[0] == FINDING_TREE ? &place->of_tree
                                                        : &place->of_contents;
        *slot = *slot ?: role;
        bool is_new = head.ptr[0] == FINDING_NEW_GIT_DIRECTORY;
        if ((is_new || head.ptr[0] == FINDING_GIT_DIRECTORY) && !place->git_directory) {
            place->git_directory = is_new ? GIT_DIRECTORY_NEW : GIT_DIRECTORY_FOUND;
            strings_add(&roles->git_directories, (const char *)path.ptr);
        }
    }
    return findings.len == 0;
}

enum git_directory roles_git_directory(const struct roles *roles, const char *path)
{
    const struct role_place *place = map_find(&roles->places, slice_of_string(path));
    return place ? place->git_directory : GIT_DIRECTORY_NONE;
}

enum role roles_linked(const struct roles *roles, const char *path)
{
    const struct role_place *place = map_find(&roles->places, slice_of_string(path));
    return place ? place->of_link : ROLE_NONE;
}

static bool matches(const char *pattern, const char *inner)
{
    return fnmatch(pattern, inner, FNM_EXTMATCH | FNM_PATHNAME) == 0;
}

/* `git init` copies its templates, and tries out a change of mode and a link. */
static bool is_free_in_new_directory(const char *inner, enum change change)
{
    if (change == CHANGE_REMOVAL)
        return !matches("config*.lock", inner);
    if (change == CHANGE_LINK)
        return matches("t??????", inner);
    if (change == CHANGE_DIRECTORY)
        return matches("@(hooks|branches)", inner);
    return matches("hooks/*.sample", inner) || text_equal(inner, "info/exclude") ||
           (change == CHANGE_MODE && text_equal(inner, "config"));
}

/* Any directory with a HEAD in it is a bare repository once it has a `commondir`, or both `refs`
 * and `objects`. Git keeps a HEAD among its logs, and for each remote. */
static bool may_make_inner_repository(const char *inner)
{
    const char *name = path_last_name(inner);
    if (text_starts_with(inner, "refs/remotes/") || text_starts_with(inner, "logs/refs/remotes/"))
        return text_equal(name, "commondir") || text_equal(name, "refs");
    if (matches("logs/*", inner))
        return text_equal(name, "commondir") || text_equal(name, "objects");
    return name != inner && text_equal(name, "HEAD");
}

static enum role role_in_git_directory(const char *inner, enum change change)
{
    /* Git would write a message or a log through a link. */
    if (change == CHANGE_LINK || text_starts_with(inner, "config"))
        return ROLE_GIT_SETTINGS;
    /* `git gc` writes these. */
    if (matches("info/refs*", inner) || (change == CHANGE_DIRECTORY && text_equal(inner, "info")))
        return ROLE_NONE;
    for (size_t i = 0; i < ARRAY_LEN(git_entries); i++)
        if (slice_is(slice_of(inner, strcspn(inner, "/")), git_entries[i].name))
            return git_entries[i].role;
    return may_make_inner_repository(inner) ? ROLE_REPOSITORY : ROLE_NONE;
}

enum role roles_find(const struct roles *roles, const char *path, enum change change)
{
    const char *inner = NULL; /* the rest of the path beneath the deepest git directory */
    bool is_new = false;
    for (const char *end = path; *end;) {
        end = strchrnul(&end[1], '/');
        const struct role_place *place =
            map_find(&roles->places, slice_of(path, (size_t)(end - path)));
        if (!place)
            continue;
        if (place->of_tree)
            return place->of_tree;
        if (*end && place->of_contents)
            return place->of_contents;
        if (!*end && place->of_name && change != CHANGE_DIRECTORY)
            return place->of_name;
        if (place->git_directory && *end) {
            inner = end;
            is_new = place->git_directory == GIT_DIRECTORY_NEW;
        }
    }
    if (change == CHANGE_NEW_REPOSITORY && !inner && !strstr(path, "/.git/"))
        return ROLE_NONE;
    /* A git directory that no survey has seen is read-only, so a name cannot hide one. Any
     * directory with a HEAD in it can be a bare one. */
    if (text_equal(path_last_name(path), ".git") || strstr(inner ? inner : path, "/.git/") ||
        (!inner && text_equal(path_last_name(path), "HEAD")))
        return ROLE_REPOSITORY;
    if (!inner || (is_new && is_free_in_new_directory(&inner[1], change)))
        return ROLE_NONE;
    return role_in_git_directory(&inner[1], change);
}
