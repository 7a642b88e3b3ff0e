/* Narrows a view's mounts to the floor of each region. */
#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "launcher/launcher.h"
#include "lib/base/file.h"

/* Newer than Debian 12's headers. */
#define RIGHT_TRUNCATE (UINT64_C(1) << 14)
#define RIGHT_CONNECT_UNIX (UINT64_C(1) << 16)
#define SCOPE_ABSTRACT_UNIX (UINT64_C(1) << 0)
#define SCOPE_SIGNAL (UINT64_C(1) << 1)

struct ruleset_attributes {
    uint64_t handled_access_fs;
    uint64_t handled_access_net;
    uint64_t scoped;
};

#define RIGHTS_TO_RUN_A_FILE (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE)
#define RIGHTS_TO_CHANGE_A_FILE (LANDLOCK_ACCESS_FS_WRITE_FILE | RIGHT_TRUNCATE)
#define RIGHTS_TO_CHANGE_A_TREE                                                                 \
    (LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |                           \
     LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK | \
     LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER)

/* Every right but the one for device ioctls, which the seccomp filter sorts more finely. */
static uint64_t handled_rights(int abi)
{
    uint64_t rights = (LANDLOCK_ACCESS_FS_REFER << 1) - 1;
    if (abi >= LANDLOCK_ABI_TRUNCATE)
        rights |= RIGHT_TRUNCATE;
    if (abi >= LANDLOCK_ABI_UNIX)
        rights |= RIGHT_CONNECT_UNIX;
    return rights;
}

static uint64_t rights_of(const struct region *region)
{
    uint64_t rights = 0;
    if (region->floor & ACCESS_READ)
        rights |= LANDLOCK_ACCESS_FS_READ_FILE;
    if (region->floor & ACCESS_EXEC)
        rights |= LANDLOCK_ACCESS_FS_EXECUTE;
    if (region->floor & ACCESS_WRITE)
        rights |= RIGHTS_TO_CHANGE_A_FILE;
    if (region->floor & ACCESS_CONNECT)
        rights |= RIGHT_CONNECT_UNIX;
    if (!region->is_directory)
        return rights;
    if (region->floor & ACCESS_LIST)
        rights |= LANDLOCK_ACCESS_FS_READ_DIR;
    if (region->floor & ACCESS_WRITE)
        rights |= RIGHTS_TO_CHANGE_A_TREE;
    if (region_is_private_tree(region))
        rights |= LANDLOCK_ACCESS_FS_MAKE_SOCK;
    return rights;
}

static long add_rule(int ruleset, int fd, uint64_t rights)
{
    struct landlock_path_beneath_attr rule = { .allowed_access = rights, .parent_fd = fd };
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

int landlock_build(const struct view *view, int abi, bool shares_host_network)
{
    struct ruleset_attributes attributes = { .handled_access_fs = handled_rights(abi) };
    /* On older kernels `connect` is mediated, and the mediator keeps these sockets closed. */
    if (shares_host_network && abi >= LANDLOCK_ABI_SCOPE)
        attributes.scoped = SCOPE_ABSTRACT_UNIX;
    int ruleset = must(syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0),
                       "cannot create a Landlock ruleset");

    /* In an environment the mediator performs every open, and mounts say what can run. A rule on a
     * host directory would also hold for a descriptor from another mount of it, and one on the
     * made-up root does not. */
    uint64_t granted_at_root = view->profile == PROFILE_ENVIRONMENT ? RIGHTS_TO_RUN_A_FILE : 0;
    if (granted_at_root) {
        AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
        must(add_rule(ruleset, root, granted_at_root), "cannot add the Landlock rule for /");
    }
    for (size_t i = 0; i < view->count; i++) {
        const struct region *region = &view->regions[i];
        uint64_t rights = rights_of(region) & attributes.handled_access_fs & ~granted_at_root;
        if (rights == 0 || region->kind == REGION_LINK)
            continue;
        AUTO_CLOSE int fd = file_open(AT_FDCWD, region->path, O_PATH, 0, RESOLVE_NO_SYMLINKS);
        must(add_rule(ruleset, fd, rights), "cannot add the Landlock rule for %s", region->path);
    }
    return ruleset;
}

int landlock_build_for_exec(const struct view_layout *layout, int abi)
{
    struct ruleset_attributes attributes = { .handled_access_fs = handled_rights(abi) };
    int ruleset = must(syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0),
                       "cannot create a Landlock ruleset");
    for (size_t i = 0; i < layout->view->count; i++) {
        const struct region *region = &layout->view->regions[i];
        if (!(region->access & ACCESS_EXEC))
            continue;
        AUTO_CLOSE int fd = layout_open(layout, region, region->path, O_PATH);
        must(add_rule(ruleset, fd, RIGHTS_TO_RUN_A_FILE), "cannot add the Landlock rule for %s",
             region->path);
    }
    return ruleset;
}

/* This only backs up the keeper's own checks, and some kernels claim scopes that they refuse. */
void landlock_scope_signals(int abi)
{
    struct ruleset_attributes attributes = { .scoped = SCOPE_SIGNAL };
    if (abi < LANDLOCK_ABI_SCOPE)
        return;
    AUTO_CLOSE int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0);
    syscall(SYS_landlock_restrict_self, ruleset, 0);
}

/* Opening /dev/stdout opens the file behind it anew, and that file may lie outside every grant. */
void landlock_allow_reopening(int ruleset, int abi, int fd)
{
    struct stat status;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_PATH) || fstat(fd, &status) < 0 || S_ISDIR(status.st_mode))
        return;
    int mode = flags & O_ACCMODE;
    uint64_t rights = (mode == O_RDONLY || mode == O_RDWR ? LANDLOCK_ACCESS_FS_READ_FILE : 0) |
                      (mode == O_WRONLY || mode == O_RDWR ? RIGHTS_TO_CHANGE_A_FILE : 0);
    /* Pipes and sockets take no rule, and need none. */
    add_rule(ruleset, fd, rights & handled_rights(abi));
}
