/* An earlier run may have written any file or link in a tree that a sandbox can write. So a library
 * that lies there, or that a link or a file there leads to, is added only under a grant. */
#include "supervisor/sandbox/libraries.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "supervisor/sandbox/elf_needs.h"
#include "supervisor/sandbox/system_view.h"

#define LOADER_CACHE "/etc/ld.so.cache"

enum {
    LIBRARIES_MAX = 2048,
    SEARCH_PATH_MAX = 256,
    LISTS_THAT_READ = 1U << LIST_READ | 1U << LIST_READ_FILE | 1U << LIST_EXEC,
};

/* What one program needs, with all that its libraries need in turn. */
struct library_walk {
    struct view *view;
    struct library_search *search;
    struct slice cache;
    struct strings directories; /* from every object met so far */
    struct strings wanted;      /* library names, in the order met */
    struct strings doubted;     /* those of either list that the workload may have chosen */
};

static bool read_needs(const char *canonical, struct stat *status, struct elf_needs *needs)
{
    AUTO_CLOSE int file = file_open(AT_FDCWD, canonical, O_PATH, 0, RESOLVE_NO_SYMLINKS);
    AUTO_CLOSE int content = file_reopen_to_read(file);
    return content >= 0 && fstat(content, status) == 0 && elf_needs_read(content, needs);
}

static bool is_system_library(const char *path)
{
    return path_is_beneath(path, "/usr/lib") || path_is_beneath(path, "/usr/lib64") ||
           path_is_beneath(path, "/lib") || path_is_beneath(path, "/lib64");
}

static void note(struct library_walk *walk, struct strings *list, size_t most, const char *text,
                 bool is_doubted)
{
    if (list->count == most || strings_contain(list, text))
        return;
    strings_add(list, text);
    if (is_doubted)
        strings_add(&walk->doubted, text);
}

static void note_needs(struct library_walk *walk, const char *path, const struct elf_needs *needs,
                       bool is_doubted)
{
    AUTO_FREE char *origin = path_parent(path);
    for (size_t i = 0; i < needs->search_path.count; i++) {
        struct slice rest = slice_of_string(needs->search_path.items[i]);
        bool is_relative =
            slice_skip_prefix(&rest, "$ORIGIN") || slice_skip_prefix(&rest, "${ORIGIN}");
        AUTO_FREE char *directory = string_format("%s%s", is_relative ? origin : "", rest.ptr);
        note(walk, &walk->directories, SEARCH_PATH_MAX, directory, is_doubted);
    }
    for (size_t i = 0; i < needs->libraries.count; i++)
        note(walk, &walk->wanted, LIBRARIES_MAX, needs->libraries.items[i], is_doubted);
}

static bool add_shared_object(struct library_walk *walk, const char *path, unsigned access,
                              bool is_doubted)
{
    struct library_search *search = walk->search;
    if (strings_contain(&search->seen, path))
        return true;
    AUTO_VIEW struct view links = { 0 };
    AUTO_FREE char *canonical = path[0] == '/' ? view_add_links_to(&links, path) : NULL;
    AUTO(elf_needs_done) struct elf_needs needs = { 0 };
    struct stat status;
    if (!canonical || !read_needs(canonical, &status, &needs) || !needs.is_shared_object)
        return false;

    is_doubted |= processes_can_write(search->processes, canonical);
    for (size_t i = 0; i < links.count; i++)
        is_doubted |= processes_can_write(search->processes, links.regions[i].path);
    is_doubted &= !is_system_library(canonical);
    const struct process *reader = search->reader;
    if (is_doubted && !(reader && process_is_granted(reader, canonical, LISTS_THAT_READ))) {
        if (reader)
            log_warning("%s does not get the library %s: the way to it leads through a place that "
                        "the box can write. Add it to `filesystem.read_file` if it is meant",
                        reader->table->title, canonical);
        return false;
    }

    strings_add(&search->seen, path);
    view_add_all(walk->view, &links);
    if (!is_doubted || !search->maps_its_grants)
        view_add(walk->view, (struct region){ .path = canonical,
                                              .access = ACCESS_STAT | access,
                                              .device = status.st_dev,
                                              .inode = status.st_ino });
    note_needs(walk, path, &needs, is_doubted);
    return true;
}

static void add_library(struct library_walk *walk, const char *name)
{
    if (strchr(name, '/')) {
        add_shared_object(walk, name, ACCESS_READ, strings_contain(&walk->doubted, name));
        return;
    }
    for (size_t i = 0; i < walk->directories.count; i++) {
        const char *directory = walk->directories.items[i];
        AUTO_FREE char *path = path_join(directory, name);
        if (add_shared_object(walk, path, ACCESS_READ, strings_contain(&walk->doubted, directory)))
            return;
    }
    /* The loader picks among these by processor. */
    AUTO_STRINGS struct strings paths = { 0 };
    loader_cache_find(walk->cache, name, &paths);
    for (size_t i = 0; i < paths.count; i++)
        add_shared_object(walk, paths.items[i], ACCESS_READ, false);
}

void view_add_libraries(struct view *view, const char *path, struct library_search *search)
{
    AUTO(elf_needs_done) struct elf_needs needs = { 0 };
    struct stat status;
    if (!read_needs(path, &status, &needs) || !needs.interpreter)
        return;
    if (search->seen.count == 0)
        view_add_host_path(view, LOADER_CACHE,
                           (struct region){ .access = ACCESS_STAT | ACCESS_READ });

    AUTO_CLOSE int cache = open(LOADER_CACHE, O_RDONLY | O_CLOEXEC);
    struct library_walk walk = { .view = view, .search = search, .cache = file_map(cache) };
    bool is_doubted = processes_can_write(search->processes, path);
    note_needs(&walk, path, &needs, is_doubted);
    add_shared_object(&walk, needs.interpreter, ACCESS_READ | ACCESS_EXEC, is_doubted);
    for (size_t i = 0; i < walk.wanted.count; i++)
        add_library(&walk, walk.wanted.items[i]);

    file_unmap(&walk.cache);
    strings_done(&walk.directories);
    strings_done(&walk.wanted);
    strings_done(&walk.doubted);
}
