#include "supervisor/sandbox/system_view.h"

#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/disclosure.h"
#include "config/paths.h"
#include "config/protected.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/wire/launcher.h"

#define TMP "/tmp"
#define PRELOADED_PATH "/.box/preload.so"

static const char *const time_zone_paths[] = { "/usr/share/zoneinfo", "/etc/localtime" };
static const char *const system_trees[] = { "/usr", "/bin", "/sbin", "/lib", "/lib64" };
/* Not all of /etc/ssl or /etc/pki: both hold private keys, which root could read. */
static const char *const public_paths[] = {
    "/etc/alternatives",    "/etc/ld.so.cache",  "/etc/os-release",    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf",
    "/etc/crypto-policies", "/etc/mime.types",   "/etc/protocols",     "/etc/services",
};
static const char *const resolver_paths[] = { "/etc/hosts", "/etc/resolv.conf" };

char *view_add_links_to(struct view *view, const char *spelled)
{
    AUTO_STRINGS struct strings links = { 0 };
    char *resolved = path_resolve_noting_links(spelled, &links);
    for (size_t i = 0; i < links.count; i++) {
        char target[PATH_MAX] = "";
        if (readlink(links.items[i], target, sizeof(target) - 1) > 0)
            view_add(view, (struct region){ .path = links.items[i],
                                            .kind = REGION_LINK,
                                            .source = target,
                                            .access = ACCESS_STAT,
                                            .survives_deny = true });
    }
    return resolved;
}

void view_add_host_path(struct view *view, const char *spelled, struct region like)
{
    AUTO_FREE char *path = view_add_links_to(view, spelled);
    mode_t type = path ? file_type(path) : 0;
    if (!type)
        return;
    like.path = path;
    like.kind = REGION_HOST;
    like.is_directory = type == S_IFDIR;
    view_add(view, like);
}

void view_add_entry(struct view *view, const char *path)
{
    if (!text_equal(path, "/"))
        view_add(view, (struct region){ .path = (char *)path,
                                        .kind = REGION_EMPTY,
                                        .is_directory = true,
                                        .access = ACCESS_STAT,
                                        .is_fallback = true });
}

void view_add_link(struct view *view, const char *path, const char *target)
{
    view_add(view, (struct region){ .path = (char *)path,
                                    .kind = REGION_LINK,
                                    .source = (char *)target,
                                    .access = ACCESS_STAT,
                                    .is_fallback = true });
}

static struct region text_region(const char *path, const char *text)
{
    return (struct region){ .path = (char *)path,
                            .kind = REGION_TEXT,
                            .source = (char *)text,
                            .access = ACCESS_STAT | ACCESS_READ };
}

void view_add_text(struct view *view, const char *path, const char *text)
{
    view_add(view, text_region(path, text));
}

static void add_default_text(struct view *view, const char *path, const char *text)
{
    struct region region = text_region(path, text);
    region.is_fallback = true;
    view_add(view, region);
}

void view_add_borrowed(struct view *view, const char *path, const char *source, unsigned access)
{
    view_add(view, (struct region){ .path = (char *)path,
                                    .kind = REGION_BORROWED,
                                    .source = (char *)source,
                                    .access = ACCESS_STAT | access,
                                    .survives_deny = true });
}

static void add_host_paths(struct view *view, const char *const *paths, size_t count,
                           unsigned access)
{
    for (size_t i = 0; i < count; i++)
        view_add_host_path(view, paths[i], (struct region){ .access = access });
}

static unsigned private_tree_access(const struct view *view)
{
    return ACCESS_READ_TREE | ACCESS_WRITE |
           (view->profile == PROFILE_ENVIRONMENT ? ACCESS_EXEC : 0);
}

static void add_devices(struct view *view, const struct minimum *minimum)
{
    static const char *const devices[] = { "/dev/null",   "/dev/zero",    "/dev/full",
                                           "/dev/random", "/dev/urandom", "/dev/tty" };
    static const char *const links[][2] = {
        { "/dev/fd", "/proc/self/fd" },       { "/dev/stdin", "/proc/self/fd/0" },
        { "/dev/stdout", "/proc/self/fd/1" }, { "/dev/stderr", "/proc/self/fd/2" },
        { "/dev/ptmx", "pts/ptmx" },
    };
    view_add_entry(view, "/dev");
    for (size_t i = 0; i < ARRAY_LEN(devices); i++)
        view_add_borrowed(view, devices[i], devices[i], ACCESS_READ | ACCESS_WRITE);
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        view_add_link(view, links[i][0], links[i][1]);
    view_add(view, (struct region){ .path = "/dev/pts",
                                    .kind = REGION_TERMINALS,
                                    .source = minimum->shares_terminals ? "shared" : NULL,
                                    .is_directory = true,
                                    .access = ACCESS_READ_TREE | ACCESS_WRITE });
    view_add_tree(view, "/dev/shm", REGION_SCRATCH, private_tree_access(view));
}

char *system_user_name(void)
{
    struct passwd entry, *found = NULL;
    char text[16 * KIB];
    getpwuid_r(geteuid(), &entry, text, sizeof(text), &found);
    return found ? string_copy(found->pw_name) : NULL;
}

static void add_accounts(struct view *view, const struct minimum *minimum)
{
    /* A colon or a line break would end the field, and passwd(5) has no way to quote one. */
    const char *home = strpbrk(minimum->home, ":\n") ? "/" : minimum->home;
    const char *shell = strpbrk(minimum->login_shell, ":\n") ? "/bin/bash" : minimum->login_shell;
    const char *user = minimum->user ?: "strands-box";
    AUTO_FREE char *users = string_format("%s:x:%u:%u::%s:%s\nroot:x:0:0::/:/bin/false\n"
                                          "nobody:x:65534:65534::/:/bin/false\n",
                                          user, geteuid(), getegid(), home, shell);
    AUTO_FREE char *groups =
        string_format("%s:x:%u:\nroot:x:0:\nnogroup:x:65534:\n", user, getegid());
    add_default_text(view, "/etc/passwd", users);
    add_default_text(view, "/etc/group", groups);
}

void view_add_minimum(struct view *view, const struct minimum *minimum)
{
    add_devices(view, minimum);
    view_add_tree(view, "/proc", REGION_PROC, ACCESS_READ_TREE);
    view_add_tree(view, TMP, minimum->shares_tmp ? REGION_SHARED : REGION_SCRATCH,
                  private_tree_access(view) | ACCESS_CONNECT);
    view_add_entry(view, "/etc");
    view_add_entry(view, "/var");
    if (view->profile == PROFILE_ENVIRONMENT)
        view_add(view, (struct region){ .path = "/var/tmp",
                                        .kind = REGION_SCRATCH,
                                        .is_directory = true,
                                        .access = private_tree_access(view) | ACCESS_CONNECT,
                                        .is_fallback = true });
    add_host_paths(view, time_zone_paths, ARRAY_LEN(time_zone_paths), ACCESS_READ_TREE);
    view_add_borrowed(view, minimum->certificate, minimum->certificate, ACCESS_READ);
    add_accounts(view, minimum);
    if (minimum->preloaded) {
        view_add_borrowed(view, PRELOADED_PATH, minimum->preloaded, ACCESS_READ);
        /* Unlike LD_PRELOAD, this outlasts `env -i`. */
        view_add_text(view, "/etc/ld.so.preload", PRELOADED_PATH "\n");
    }

    if (minimum->shares_host_network)
        add_host_paths(view, resolver_paths, ARRAY_LEN(resolver_paths), ACCESS_READ_TREE);
    else
        view_add_text(view, "/etc/resolv.conf", "nameserver 127.0.0.1\n");
    add_default_text(view, "/etc/hosts", "127.0.0.1 localhost " BOX_HOST_NAME "\n::1 localhost\n");
    add_default_text(view, "/etc/nsswitch.conf", "hosts: files dns\n");
}

void view_add_system(struct view *view)
{
    add_host_paths(view, system_trees, ARRAY_LEN(system_trees), ACCESS_READ_TREE | ACCESS_EXEC);
    add_host_paths(view, public_paths, ARRAY_LEN(public_paths), ACCESS_READ_TREE);
}

void view_pin_shared_names(struct view *view, const struct view *other)
{
    for (size_t i = 0, count = other->count; i < count; i++) {
        const struct region *region = &other->regions[i];
        if (!path_is_beneath(region->path, TMP))
            continue;
        const char *end = strchrnul(region->path + sizeof(TMP), '/');
        AUTO_FREE char *name = string_copy_n(region->path, (size_t)(end - region->path));
        bool is_directory = *end != '\0' || region->is_directory;
        bool is_closed = region->kind == REGION_HOST && !region->survives_deny;
        if (is_directory || region->kind == REGION_HOST)
            view_add(view, (struct region){ .path = name,
                                            .kind = is_directory ? REGION_EMPTY : REGION_BORROWED,
                                            .source = is_directory ? NULL : "/dev/null",
                                            .is_directory = is_directory,
                                            .access = ACCESS_STAT,
                                            .is_fallback = true,
                                            .conceals = is_closed });
    }
}

static bool is_shown_without_grant(const struct view *view, const char *path)
{
    bool is_shown = false;
    for (size_t i = 0; i < view->count; i++) {
        const struct region *region = &view->regions[i];
        if (!path_is_within(path, region->path))
            continue;
        if (region->is_granted)
            return false;
        is_shown |= region->kind == REGION_HOST && (region->access & ACCESS_LIST);
    }
    return is_shown;
}

void view_conceal(struct view *view, const char *path)
{
    /* Some accounts have a system root, such as /usr/sbin, for their home. */
    if (!is_shown_without_grant(view, path) || protected_system_reason(path, LIST_WRITE))
        return;
    AUTO_FREE char *canonical = realpath(path, NULL);
    struct stat status;
    if (!canonical || !text_equal(canonical, path) || stat(path, &status) < 0)
        return;
    bool is_directory = S_ISDIR(status.st_mode);
    view_add(view, (struct region){ .path = canonical,
                                    .kind = is_directory ? REGION_EMPTY : REGION_DENIED,
                                    .is_directory = is_directory,
                                    .access = is_directory ? ACCESS_STAT : 0,
                                    .conceals = true });
}

static void describe_readable(struct strings *lines, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (access(paths[i], F_OK) == 0)
            disclosure_add_entry(lines, "read", paths[i], NULL);
}

void system_view_describe(bool has_system, struct strings *lines)
{
    static const char *const entries[] = { "/", "/etc", "/var" };
    describe_readable(lines, time_zone_paths, ARRAY_LEN(time_zone_paths));
    disclosure_add_entry(lines, "read", "/dev/null", NULL);
    if (has_system) {
        describe_readable(lines, system_trees, ARRAY_LEN(system_trees));
        describe_readable(lines, public_paths, ARRAY_LEN(public_paths));
    }
    disclosure_add_entry(lines, "write", "/dev/null", NULL);
    for (size_t i = 0; i < ARRAY_LEN(entries); i++)
        disclosure_add_entry(lines, "metadata", entries[i], "entry only");
}
