#include "cli/steer/policy_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "policy/outlook.h"

/* Two verbs that add a rule at once must not lose either. The file itself is about to be replaced.
 */
static int lock_directory_of(const char *file, struct error *err)
{
    AUTO_FREE char *real = realpath(file, NULL);
    AUTO_FREE char *directory = path_parent(real ?: file);
    AUTO_CLOSE int lock =
        real ? or_errno(open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) : or_errno(-1);
    int r = lock < 0 ? lock : or_errno(flock(lock, LOCK_EX));
    return r < 0 ? error_system(err, r, "cannot read config file %s", file) : take_fd(&lock);
}

static bool is_granted(const struct process_table *tables, size_t count, const char *directory)
{
    for (const struct process_table *table = tables; count-- > 0; table++)
        for (size_t i = 0; i < table->lists[LIST_WRITE].count; i++)
            if (path_is_within(directory, table->lists[LIST_WRITE].entries[i].path))
                return true;
    return false;
}

static bool box_can_write_in(const struct sources *sources, const char *directory)
{
    const struct config *config = sources->config;
    return config->only_logs || is_granted(config->agent, config->agent != NULL, directory) ||
           is_granted(config->tools, config->tool_count, directory) ||
           is_granted(config->servers, config->server_count, directory) ||
           policy_outlook(sources->policy,
                          FS_OPERATION_BIT(FS_WRITE_CONTENT) | FS_OPERATION_BIT(FS_RENAME),
                          directory, EXTENT_BENEATH) != OUTLOOK_NEVER_PERMITTED;
}

/* Only the policy's own name is closed to the workload, so the draft is made where it cannot reach.
 */
static int replace(const struct sources *sources, struct slice text, struct error *err)
{
    const char *path = sources->config->policy.path;
    AUTO_FREE char *directory = path_parent(path);
    AUTO_FREE char *private = path_join(sources->config->box_dir, "private");
    AUTO_FREE char *live = path_join(private, "live.json");
    AUTO_CLOSE int dir = or_errno(open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat status;
    int r = dir < 0 ? dir : or_errno(stat(path, &status));
    if (r < 0)
        return error_system(err, r, "cannot write %s", path);
    if (access(live, F_OK) < 0 || !box_can_write_in(sources, directory)) {
        r = file_replace(dir, path_last_name(path), text, status.st_mode & 0777, true);
        return r < 0 ? error_system(err, r, "cannot write %s", path) : 0;
    }
    AUTO_FREE char *draft = path_join(private, "allowed.dw");
    AUTO_CLOSE int hidden = or_errno(open(private, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    r = hidden < 0 ? hidden
                   : file_replace(hidden, path_last_name(draft), text, status.st_mode & 0777, true);
    if (r == 0 && (r = or_errno(rename(draft, path))) < 0)
        unlink(draft);
    if (r == -EXDEV)
        return error_set(
            err, r,
            "cannot replace %s safely while the box runs: the box can write beside it, "
            "and `box_dir` is on another file system",
            path);
    r = r < 0 ? r : or_errno(fsync(dir));
    return r < 0 ? error_system(err, r, "cannot write %s", path) : 0;
}

static void append_lines(struct buffer *out, const char *text, const char *line_end)
{
    for (struct slice rest = slice_of_string(text); rest.len > 0;) {
        struct slice line = slice_take_field(&rest, '\n');
        buffer_append(out, line.ptr, line.len);
        buffer_append_string(out, line_end);
    }
}

/* A rule that is commented out does not start a line, and one with an annotation above is another.
 */
static bool has_rule(const struct buffer *text, const char *rule, const char *line_end)
{
    AUTO_BUFFER struct buffer lines = buffer_with_limit(text->max_len);
    buffer_printf(&lines, ".%s", line_end);
    append_lines(&lines, rule, line_end);
    return strstr(buffer_string(text), buffer_string(&lines)) != NULL;
}

int policy_file_add(const char *config_file, const char *comment, const char *rule,
                    struct policy_edit *edit, struct error *err)
{
    struct sources *sources = &edit->sources;
    AUTO_CLOSE int lock = lock_directory_of(config_file, err);
    int r = lock < 0 ? lock : sources_load(sources, config_file, err);
    if (r < 0)
        return r;
    struct source_file *file = &sources->config->policy;
    if (!file->path)
        return error_set(err, -ENOENT, "%s names no `policy` file to add a rule to", config_file);
    AUTO_STRINGS struct strings earlier = sources->warnings, later = { 0 };
    sources->warnings = (struct strings){ 0 };
    struct buffer *text = &file->text;
    edit->old_len = text->len;
    const char *line_end = strstr(buffer_string(text), "\r\n") ? "\r\n" : "\n";
    if (has_rule(text, rule, line_end))
        return 0;

    bool ends_in_line = text->len > 0 && text->data[text->len - 1] != '\n';
    buffer_printf(text, "%s%s// %s.%s", ends_in_line ? line_end : "", text->len ? line_end : "",
                  comment, line_end);
    append_lines(text, rule, line_end);
    if (text->overflowed)
        return error_set(err, -EFBIG, "%s would be larger than %zu MiB", file->path,
                         text->max_len / MIB);
    policy_free(take_ptr(&sources->policy));
    r = sources_load_policy(sources->config, buffer_slice(text), &later, &sources->policy, err);
    if (r < 0)
        return error_wrap(err, r, "the rule was not added");
    for (size_t i = 0; i < later.count; i++)
        if (!strings_contain(&earlier, later.items[i]))
            strings_add(&sources->warnings, later.items[i]);
    r = replace(sources, buffer_slice(text), err);
    return r < 0 ? r : 1;
}

bool policy_file_is_unchanged(const struct policy_edit *edit)
{
    const struct source_file *file = &edit->sources.config->policy;
    AUTO_BUFFER struct buffer now = buffer_with_limit(file->text.len);
    return file_read(AT_FDCWD, file->path, &now) == 0 &&
           slice_equal(buffer_slice(&now), buffer_slice(&file->text));
}

int policy_file_undo(const struct policy_edit *edit, struct error *err)
{
    const struct config *config = edit->sources.config;
    AUTO_CLOSE int lock = lock_directory_of(config->file.path, err);
    if (lock < 0 || !policy_file_is_unchanged(edit))
        return lock < 0 ? lock
                        : error_set(err, -EBUSY, "%s has changed meanwhile", config->policy.path);
    return replace(&edit->sources, slice_of(buffer_string(&config->policy.text), edit->old_len),
                   err);
}
