#include "cli/changes/patch.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "cli/changes/old_content.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/spawn.h"
#include "supervisor/files/own_fd.h"

#define SHOWN_BYTES_MAX (64 * MIB)
#define DIFF_PROGRAM "/usr/bin/diff"
#define BOLD "1"

enum {
    DIFF_TIMEOUT_MS = 60000,
    GIT_FILE = S_IFREG | 0644,
    GIT_PROGRAM = S_IFREG | 0755,
};

/* One side of a change. A mode of 0 means nothing that git knows. */
struct patch_side {
    mode_t mode;
    struct buffer content;
};

static void patch_side_done(struct patch_side *side)
{
    buffer_done(&side->content);
}

static void print_line(struct patch_style style, const char *colour, struct slice line)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(8 * line.len + 1);
    for (struct slice field; style.is_for_terminal && slice_take_until(&line, '\t', &field);) {
        text_append_escaped(&text, field);
        buffer_append_byte(&text, '\t');
    }
    if (style.is_for_terminal)
        text_append_escaped(&text, line);
    else
        buffer_append(&text, line.ptr, line.len);
    bool is_coloured = style.is_coloured && colour;
    if (is_coloured)
        printf("\x1b[%sm", colour);
    fwrite(buffer_string(&text), 1, text.len, stdout);
    puts(is_coloured ? "\x1b[m" : "");
}

#define print_head(style, ...)                              \
    do {                                                    \
        AUTO_FREE char *head_ = string_format(__VA_ARGS__); \
        print_line(style, BOLD, slice_of_string(head_));    \
    } while (0)

void patch_print_comment(struct patch_style style, const char *escaped_text)
{
    printf(style.is_coloured ? "\x1b[33m# %s\x1b[m\n" : "# %s\n", escaped_text);
}

/* Quoted as git does, where it must be. */
static char *spell(char side, const char *path)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(4 * strlen(path) + 1);
    for (struct slice rest = slice_of_string(path); rest.len > 0;) {
        const uint8_t *start = rest.ptr;
        uint32_t character;
        bool is_plain = text_take_character(&rest, &character) && !text_is_unsafe(character) &&
                        character != '"' && character != '\\';
        for (; start < rest.ptr; start++)
            buffer_printf(&text, is_plain ? "%c" : "\\%03o", *start);
    }
    const char *quote = strpbrk(buffer_string(&text), " \\") ? "\"" : "";
    return string_format("%s%c/%s%s", quote, side, buffer_string(&text), quote);
}

static int hold_in_memory(const struct buffer *content)
{
    AUTO_CLOSE int fd = or_errno(memfd_create("side", MFD_CLOEXEC));
    int r = fd < 0 ? fd : file_write_all(fd, buffer_slice(content));
    return r < 0 ? r : take_fd(&fd);
}

static int print_hunks(const struct patch_side *old, const struct patch_side *new,
                       struct patch_style style)
{
    AUTO_CLOSE int first = hold_in_memory(&old->content);
    AUTO_CLOSE int second = hold_in_memory(&new->content);
    if (first < 0 || second < 0)
        return first < 0 ? first : second;
    char *argv[] = { DIFF_PROGRAM, "--unified", "--text", "/dev/fd/3", "/dev/fd/4", NULL };
    AUTO_BUFFER struct buffer output = buffer_with_limit(8 * SHOWN_BYTES_MAX);
    int status =
        spawn_capture(&(struct spawn){ .argv = argv, .more_fds = (int[]){ first, second, -1 } },
                      SPAWN_ERRORS_DROPPED, DIFF_TIMEOUT_MS, &output);
    if (status < 0 || !WIFEXITED(status) || WEXITSTATUS(status) != 1)
        return status < 0 ? status : -EIO;
    struct slice rest = buffer_slice(&output);
    slice_take_field(&rest, '\n');
    slice_take_field(&rest, '\n');
    while (rest.len > 0) {
        uint8_t mark = rest.ptr[0];
        print_line(style,
                   mark == '+'   ? "32"
                   : mark == '-' ? "31"
                   : mark == '@' ? "36"
                                 : NULL,
                   slice_take_field(&rest, '\n'));
    }
    return 0;
}

static bool is_binary(const struct patch_side *side)
{
    return memchr(buffer_string(&side->content), '\0', side->content.len);
}

static struct slice blob_of(const struct patch_side *side)
{
    return side->mode ? buffer_slice(&side->content) : (struct slice){ 0 };
}

static int print_sides(const char *path, const struct patch_side *old, const struct patch_side *new,
                       struct patch_style style)
{
    bool is_same = slice_equal(buffer_slice(&old->content), buffer_slice(&new->content));
    if (is_same && old->mode == new->mode)
        return 0;
    AUTO_FREE char *a = spell('a', path);
    AUTO_FREE char *b = spell('b', path);
    print_head(style, "diff --git %s %s", a, b);
    if (!old->mode || !new->mode) {
        print_head(style, "%s file mode %o", old->mode ? "deleted" : "new", old->mode | new->mode);
    } else if (old->mode != new->mode) {
        print_head(style, "old mode %o", old->mode);
        print_head(style, "new mode %o", new->mode);
    }
    if (is_same)
        return 0;
    if (is_binary(old) || is_binary(new)) {
        if (style.is_for_terminal)
            printf("Binary content: %zu bytes, and now %zu\n", old->content.len, new->content.len);
        else
            binary_patch_print(blob_of(old), blob_of(new));
        return 0;
    }
    print_head(style, "--- %s", old->mode ? a : "/dev/null");
    print_head(style, "+++ %s", new->mode ? b : "/dev/null");
    return print_hunks(old, new, style);
}

static struct patch_side side_with_mode(mode_t mode)
{
    return (struct patch_side){ S_ISLNK(mode)    ? S_IFLNK
                                : !S_ISREG(mode) ? 0
                                : mode & S_IXUSR ? GIT_PROGRAM
                                                 : GIT_FILE,
                                buffer_with_limit(SHOWN_BYTES_MAX) };
}

static int read_old(const struct survey *survey, const struct past_path *entry, struct buffer *out)
{
    if (S_ISLNK(entry->before.mode))
        buffer_append_string(out, entry->link);
    if (!S_ISREG(entry->before.mode))
        return 0;
    AUTO_CLOSE int fd = old_content_open(survey, entry);
    return fd < 0 ? fd : file_read_all(fd, out);
}

static int read_new(const struct survey *survey, const struct past_path *entry, struct buffer *out)
{
    struct file_state now;
    AUTO_CLOSE int found = file_state_find(survey->workspace, entry->path, &now);
    char text[PATH_MAX];
    if (S_ISLNK(now.mode) && link_read(found, "", text) > 0)
        buffer_append_string(out, text);
    if (!S_ISREG(now.mode))
        return found < 0 && found != -ENOENT ? found : 0;
    AUTO_CLOSE int fd = file_reopen_to_read(found);
    return fd < 0 ? fd : file_read_all(fd, out);
}

int patch_print(const struct survey *survey, const struct past_path *entry,
                struct patch_style style, struct error *err)
{
    AUTO(patch_side_done) struct patch_side old = side_with_mode(entry->before.mode);
    AUTO(patch_side_done) struct patch_side new = side_with_mode(entry->now.mode);
    int r = entry->content_differs ? read_old(survey, entry, &old.content) : 0;
    if (r == 0 && entry->content_differs)
        r = read_new(survey, entry, &new.content);
    if (r == -EFBIG)
        return error_set(err, r, "it is larger than %zu MiB", SHOWN_BYTES_MAX / MIB);
    if (r == -ENODATA)
        return error_set(err, r, "what it held before is no longer kept");
    if (r < 0)
        return error_system(err, r, "cannot read it");

    /* git has no change of type: one file goes, and another comes. */
    const struct patch_side nothing = { 0 };
    bool changes_type = old.mode && new.mode && (old.mode & S_IFMT) != (new.mode &S_IFMT);
    r = changes_type ? print_sides(entry->path, &old, &nothing, style) : 0;
    if (r == 0)
        r = print_sides(entry->path, changes_type ? &nothing : &old, &new, style);
    return r < 0 ? error_system(err, r, "cannot compare it with " DIFF_PROGRAM) : 0;
}
