#include "supervisor/files/spelling.h"

#include <ctype.h>
#include <dirent.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/directory.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/permits.h"
#include "supervisor/project/project.h"

#define NTFS3_MAGIC 0x7366746e
#define HFSPLUS_MAGIC 0x482b
#define VBOXSF_MAGIC 0x786f4256

/* The file systems that ignore case, or pass names on to a server that may. */
static const uint32_t folding_types[] = {
    MSDOS_SUPER_MAGIC, EXFAT_SUPER_MAGIC, FUSE_SUPER_MAGIC, V9FS_MAGIC,   CIFS_SUPER_MAGIC,
    SMB2_SUPER_MAGIC,  NTFS3_MAGIC,       HFSPLUS_MAGIC,    VBOXSF_MAGIC,
};

static bool may_fold(int fd, dev_t device)
{
    static __thread dev_t exact_device;
    struct statfs system;
    if (device == exact_device)
        return false;
    if (fstatfs(fd, &system) < 0)
        return true;
    for (size_t i = 0; i < ARRAY_LEN(folding_types); i++)
        if ((uint32_t)system.f_type == folding_types[i])
            return true;
    exact_device = device;
    return false;
}

/* On other file systems it is the choice of a directory, a volume or a server. To find that out for
 * each open would take more system calls, so the project's survey tells. */
static bool is_known_to_fold(const struct mediator *mediator, const struct target *target,
                             enum fs_operation kind)
{
    return (kind == FS_READ_CONTENT || action_of(kind) != ACTION_FS_READ) &&
           mediator->rules->enforcer->reads_roles &&
           project_ignores_case(mediator->rules->project, target->path);
}

/* One lookup can show that a directory minds case, which spares reading it. */
static bool minds_case(int dir, const char *name)
{
    AUTO_FREE char *flipped = string_copy(name);
    text_flip_case(flipped);
    struct stat status;
    return or_errno(fstatat(dir, flipped, &status, AT_SYMLINK_NOFOLLOW)) == -ENOENT;
}

static bool is_listed(int dir, const char *name)
{
    AUTO_DIRECTORY DIR *listing =
        directory_of_fd(or_errno(openat(dir, ".", O_DIRECTORY | O_CLOEXEC)));
    for (const struct dirent *entry; (entry = directory_next(listing));)
        if (text_equal(entry->d_name, name))
            return true;
    return false;
}

bool spelling_is_alias(const struct mediator *mediator, const struct target *target,
                       enum fs_operation kind)
{
    if (!target_is_in(target, REGION_HOST))
        return false;
    bool folds = is_known_to_fold(mediator, target, kind);
    if (!folds && target->fd >= 0 && !may_fold(target->fd, target->status.st_dev))
        return false;

    AUTO_FREE char *path = string_copy(target->path);
    for (size_t root_len = strlen(target->region->path); strlen(path) > root_len;) {
        char *slash = strrchr(path, '/');
        *slash = '\0';
        AUTO_CLOSE int dir = mounts_open_in_view(mediator, path);
        struct stat status;
        if (dir == -ENOENT || dir == -ENOTDIR || dir == -EACCES || dir == -ENAMETOOLONG)
            continue;
        if (dir < 0 || fstat(dir, &status) < 0)
            return true;
        if (!folds && !may_fold(dir, status.st_dev))
            return false;
        const char *name = &slash[1];
        bool is_there = fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
        if (is_there && !minds_case(dir, name) && !is_listed(dir, name))
            return true;
    }
    return false;
}

/* Unicode folds a few characters to ASCII letters. It ignores some others, as this does all. */
static char *lower_from(const char *path, size_t start)
{
    static const struct {
        const char *character, *letters;
    } folds[] = {
        { "\u017f", "s" },   { "\u212a", "k" },  { "\u00df", "ss" }, { "\u1e9e", "ss" },
        { "\ufb00", "ff" },  { "\ufb01", "fi" }, { "\ufb02", "fl" }, { "\ufb03", "ffi" },
        { "\ufb04", "ffl" }, { "\ufb05", "st" }, { "\ufb06", "st" },
    };
    char *lowered = string_copy(path), *end = &lowered[start];
    for (const char *c = &path[start]; *c; c++) {
        if (isascii(*c))
            *end++ = (char)tolower(*c);
        for (size_t i = 0; !isascii(*c) && i < ARRAY_LEN(folds); i++)
            if (text_starts_with(c, folds[i].character))
                end = stpcpy(end, folds[i].letters);
    }
    *end = '\0';
    return lowered;
}

static bool parent_may_fold(const struct mediator *mediator, const struct target *target)
{
    AUTO_FREE char *parent = path_parent(target->path);
    AUTO_CLOSE int dir = mounts_open_in_view(mediator, parent);
    struct stat status;
    return dir != -ENOENT && dir != -ENOTDIR && dir != -EACCES &&
           (dir < 0 || fstat(dir, &status) < 0 || may_fold(dir, status.st_dev));
}

/* The directories on the way exist, and so are spelled as the survey found them. */
static bool evades_role(const struct mediator_rules *rules, const char *path)
{
    const char *name = path_last_name(path);
    AUTO_FREE char *usual = lower_from(path, (size_t)(name - path));
    if (text_equal(&usual[name - path], "head"))
        memcpy(&usual[name - path], "HEAD", sizeof("HEAD"));
    return rules->enforcer->reads_roles && project_role(rules->project, usual, CHANGE_ANY) &&
           !project_role(rules->project, path, CHANGE_ANY);
}

bool spelling_evades_rule(const struct mediator *mediator, const struct target *target,
                          const char *path, enum fs_operation kind)
{
    const struct mediator_rules *rules = mediator->rules;
    if (!target_is_in(target, REGION_HOST))
        return false;
    const char *top =
        path_is_within(path, rules->workspace) ? rules->workspace : target->region->path;
    AUTO_FREE char *lowered = lower_from(path, strlen(top));
    if ((text_equal(lowered, path) && !text_equal(path_last_name(path), "head")) ||
        !(is_known_to_fold(mediator, target, kind) || parent_may_fold(mediator, target)))
        return false;
    return permits_foresee(rules, lowered, kind) > permits_foresee(rules, path, kind) ||
           evades_role(rules, path);
}
