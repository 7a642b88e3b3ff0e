/* Reads box.toml and the policy from disk. */
#include <fcntl.h>
#include <sys/stat.h>

#include "config/config.h"
#include "config/paths.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* Resolves all of `path` but its last name. NULL, with errno set, if the rest is not there. */
static char *resolve_directory_of(const char *path)
{
    const char *name = path_last_name(path);
    AUTO_FREE char *directory = string_format("%.*s.", (int)(name - path), path);
    AUTO_FREE char *resolved = realpath(directory, NULL);
    if (!resolved)
        return NULL;
    return text_equal(name, "..") ? path_parent(resolved) : path_join(resolved, name);
}

static int read_source(const char *path, size_t max_len, struct source_file *source,
                       struct error *err)
{
    source->entry = resolve_directory_of(path);
    source->path = source->entry ? realpath(path, NULL) : NULL;
    /* O_NONBLOCK: opening a FIFO must not wait. */
    AUTO_CLOSE int fd =
        source->path ? file_open(AT_FDCWD, source->path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0, 0)
                     : or_errno(-1);
    struct stat status;
    int r = fd < 0 ? fd : or_errno(fstat(fd, &status));
    if (r < 0)
        return error_system(err, r, "%s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, -EINVAL, "%s: it is not a regular file", path);
    source->device = status.st_dev;
    source->inode = status.st_ino;
    source->text = buffer_with_limit(max_len);
    r = file_read_all(fd, &source->text);
    if (r == -EFBIG)
        return error_set(err, r, "%s: it is larger than %zu MiB", path, max_len / MIB);
    return r < 0 ? error_system(err, r, "%s", path) : 0;
}

int config_read_policy(const struct config *config, struct source_file *file, struct error *err)
{
    const char *written = config->policy_as_written;
    if (!written)
        return 0;
    AUTO_FREE char *directory = path_parent(config->file.path);
    AUTO_FREE char *path = written[0] == '/' ? string_copy(written) : path_join(directory, written);
    int r = read_source(path, CONFIG_POLICY_BYTES_MAX, file, err);
    return r < 0 ? error_set(err, r, "cannot read policy file %s", err->text) : 0;
}

static int find_home(struct config *config, struct error *err)
{
    const char *home = getenv("HOME");
    if (!home || !*home)
        return error_set(err, -EINVAL, "HOME is not set");
    if (home[0] != '/')
        return error_set(err, -EINVAL, "HOME is not an absolute path: %s", home);
    config->home_as_given = string_copy(home);
    config->home = path_resolve_existing(home);
    return 0;
}

static int resolve_box_dir(struct config *config, struct error *err)
{
    char *resolved = resolve_directory_of(config->box_dir);
    if (!resolved && errno == ENOENT)
        return error_set(err, -ENOENT,
                         "cannot create %s: the box directory's parent does not exist; create it, "
                         "because Box creates no directory above the one `box_dir` names",
                         config->box_dir);
    if (!resolved)
        return error_system(err, -errno, "cannot reach the parent of `box_dir` %s",
                            config->box_dir);
    string_replace(&config->box_dir, resolved);
    return 0;
}

static int load(const char *file, bool may_be_unfinished, struct config **ret, struct error *err)
{
    AUTO_CONFIG struct config *config = NEW(struct config);
    config->file_as_typed = string_copy(file);
    int r = read_source(file, CONFIG_BYTES_MAX, &config->file, err);
    if (r < 0)
        return error_set(err, r, "cannot read config file %s", err->text);
    r = find_home(config, err) ?: config_parse(config, buffer_slice(&config->file.text), err);
    if (r == 0 && (r = config_read_policy(config, &config->policy, err)) == -ENOENT &&
        may_be_unfinished)
        r = 0;
    if (r == 0 && (r = resolve_box_dir(config, err)) == -ENOENT && may_be_unfinished)
        r = 0;
    if (r == 0)
        *ret = take_ptr(&config);
    return r;
}

int config_load(const char *file, struct config **ret, struct error *err)
{
    return load(file, false, ret, err);
}

int config_load_for_authoring(const char *file, struct config **ret, struct error *err)
{
    return load(file, true, ret, err);
}
