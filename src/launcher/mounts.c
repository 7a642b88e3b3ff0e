/* Builds a view out of mounts. Every path is opened with no link followed, and what is mounted is
 * that descriptor. Nothing is ever created in a tree of the host. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "launcher/launcher.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/wire/launcher.h"

enum {
    INERT = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC,
    SCRATCH_BYTES_PER_FILE = 4096,
};

struct builder {
    const struct view *view;
    int root;
    int *unsealed; /* made-up trees that are still being filled */
    size_t unsealed_count;
};

static int open_path(int dir, const char *absolute)
{
    int fd = file_open(dir, absolute + 1, O_PATH, 0, RESOLVE_NO_SYMLINKS);
    errno = fd < 0 ? -fd : 0;
    return fd;
}

/* `options` holds pairs of name and value. */
static int new_file_system(const char *type, const char *const *options, unsigned attributes)
{
    AUTO_CLOSE int context = must(fsopen(type, FSOPEN_CLOEXEC), "cannot open a %s", type);
    for (; options && *options; options += 2)
        must(fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0),
             "cannot set %s on a %s", options[0], type);
    must(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0), "cannot create a %s", type);
    return must(fsmount(context, FSMOUNT_CLOEXEC, attributes), "cannot mount a %s", type);
}

/* Some runtimes open each directory above their own, so an environment lets all be listed. */
static mode_t directory_mode(const struct view *view, unsigned access)
{
    return view->profile == PROFILE_ENVIRONMENT || (access & ACCESS_LIST) ? MODE_LISTABLE
                                                                          : MODE_ENTER_ONLY;
}

static int new_made_up_tree(mode_t mode)
{
    const char *options[] = { "mode", mode == MODE_LISTABLE ? "555" : "111", NULL };
    return new_file_system("tmpfs", options, INERT);
}

static int attach(int mount, int target)
{
    return move_mount(mount, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* The copy is private: a mount that the host adds later would arrive without these attributes. */
static int copy_tree(int source, unsigned attributes, const char *path)
{
    int mount = must(
        open_tree(source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE),
        "cannot bind %s", path);
    struct mount_attr change = { .attr_set = attributes, .propagation = MS_PRIVATE };
    must(mount_setattr(mount, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof(change)),
         "cannot restrict %s", path);
    return mount;
}

static int copy_from_stage(const char *staged, unsigned attributes)
{
    AUTO_CLOSE int source = must(open(staged, O_PATH | O_CLOEXEC), "cannot open %s", staged);
    return copy_tree(source, attributes, staged);
}

static int allow_exec(int mount)
{
    struct mount_attr change = { .attr_clr = MOUNT_ATTR_NOEXEC };
    return mount_setattr(mount, "", AT_EMPTY_PATH, &change, sizeof(change));
}

/* With no file left to make, a command must still start, if only to remove some. */
static int new_private_tree(void)
{
    static const char *const reserve_options[] = { "mode",      "1777", "size", "256k",
                                                   "nr_inodes", "64",   NULL };
    AUTO_FREE char *staged = scratch_make_tree();
    if (!staged && errno != ENOSPC)
        fail(STEP_APPLY, "cannot make a private tree");
    return staged ? copy_from_stage(staged, INERT)
                  : new_file_system("tmpfs", reserve_options, INERT);
}

static const char *source_path(const struct region *region)
{
    return region->kind == REGION_HOST ? region->path : region->source;
}

int region_open_source(const struct region *region, const char *host, struct stat *ret_status)
{
    const char *path = source_path(region);
    AUTO_FREE char *whole = string_format("%s%s", host, path);
    int source = file_open(AT_FDCWD, whole, O_PATH, 0, RESOLVE_NO_SYMLINKS);
    errno = source < 0 ? -source : 0;
    must(source, "cannot open %s", path);
    must(fstat(source, ret_status), "cannot examine %s", path);
    if (S_ISDIR(ret_status->st_mode) != region->is_directory) {
        errno = region->is_directory ? ENOTDIR : EISDIR;
        fail(STEP_APPLY, "%s changed kind since the run judged it", path);
    }
    if (region->inode &&
        (ret_status->st_dev != region->device || ret_status->st_ino != region->inode)) {
        errno = ESTALE;
        fail(STEP_APPLY, "%s was replaced since the run judged it; start the box again", path);
    }
    return source;
}

static int copy_from_host(const struct region *region)
{
    struct stat status;
    AUTO_CLOSE int source = region_open_source(region, STAGE_HOST, &status);

    unsigned attributes = MOUNT_ATTR_NOSUID;
    /* A device is written through a read-only mount too, where its mode cannot change. */
    bool is_device = S_ISCHR(status.st_mode);
    if (!is_device)
        attributes |= MOUNT_ATTR_NODEV;
    if (is_device || !(region->floor & ACCESS_WRITE))
        attributes |= MOUNT_ATTR_RDONLY;
    /* Interpreters load native modules from what they can read, but not from what they can write.
     */
    bool maps_code = (region->access & (ACCESS_READ | ACCESS_WRITE)) == ACCESS_READ;
    if (!(region->access & ACCESS_EXEC) && !maps_code)
        attributes |= MOUNT_ATTR_NOEXEC;
    return copy_tree(source, attributes, source_path(region));
}

static int fill_later(struct builder *builder, int tree)
{
    *ARRAY_APPEND(builder->unsealed, builder->unsealed_count) =
        must(fcntl(tree, F_DUPFD_CLOEXEC, 0), "cannot keep a mount");
    return tree;
}

/* It is read-only, since uid 0 needs no capability to write /proc/sys. In a user namespace, the
 * kernel mounts it only with the host's settings for access times. */
int mounts_make_proc(const char *old)
{
    struct statvfs host;
    must(statvfs(old, &host), "cannot examine /proc");
    unsigned atime = (host.f_flag & ST_NODIRATIME ? MOUNT_ATTR_NODIRATIME : 0) |
                     (host.f_flag & ST_NOATIME    ? MOUNT_ATTR_NOATIME
                      : host.f_flag & ST_RELATIME ? MOUNT_ATTR_RELATIME
                                                  : MOUNT_ATTR_STRICTATIME);
    return new_file_system("proc", NULL, INERT | MOUNT_ATTR_RDONLY | atime);
}

static int new_terminals(void)
{
    static const char *const options[] = { "mode", "620", "ptmxmode", "666", "max", "256", NULL };
    return new_file_system("devpts", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
}

static int make_mount(struct builder *builder, const struct region *region)
{
    switch (region->kind) {
    case REGION_HOST:
    case REGION_BORROWED:
        return copy_from_host(region);
    case REGION_DENIED:
        if (!view_has_region_beneath(builder->view, region->path))
            return copy_from_stage(region->is_directory ? STAGE_COVER_DIR : STAGE_COVER_FILE,
                                   INERT | MOUNT_ATTR_RDONLY);
        return fill_later(builder, new_made_up_tree(MODE_ENTER_ONLY));
    case REGION_EMPTY:
        return fill_later(builder, new_made_up_tree(directory_mode(builder->view, region->access)));
    case REGION_SCRATCH:
        return new_private_tree();
    case REGION_SHARED:
        return copy_from_stage(STAGE_SHARED, INERT);
    case REGION_PROC:
        return mounts_make_proc(STAGE_HOST "/proc");
    case REGION_TERMINALS:
        return region->source && region->source[0] ? copy_from_stage(STAGE_TERMINALS, 0)
                                                   : new_terminals();
    default:
        errno = EINVAL;
        fail(STEP_APPLY, "%s cannot be made up inside a tree that is not", region->path);
    }
}

int region_make_node(const struct region *region, int dir, const char *name, mode_t mode)
{
    if (region->kind == REGION_LINK)
        return symlinkat(region->source, dir, name);
    if (region->is_directory)
        return mkdirat(dir, name, mode);
    if (region->kind != REGION_TEXT)
        return mknodat(dir, name, S_IFREG, 0);
    AUTO_CLOSE int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    return fd < 0 ? fd : (int)write(fd, region->source, strlen(region->source));
}

/* Makes the node for `region`, and the directories that lead to it from `outer`. */
static void make_nodes(const struct builder *builder, const struct region *region,
                       const struct region *outer)
{
    mode_t mode = directory_mode(builder->view, region->access);
    if (region_make_node(region, builder->root, region->path + 1, mode) >= 0 || errno == EEXIST)
        return;
    AUTO_FREE char *path = string_copy(region->path);
    char *slash = path + (outer ? strlen(outer->path) : 0);
    while ((slash = strchr(slash + 1, '/'))) {
        *slash = '\0';
        if (mkdirat(builder->root, path + 1, directory_mode(builder->view, 0)) < 0 &&
            errno != EEXIST)
            fail(STEP_APPLY, "cannot make %s in the view", path);
        *slash = '/';
    }
    must(region_make_node(region, builder->root, path + 1, mode), "cannot make %s in the view",
         path);
}

static void place(struct builder *builder, const struct region *region)
{
    AUTO_FREE char *parent = path_parent(region->path);
    const struct region *outer = view_find(builder->view, parent);
    bool is_made_up = !outer || outer->kind == REGION_EMPTY || outer->kind == REGION_DENIED;
    if (is_made_up || region_is_private_tree(outer))
        make_nodes(builder, region, outer);
    if (region->kind == REGION_LINK ||
        (is_made_up && (region->kind == REGION_TEXT || region->kind == REGION_EMPTY)))
        return;

    AUTO_CLOSE int mount = make_mount(builder, region);
    if (region_is_private_tree(region) && (region->access & ACCESS_EXEC))
        must(allow_exec(mount), "cannot let programs run in %s", region->path);
    AUTO_CLOSE int target =
        must(open_path(builder->root, region->path), "cannot find %s in the view", region->path);
    must(attach(mount, target), "cannot mount %s", region->path);
}

static void seal(struct builder *builder)
{
    struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
    for (size_t i = 0; i < builder->unsealed_count; i++) {
        AUTO_CLOSE int tree = builder->unsealed[i];
        must(mount_setattr(tree, "", AT_EMPTY_PATH, &read_only, sizeof(read_only)),
             "cannot make the view read-only");
    }
    free(builder->unsealed);
}

static void attach_at(int mount, const char *path)
{
    must(move_mount(mount, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH), "cannot mount on %s",
         path);
}

/* An exec can be raced to another file, and a program that runs can be read out of memory. So in an
 * environment nothing runs from a decided tree until mounts_let_run(). Libraries can still be
 * mapped, since the mediator opens files in the copy, which is made before this. */
static void close_decided_trees(int root, const struct view *view)
{
    struct mount_attr no_exec = { .attr_set = MOUNT_ATTR_NOEXEC };
    for (size_t i = 0; i < view->count; i++) {
        const struct region *region = &view->regions[i];
        if (!region->decided || region->kind != REGION_HOST)
            continue;
        AUTO_CLOSE int tree =
            must(open_path(root, region->path), "cannot find %s in the view", region->path);
        must(mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &no_exec, sizeof(no_exec)),
             "cannot restrict %s", region->path);
    }
}

int mounts_enter_view(const struct view *view)
{
    AUTO_CLOSE int root = new_made_up_tree(directory_mode(view, 0));
    attach_at(root, STAGE_VIEW);
    struct builder builder = { .view = view, .root = root };
    fill_later(&builder, root);
    for (size_t i = 0; i < view->count; i++)
        place(&builder, &view->regions[i]);
    seal(&builder);
    int copy = -1;
    if (view->profile == PROFILE_SHELL)
        copy = copy_tree(root, MOUNT_ATTR_NOEXEC, "the view");
    if (view->profile == PROFILE_ENVIRONMENT) {
        copy = copy_tree(root, 0, "the view");
        close_decided_trees(root, view);
    }

    /* pivot_root(2), NOTES: this stacks the old root on the new one, from where it is detached. */
    must(fchdir(root), "cannot enter the view");
    must(syscall(SYS_pivot_root, ".", "."), "cannot make the view the root");
    must(umount2(".", MNT_DETACH), "cannot let go of the host's tree");
    must(chdir("/"), "cannot enter the view");
    return copy;
}

static void mount_scratch(int64_t bytes)
{
    AUTO_FREE char *size = string_format("%lld", (long long)bytes);
    AUTO_FREE char *files = string_format("%lld", (long long)bytes / SCRATCH_BYTES_PER_FILE);
    const char *options[] = { "mode", "700", "size", size, "nr_inodes", files, NULL };
    AUTO_CLOSE int scratch = new_file_system("tmpfs", options, INERT);
    attach_at(scratch, STAGE_SCRATCH);
    must(mkdir(STAGE_SHARED, MODE_PRIVATE_TREE), "cannot make " STAGE_SHARED);
}

void mounts_build_stage(int64_t scratch_bytes)
{
    must(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL), "cannot change mount propagation");
    AUTO_CLOSE int stage = new_made_up_tree(MODE_ENTER_ONLY);
    attach_at(stage, "/");
    must(fchdir(stage), "cannot enter the stage");
    static const char *const directories[] = { STAGE_HOST, STAGE_SCRATCH, STAGE_VIEW,
                                               STAGE_COVER_DIR, STAGE_TERMINALS };
    for (size_t i = 0; i < ARRAY_LEN(directories); i++)
        must(mkdir(directories[i] + 1, 0), "cannot make %s", directories[i]);
    must(syscall(SYS_pivot_root, ".", "." STAGE_HOST), "cannot make the stage the root");
    must(chdir("/"), "cannot enter the stage");
    must(mknod(STAGE_COVER_FILE, S_IFREG, 0), "cannot make " STAGE_COVER_FILE);
    mount_scratch(scratch_bytes);
    AUTO_CLOSE int terminals = new_terminals();
    attach_at(terminals, STAGE_TERMINALS);
}

int mounts_cover_with_shim(const char *path)
{
    AUTO_CLOSE int target = open_path(AT_FDCWD, path);
    if (target < 0)
        return target;
    AUTO_CLOSE int shim = open_tree(AT_FDCWD, VIEW_SHIM_PATH, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return or_errno(shim < 0 ? shim : attach(shim, target));
}

int mounts_let_run(int file)
{
    AUTO_CLOSE int mount = open_tree(file, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    return or_errno(mount < 0 || allow_exec(mount) < 0 ? -1 : attach(mount, file));
}
