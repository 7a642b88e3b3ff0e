/* Files that are needed but for their secrets. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/wire/file_copy.h"
#include "supervisor/project/state.h"

#define KEPT_BYTES_MAX (256 * KIB)
#define COPIED_BYTES_MAX (64 * MIB)

int project_make_copy(int file, bool is_to_seal)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return or_errno(-1);
    AUTO_FREE char *name = string_format(FILE_COPY_NAME ":%ju:%ju", (uintmax_t)status.st_dev,
                                         (uintmax_t)status.st_ino);
    AUTO_CLOSE int fd =
        or_errno(memfd_create(name, MFD_CLOEXEC | (is_to_seal ? MFD_ALLOW_SEALING : 0)));
    mode_t mode = (status.st_mode & 0777) | S_IRUSR | (is_to_seal ? 0 : S_IWUSR);
    int r = fd < 0 ? fd : or_errno(fchmod(fd, mode));
    return r < 0 ? r : take_fd(&fd);
}

/* Gives a descriptor that reads `content` in place of `file`, and through which nothing can change
 * it. */
static int open_sealed(struct slice content, int file)
{
    struct stat status;
    AUTO_CLOSE int fd = fstat(file, &status) < 0 ? or_errno(-1) : project_make_copy(file, true);
    int r = fd < 0 ? fd : file_write_all(fd, content);
    if (r >= 0)
        r = or_errno(futimens(fd, (struct timespec[]){ status.st_atim, status.st_mtim }));
    if (r >= 0)
        r = or_errno(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK));
    return r < 0 ? r : file_reopen_to_read(fd);
}

int project_copy(int file)
{
    AUTO(buffer_wipe) struct buffer content = buffer_with_limit(COPIED_BYTES_MAX);
    AUTO_CLOSE int fd = file_reopen_to_read(file);
    int r = fd < 0 ? fd : file_read_all(fd, &content);
    return r < 0 ? r : open_sealed(buffer_slice(&content), file);
}

static int recall(struct project_watch *project, const char *format, struct slice content,
                  struct buffer *copy)
{
    AUTO_LOCK(&project->lock);
    for (const struct kept_mask *kept = project->masks;
         kept < &project->masks[MASKS_KEPT_MAX] && kept->format; kept++) {
        if (text_equal(kept->format, format) &&
            slice_equal(buffer_slice(&kept->content), content)) {
            buffer_append(copy, kept->copy.data, kept->copy.len);
            return kept->status;
        }
    }
    return 0;
}

static void keep(struct project_watch *project, struct kept_mask mask)
{
    AUTO_LOCK(&project->lock);
    struct kept_mask *slot = &project->masks[project->next_mask++ % MASKS_KEPT_MAX];
    buffer_wipe(&slot->content);
    buffer_done(&slot->copy);
    *slot = mask;
}

static struct buffer buffer_holding(struct slice content)
{
    struct buffer buffer = buffer_with_limit(content.len);
    buffer_append(&buffer, content.ptr, content.len);
    return buffer;
}

static int ask_for_mask(struct project_watch *project, const char *format, int file,
                        struct buffer *copy)
{
    AUTO(buffer_wipe) struct buffer content = buffer_with_limit(EXAMINED_BYTES_MAX);
    AUTO_CLOSE int fd = file_reopen_to_read(file);
    int r = fd < 0 ? fd : file_read_all(fd, &content);
    if (r < 0 || (r = recall(project, format, buffer_slice(&content), copy)))
        return r;
    AUTO_CLOSE int sealed = open_sealed(buffer_slice(&content), file);
    if (sealed < 0)
        return sealed;
    r = project_ask(project, (const char *[]){ "mask", format, NULL }, (int[]){ sealed, -1 }, copy);
    if ((r == EXAMINER_YES || r == EXAMINER_NO) && content.len + copy->len <= KEPT_BYTES_MAX)
        keep(project, (struct kept_mask){ format, buffer_holding(buffer_slice(&content)),
                                          buffer_holding(buffer_slice(copy)), r });
    return r;
}

/* The usual place is told by its name, so that merely looking at a repository costs no survey. */
static bool is_usual_git_config(const char *path)
{
    const char *name = path_last_name(path);
    size_t len = strlen("/.git/");
    return (size_t)(name - path) >= len && text_starts_with(name - len, "/.git/config");
}

static bool has_name_of_config(const char *path)
{
    return text_is_one_of(path_last_name(path),
                          "config config.lock config.worktree config.worktree.lock");
}

bool project_is_git_config(struct project_watch *project, const char *path)
{
    if (is_usual_git_config(path))
        return true;
    enum role role = has_name_of_config(path) ? project_role(project, path, CHANGE_ANY) : ROLE_NONE;
    return role == ROLE_GIT_SETTINGS || role == ROLE_REPOSITORY ||
           (role && !project_survey(project));
}

/* Git outside may be about to write a token there, and half a line may not show one. */
static bool is_lock(const char *path)
{
    return strstr(path_last_name(path), ".lock");
}

static bool holds_token(struct project_watch *project, const char *format, int file)
{
    AUTO_BUFFER struct buffer copy = buffer_with_limit(EXAMINER_OUTPUT_BYTES_MAX);
    return ask_for_mask(project, format, file, &copy) != EXAMINER_NO;
}

bool project_npmrc_holds_token(struct project_watch *project, int file)
{
    return holds_token(project, "npm", file);
}

bool project_config_holds_token(struct project_watch *project, const char *path, int file)
{
    struct stat status;
    if (fstat(file, &status) == 0 && !S_ISREG(status.st_mode))
        return false;
    return is_lock(path) ? !project_owns_lock(project, file) : holds_token(project, "git", file);
}

int project_mask(struct project_watch *project, const char *path, bool is_npmrc, int file)
{
    bool is_of_git = project_is_git_config(project, path);
    const char *format = is_of_git ? "git" : is_npmrc ? "npm" : "values";
    AUTO_BUFFER struct buffer copy = buffer_with_limit(EXAMINER_OUTPUT_BYTES_MAX);
    if ((is_of_git && is_lock(path)) || ask_for_mask(project, format, file, &copy) != EXAMINER_YES)
        return -EINVAL;
    return open_sealed(buffer_slice(&copy), file);
}
