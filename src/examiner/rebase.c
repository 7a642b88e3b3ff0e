#include "examiner/rebase.h"

#include <errno.h>

#include "lib/git/repository.h"

static bool has_exec_line(struct slice text)
{
    while (text.len > 0) {
        struct slice line = slice_trim(slice_take_field(&text, '\n'));
        if (slice_skip_prefix(&line, "exec") || slice_skip_prefix(&line, "x"))
            return true;
    }
    return false;
}

/* A merge strategy is the program git-merge-<name>, and a slash makes that a path. */
static bool has_slash(struct slice text)
{
    return memchr(text.ptr, '/', text.len);
}

const char *rebase_find_commands(const char *git_directory)
{
    static const struct {
        const char *name;
        bool (*runs_command)(struct slice);
    } files[] = {
        { "rebase-merge/git-rebase-todo", has_exec_line },
        { "sequencer/todo", has_exec_line },
        { "rebase-merge/strategy", has_slash },
        { "sequencer/opts", has_slash },
    };
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        AUTO_BUFFER struct buffer text = buffer_with_limit(16 * MIB);
        int r = repository_read(git_directory, files[i].name, &text);
        if (r < 0 ? r != -ENOENT && r != -ENOTDIR : files[i].runs_command(buffer_slice(&text)))
            return files[i].name;
    }
    return NULL;
}
