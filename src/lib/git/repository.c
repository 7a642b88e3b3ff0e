#include "lib/git/repository.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

int repository_read(const char *directory, const char *name, struct buffer *content)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int found = or_errno(open(name[0] == '/' ? name : path, O_PATH | O_CLOEXEC));
    AUTO_CLOSE int fd = found < 0 ? found : file_reopen_to_read(found);
    return fd < 0 ? fd : file_read_all(fd, content);
}

char *repository_top(const char *directory)
{
    if (path_exists_in(directory, ".git"))
        return string_copy(directory);
    AUTO_FREE char *parent = path_parent(directory);
    return text_equal(directory, "/") ? NULL : repository_top(parent);
}

static char *resolve(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    return realpath(name[0] == '/' ? name : path, NULL);
}

/* Follows a file that holds `prefix` and a path. Without one, gives `fallback`. */
static char *follow(const char *directory, const char *name, const char *prefix,
                    const char *fallback)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(2 * PATH_MAX);
    if (repository_read(directory, name, &text) < 0)
        return resolve(directory, fallback);
    while (text.len > 0 && strchr("\r\n", text.data[text.len - 1]))
        buffer_truncate(&text, text.len - 1);
    const char *line = buffer_string(&text);
    return text_starts_with(line, prefix) ? resolve(directory, &line[strlen(prefix)]) : NULL;
}

char *repository_directory(const char *top)
{
    return follow(top, ".git", "gitdir: ", ".git");
}

char *repository_common_directory(const char *git_directory)
{
    return follow(git_directory, "commondir", "", ".");
}

char *repository_outer_directory(const char *top)
{
    AUTO_FREE char *directory = repository_directory(top);
    AUTO_FREE char *common = directory ? repository_common_directory(directory) : NULL;
    return common && !path_is_within(common, top) ? take_ptr(&common) : NULL;
}
