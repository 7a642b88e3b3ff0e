#include "supervisor/journal/format.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/directory.h"

#define NS_PER_SECOND 1000000000

static int64_t in_ns(struct statx_timestamp time)
{
    return (int64_t)((uint64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec);
}

int file_state_of(int fd, struct file_state *ret)
{
    struct statx s;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &s) < 0)
        return or_errno(-1);
    *ret = (struct file_state){ .mode = s.stx_mode,
                                .links = s.stx_nlink,
                                .owner = s.stx_uid,
                                .group = s.stx_gid,
                                .inode = s.stx_ino,
                                .size = s.stx_size,
                                .born_ns = s.stx_mask & STATX_BTIME ? in_ns(s.stx_btime) : 0,
                                .accessed = { s.stx_atime.tv_sec, s.stx_atime.tv_nsec },
                                .modified = { s.stx_mtime.tv_sec, s.stx_mtime.tv_nsec },
                                .changed_ns = in_ns(s.stx_ctime) };
    return 0;
}

int file_state_find(int workspace, const char *path, struct file_state *ret)
{
    *ret = (struct file_state){ 0 };
    AUTO_CLOSE int fd = file_open(workspace, path, O_PATH | O_NOFOLLOW, 0,
                                  (path[0] == '/' ? 0 : RESOLVE_BENEATH) | RESOLVE_NO_SYMLINKS);
    if (fd < 0)
        return fd == -ENOTDIR || fd == -ELOOP ? -ENOENT : fd;
    int r = file_state_of(fd, ret);
    return r < 0 ? r : take_fd(&fd);
}

char *entry_path_absolute(const char *workspace, const char *path)
{
    return path[0] == '/'          ? string_copy(path)
           : text_equal(path, ".") ? string_copy(workspace)
                                   : path_join(workspace, path);
}

void file_state_write(struct buffer *out, const struct file_state *s)
{
    buffer_printf(out, "%u %u %u %" PRId64 " %" PRId64 " %" PRId64 " %ld %ld %ld %ld ", s->mode,
                  s->links, s->group, (int64_t)s->inode, (int64_t)s->size, s->born_ns,
                  s->accessed.tv_sec, s->accessed.tv_nsec, s->modified.tv_sec, s->modified.tv_nsec);
}

int file_state_compare(const struct file_state *a, const struct file_state *b)
{
    return a->inode != b->inode ? (a->inode > b->inode) - (a->inode < b->inode)
                                : (a->born_ns > b->born_ns) - (a->born_ns < b->born_ns);
}

struct content_name content_name(const struct file_state *file, const char *kind)
{
    struct content_name name;
    snprintf(name.text, sizeof(name.text), "%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%lx-%lx.%s",
             file->inode, (uint64_t)file->born_ns, file->size, (unsigned long)file->modified.tv_sec,
             (unsigned long)file->modified.tv_nsec, kind);
    return name;
}

bool record_take_number(struct slice *in, int64_t *ret)
{
    struct slice word = slice_take_field(in, ' ');
    char digits[24] = "", *end;
    if (word.len == 0 || word.len >= sizeof(digits))
        return false;
    memcpy(digits, word.ptr, word.len);
    errno = 0;
    *ret = strtoll(digits, &end, 10);
    return errno == 0 && end == &digits[word.len];
}

int run_end_write(int run_folder, const struct run_end *end)
{
    AUTO_FREE char *text = string_format("%" PRId64 " %" PRId64 " %" PRId64, end->time_ns,
                                         end->changed_count, end->bytes);
    return file_replace(run_folder, JOURNAL_END, slice_of_string(text), 0600, false);
}

int run_end_read(int run_folder, struct run_end *ret)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(KIB);
    int r = file_read(run_folder, JOURNAL_END, &text);
    struct slice rest = buffer_slice(&text);
    struct run_end end;
    if (r < 0 || !record_take_number(&rest, &end.time_ns) ||
        !record_take_number(&rest, &end.changed_count) || !record_take_number(&rest, &end.bytes))
        return r < 0 ? r : -EBADMSG;
    *ret = end;
    return 0;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

int run_list_read(int journal_folder, struct run_list *ret)
{
    AUTO_STRINGS struct strings names = { 0 };
    struct run_list list = { 0 };
    int r = directory_list(journal_folder, &names);
    for (size_t i = 0; r == 0 && i < names.count; i++) {
        struct slice name = slice_of_string(names.items[i]);
        int64_t number;
        if (record_take_number(&name, &number) && number > 0)
            *ARRAY_APPEND(list.numbers, list.count) = number;
    }
    if (list.count > 0)
        qsort(list.numbers, list.count, sizeof(*list.numbers), compare_numbers);
    *ret = list;
    return r;
}

int run_folder_open(int journal_folder, int64_t number)
{
    AUTO_FREE char *name = string_format("%" PRId64, number);
    return file_open(journal_folder, name, O_RDONLY | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
}

bool is_rebuildable_tree(int workspace, const char *path, size_t len)
{
    AUTO_FREE char *tree = string_copy_n(path, len);
    const char *name = strrchr(tree, '/') ? path_last_name(tree) : tree;
    if (text_is_one_of(name, "node_modules .venv __pycache__ .cache .mypy_cache .pytest_cache "
                             ".ruff_cache .tox .gradle .next .turbo"))
        return true;

    /* Elsewhere, a folder of this name holds sources. */
    static const char *const manifests[] = { "Cargo.toml", "pom.xml", "build.sbt" };
    for (size_t i = 0; text_equal(name, "target") && i < ARRAY_LEN(manifests); i++) {
        AUTO_FREE char *manifest = string_format("%.*s%s", (int)(name - tree), tree, manifests[i]);
        struct file_state state;
        AUTO_CLOSE int fd = file_state_find(workspace, manifest, &state);
        if (fd >= 0)
            return true;
    }
    return false;
}
