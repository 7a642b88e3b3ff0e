#include "cli/changes/old_content.h"

#include <fcntl.h>

#include "lib/base/file.h"
#include "supervisor/journal/content.h"

static bool folder_has(const struct content_folder *folder, const struct past_path *entry,
                       const char *kind)
{
    return faccessat(folder->fd, content_name(&entry->before, kind).text, F_OK, 0) == 0;
}

const struct content_folder *old_content_folder(const struct survey *survey,
                                                const struct past_path *entry, const char *kind)
{
    for (size_t i = 0; i < survey->folder_count; i++)
        if (folder_has(&survey->folders[i], entry, kind))
            return &survey->folders[i];
    return NULL;
}

static const struct past_path *find_unchanged(const struct survey *survey,
                                              const struct past_path *entry)
{
    const struct past_path *live = survey_find_live(survey, &entry->before);
    return live && has_same_stamp(&live->now, &entry->before) ? live : NULL;
}

enum content_source old_content_source(const struct survey *survey, const struct past_path *entry)
{
    for (size_t i = 0; i < survey->folder_count; i++) {
        if (folder_has(&survey->folders[i], entry, "copy"))
            return CONTENT_COPIED;
        if (folder_has(&survey->folders[i], entry, "held"))
            return CONTENT_HELD;
    }
    return find_unchanged(survey, entry) ? CONTENT_LIVE : CONTENT_LOST;
}

static int find(const struct survey *survey, const struct past_path *entry)
{
    enum content_source source = old_content_source(survey, entry);
    if (source == CONTENT_LOST)
        return -ENODATA;
    if (source == CONTENT_LIVE) {
        struct file_state state;
        AUTO_CLOSE int fd =
            file_state_find(survey->workspace, find_unchanged(survey, entry)->path, &state);
        return is_same_object(&state, &entry->before) ? take_fd(&fd) : -ENODATA;
    }
    const char *kind = source == CONTENT_COPIED ? "copy" : "held";
    const struct content_folder *folder = old_content_folder(survey, entry, kind);
    return folder ? file_open(folder->fd, content_name(&entry->before, kind).text, O_PATH, 0, 0)
                  : -ENODATA;
}

int old_content_open(const struct survey *survey, const struct past_path *entry)
{
    AUTO_CLOSE int fd = find(survey, entry);
    return fd < 0 ? fd : content_open(fd, O_RDONLY);
}

bool old_content_equals(const struct survey *survey, const struct past_path *entry, int fd,
                        const struct file_state *state)
{
    AUTO_CLOSE int kept = find(survey, entry);
    struct file_state old;
    if (kept < 0 || !S_ISREG(state->mode) || file_state_of(kept, &old) < 0 ||
        old.size != state->size)
        return false;
    if (is_same_object(&old, state))
        return true;
    AUTO_CLOSE int first = content_open(kept, O_RDONLY);
    AUTO_CLOSE int second = file_reopen_to_read(fd);
    for (;;) {
        char a[64 * KIB], b[sizeof(a)];
        ssize_t len = read(first, a, sizeof(a));
        if (len < 0 || read(second, b, sizeof(b)) != len || memcmp(a, b, (size_t)len) != 0)
            return false;
        if (len == 0)
            return true;
    }
}
