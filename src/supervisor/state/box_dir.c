#include "supervisor/state/box_dir.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/sys/directory.h"
#include "supervisor/state/record.h"

#define LOCK_NAME ".lock"
#define LIVE_NAME "live.json"
#define COMMIT_NAME "configured"
#define POLICY_NAME "policy.dw"

enum {
    LIVE_VERSION = 1,
    /* The children of a killed run hold its lock for a moment longer. */
    LOCK_ATTEMPTS = 50,
    LOCK_PAUSE_US = 10000,
};

static int check_placement(const struct config *config, struct error *err)
{
    const char *path = config->box_dir;
    if (strlen(path) > BOX_DIR_BYTES_MAX)
        return error_set(err, -ENAMETOOLONG, "`box_dir` %.1024s is longer than %d bytes", path,
                         BOX_DIR_BYTES_MAX);
    if (strchr(path, ':'))
        return error_set(err, -EINVAL, "`box_dir` %s holds a `:`, so it cannot go on PATH", path);
    if (path_is_within(config->file.path, path))
        return error_set(err, -EINVAL, "configuration source %s is inside `box_dir` %s",
                         config->file.path, path);
    if (config->policy.path && path_is_within(config->policy.path, path))
        return error_set(err, -EINVAL, "policy source %s is inside `box_dir` %s",
                         config->policy.path, path);
    if (!config->agent)
        return 0;
    AUTO_FREE char *workspace =
        realpath(config->agent->workspace ? config->agent->workspace : ".", NULL);
    if (workspace && path_is_within(path, workspace))
        return error_set(err, -EINVAL, "`box_dir` %s is equal to or below the agent's workspace %s",
                         path, workspace);
    return 0;
}

static int refuse_unsafe(const char *path, const char *reason, struct error *err)
{
    return error_set(err, -EPERM, "unsafe box directory %s: %s", path, reason);
}

/* Opens box_dir itself, if `parent` is NULL, or a folder in it. Unless `create` is set, a missing
 * one is no error and keeps its descriptor of -1. */
static int open_folder(const struct box_folder *parent, const char *name, bool create,
                       struct box_folder *folder, struct error *err)
{
    if (folder->fd >= 0)
        return 0;
    if (!folder->path)
        folder->path = parent ? path_join(parent->path, name) : string_copy(name);
    int dir = parent ? parent->fd : AT_FDCWD;
    if (create && mkdirat(dir, name, 0700) < 0 && errno != EEXIST)
        return error_system(err, -errno, "cannot create %s", folder->path);

    AUTO_CLOSE int handle = file_open(dir, name, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
    if (handle == -ENOENT && !create)
        return 0;
    if (handle == -ENOTDIR || handle == -ELOOP)
        return error_set(err, handle, "box path is not a directory: %s", folder->path);
    struct stat status;
    int r = handle < 0 ? handle : or_errno(fstat(handle, &status));
    if (r == 0 && status.st_uid != geteuid())
        return refuse_unsafe(folder->path, "it is not owned by the current user", err);
    if (r == 0 && (status.st_mode & 0777) != 0700)
        return refuse_unsafe(folder->path, "its mode is not 0700", err);
    if (r == 0)
        r = file_open(handle, ".", O_RDONLY | O_DIRECTORY, 0, 0);
    if (r < 0)
        return error_system(err, r, "cannot open %s", folder->path);
    folder->fd = r;
    return 0;
}

/* Refuses a link among the children, and adds their names to `names`. */
static int list_folder(const struct box_folder *folder, struct strings *names, struct error *err)
{
    int r = folder->fd < 0 ? 0 : directory_list(folder->fd, names);
    if (r < 0)
        return error_system(err, r, "cannot list %s", folder->path);
    for (size_t i = 0; i < names->count; i++) {
        struct stat status;
        if (fstatat(folder->fd, names->items[i], &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISLNK(status.st_mode))
            return error_set(err, -ELOOP, "unsafe box directory %s: %s is a symbolic link",
                             folder->path, names->items[i]);
    }
    return 0;
}

/* What file_replace() leaves behind when it is killed. */
static bool is_draft(const char *name)
{
    return fnmatch("*.????????????.new", name, 0) == 0;
}

static int read_private(const struct box_dir *box, const char *name, struct buffer *content)
{
    if (box->private.fd < 0)
        return -ENOENT;
    AUTO_CLOSE int fd =
        file_open(box->private.fd, name, O_RDONLY | O_NONBLOCK, 0, RESOLVE_NO_SYMLINKS);
    return fd < 0 ? fd : file_read_all(fd, content);
}

static bool has_private(const struct box_dir *box, const char *name)
{
    return faccessat(box->private.fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Sets the id if there is a record. Without one, the directory may hold only what a run makes
 * before its record. That is listed first, so that a run which is starting beside us passes. */
static int check_content(struct box_dir *box, struct error *err)
{
    AUTO_STRINGS struct strings outer = { 0 }, inner = { 0 };
    int r = directory_list(box->root.fd, &outer);
    if (r < 0)
        return error_system(err, r, "cannot list %s", box->root.path);
    r = open_folder(&box->root, "private", false, &box->private, err);
    if (r == 0)
        r = list_folder(&box->private, &inner, err);
    if (r < 0)
        return r;
    bool is_empty = outer.count <= (box->private.fd < 0 ? 0U : 1U);
    for (size_t i = 0; i < inner.count; i++)
        is_empty &= text_equal(inner.items[i], LOCK_NAME) || is_draft(inner.items[i]);

    AUTO_BUFFER struct buffer record = buffer_with_limit(RECORD_BYTES_MAX);
    r = read_private(box, RECORD_NAME, &record);
    if (r == -ENOENT && is_empty)
        return 0;
    r = r < 0 ? -EBADMSG : record_parse(buffer_slice(&record), box->id, err);
    if (r == -EBADMSG)
        return refuse_unsafe(box->root.path, "it is not empty and contains no valid private record",
                             err);
    return r;
}

static int open_public_folders(struct box_dir *box, bool create, struct error *err)
{
    const char *const names[] = { "bin", "run", "trust" };
    struct box_folder *const folders[] = { &box->bin, &box->run, &box->trust };
    int r = 0;
    for (size_t i = 0; r == 0 && i < ARRAY_LEN(names); i++) {
        AUTO_STRINGS struct strings children = { 0 };
        r = open_folder(&box->root, names[i], create, folders[i], err);
        if (r == 0)
            r = list_folder(folders[i], &children, err);
    }
    return r;
}

static int take_lock(struct box_dir *box, struct error *err)
{
    int r = box->lock =
        file_open(box->private.fd, LOCK_NAME, O_RDWR | O_CREAT, 0600, RESOLVE_NO_SYMLINKS);
    for (int attempt = 0; box->lock >= 0 && attempt < LOCK_ATTEMPTS; attempt++) {
        r = or_errno(flock(box->lock, LOCK_EX | LOCK_NB));
        if (r != -EWOULDBLOCK)
            break;
        usleep(LOCK_PAUSE_US);
    }
    if (r != -EWOULDBLOCK)
        return r < 0 ? error_system(err, r, "cannot lock %s", box->root.path) : 0;
    if (has_private(box, LIVE_NAME) && check_content(box, err) == 0)
        return error_set(
            err, r,
            "box %s is already running; `box run AGENT --name NAME` gives a project a second box",
            box->id);
    return error_set(err, r, "another strands-box operation is in progress for this box");
}

static void remove_leftovers(const struct box_dir *box)
{
    AUTO_STRINGS struct strings names = { 0 };
    if (directory_list(box->private.fd, &names) < 0)
        return;
    for (size_t i = 0; i < names.count; i++)
        if (is_draft(names.items[i]) || text_equal(names.items[i], LIVE_NAME))
            unlinkat(box->private.fd, names.items[i], 0);
}

/* Returns 1 if it had to write. */
static int store(const struct box_dir *box, const char *name, struct slice content, mode_t mode,
                 bool durable, struct error *err)
{
    AUTO_BUFFER struct buffer old = buffer_with_limit(content.len);
    if (read_private(box, name, &old) == 0 && slice_equal(buffer_slice(&old), content))
        return 0;
    int r = file_replace(box->private.fd, name, content, mode, durable);
    return r < 0 ? error_system(err, r, "cannot write %s/%s", box->private.path, name) : 1;
}

int box_dir_store_policy(const struct box_dir *box, struct slice text, struct error *err)
{
    int r = store(box, POLICY_NAME, text, 0400, false, err);
    return r < 0 ? r : 0;
}

static int store_record(struct box_dir *box, const struct config *config, bool quiet,
                        struct error *err)
{
    bool is_new = box->id[0] == '\0';
    if (is_new)
        random_hex(stpcpy(box->id, "box-"), BOX_ID_SIZE - strlen("box-"));
    AUTO_FREE char *record = record_format(config, box->id);
    int r = store(box, RECORD_NAME, slice_of_string(record), 0600, true, err);
    if (r < 0)
        return r;
    if (r > 0 && !quiet)
        log_notice("box %s %s · config %s", box->id, is_new ? "created" : "updated",
                   config->file_as_typed);
    box->is_committed = has_private(box, COMMIT_NAME);
    return box_dir_store_policy(box, buffer_slice(&config->policy.text), err);
}

static struct box_dir *box_dir_new(void)
{
    struct box_dir *box = NEW(struct box_dir);
    box->root.fd = box->bin.fd = box->run.fd = box->trust.fd = box->private.fd = box->lock = -1;
    return box;
}

static void box_dir_release(struct box_dir **box)
{
    box_dir_free(*box);
}

int box_dir_check(const struct config *config, bool *ret_is_committed, struct error *err)
{
    AUTO(box_dir_release) struct box_dir *box = box_dir_new();
    int r = check_placement(config, err);
    if (r == 0)
        r = open_folder(NULL, config->box_dir, false, &box->root, err);
    if (r < 0)
        return r;
    *ret_is_committed = false;
    if (box->root.fd < 0) {
        AUTO_FREE char *parent = path_parent(config->box_dir);
        return access(parent, W_OK | X_OK) < 0
                   ? error_system(err, -errno, "cannot create %s", config->box_dir)
                   : 0;
    }
    r = check_content(box, err);
    *ret_is_committed = has_private(box, COMMIT_NAME);
    return r < 0 ? r : open_public_folders(box, false, err);
}

int box_dir_open(const struct config *config, bool quiet, struct box_dir **ret, struct error *err)
{
    AUTO(box_dir_release) struct box_dir *box = box_dir_new();
    int r = check_placement(config, err);
    if (r == 0)
        r = open_folder(NULL, config->box_dir, true, &box->root, err);
    if (r == 0)
        r = check_content(box, err);
    if (r == 0)
        r = open_folder(&box->root, "private", true, &box->private, err);
    if (r == 0)
        r = take_lock(box, err);
    /* Another run may have made the record before we had the lock. */
    if (r == 0 && box->id[0] == '\0')
        r = check_content(box, err);
    if (r < 0)
        return r;

    remove_leftovers(box);
    r = store_record(box, config, quiet, err);
    if (r == 0)
        r = open_public_folders(box, true, err);
    if (r == 0)
        *ret = take_ptr(&box);
    return r;
}

void box_dir_free(struct box_dir *box)
{
    if (!box)
        return;
    if (box->is_live)
        unlinkat(box->private.fd, LIVE_NAME, 0);
    fd_close(&box->lock);
    struct box_folder *const folders[] = { &box->root, &box->bin, &box->run, &box->trust,
                                           &box->private };
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        fd_close(&folders[i]->fd);
        free(folders[i]->path);
    }
    free(box);
}

int box_dir_commit(struct box_dir *box, struct error *err)
{
    int r = box->is_committed ? 0 : store(box, COMMIT_NAME, slice_of_string(""), 0600, true, err);
    box->is_committed = r >= 0;
    return r < 0 ? r : 0;
}

int box_dir_mark_live(struct box_dir *box, unsigned proxy_port, struct error *err)
{
    AUTO_FREE char *live = string_format("{\"version\":%d,\"owner_pid\":%d,\"proxy_port\":%u}\n",
                                         LIVE_VERSION, getpid(), proxy_port);
    box->is_live = true;
    int r = store(box, LIVE_NAME, slice_of_string(live), 0600, false, err);
    return r < 0 ? r : 0;
}
