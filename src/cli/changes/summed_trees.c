#include "cli/changes/summed_trees.h"

#include <fnmatch.h>

#include "cli/changes/old_content.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define IGNORE_FILE_BYTES_MAX MIB

static int open_as_it_was(const struct survey *survey, const char *path)
{
    const struct past_path *entry = past_run_find(&survey->run, path);
    if (entry)
        return S_ISREG(entry->before.mode) ? old_content_open(survey, entry) : -ENOENT;
    struct file_state state;
    AUTO_CLOSE int fd = file_state_find(survey->workspace, path, &state);
    return S_ISREG(state.mode) ? file_reopen_to_read(fd) : -ENOENT;
}

static void add_patterns(const struct survey *survey, const char *path, struct strings *patterns)
{
    AUTO_CLOSE int fd = open_as_it_was(survey, path);
    AUTO_BUFFER struct buffer text = buffer_with_limit(IGNORE_FILE_BYTES_MAX);
    if (fd < 0 || file_read_all(fd, &text) < 0)
        return;
    struct slice rest = buffer_slice(&text);
    slice_skip_prefix(&rest, "\xef\xbb\xbf");
    while (rest.len > 0) {
        struct slice line = slice_trim(slice_take_field(&rest, '\n'));
        if (line.len > 0 && line.ptr[0] != '#')
            strings_add_owned(patterns, string_copy_n((const char *)line.ptr,
                                                      line.len - (line.ptr[line.len - 1] == '/')));
    }
}

/* As gitignore(5) says. `directory` is relative to the pattern's file. */
static bool matches(const char *pattern, const char *directory)
{
    if (!strchr(pattern, '/'))
        return fnmatch(pattern, path_last_name(directory), 0) == 0;
    if (text_starts_with(pattern, "**/") && fnmatch(&pattern[3], directory, FNM_PATHNAME) == 0)
        return true;
    return fnmatch(pattern + (*pattern == '/'), directory,
                   strstr(pattern, "**") ? 0 : FNM_PATHNAME) == 0;
}

static bool is_ignored(const struct summed_trees *trees, const char *directory)
{
    for (size_t i = trees->depth; i-- > 0;) {
        const struct ignore_level *level = &trees->levels[i];
        for (size_t j = level->patterns.count; j-- > 0;) {
            const char *pattern = level->patterns.items[j];
            if (matches(pattern + (*pattern == '!'), &directory[level->len]))
                return *pattern != '!';
        }
    }
    return false;
}

static bool is_summed(const struct summed_trees *trees, const char *directory)
{
    const struct survey *survey = trees->survey;
    for (size_t i = 0; i < survey->chosen.count; i++)
        if (path_is_within(survey->chosen.items[i], directory))
            return false;
    if (directory[0] == '/' || !directory[0])
        return text_equal(directory, survey->run.repository);
    return text_equal(path_last_name(directory), ".git") ||
           is_rebuildable_tree(survey->workspace, directory, strlen(directory)) ||
           is_ignored(trees, directory);
}

static void enter(struct summed_trees *trees, size_t len)
{
    struct ignore_level *level = ARRAY_APPEND(trees->levels, trees->depth);
    level->len = len;
    if (len == 0)
        add_patterns(trees->survey, ".git/info/exclude", &level->patterns);
    AUTO_FREE char *file = string_format("%.*s.gitignore", (int)len, trees->path);
    add_patterns(trees->survey, file, &level->patterns);
}

size_t summed_trees_find(struct summed_trees *trees, const char *path)
{
    while (trees->depth > 0 && strncmp(trees->path, path, trees->levels[trees->depth - 1].len) != 0)
        strings_done(&trees->levels[--trees->depth].patterns);
    trees->path = path;
    if (trees->depth == 0)
        enter(trees, 0);
    for (const char *slash; (slash = strchr(&path[trees->levels[trees->depth - 1].len], '/'));) {
        size_t len = (size_t)(slash - path);
        AUTO_FREE char *directory = string_copy_n(path, len);
        if (is_summed(trees, directory))
            return len;
        enter(trees, len + 1);
    }
    return 0;
}

void summed_trees_done(struct summed_trees *trees)
{
    while (trees->depth > 0)
        strings_done(&trees->levels[--trees->depth].patterns);
    free(trees->levels);
}
