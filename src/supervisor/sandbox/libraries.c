/* Finds a program's shared libraries as ld.so(8) would, without running anything. The workload may
 * have written the program, so only shared objects are ever added on its word. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/sandbox/elf_needs.h"
#include "supervisor/sandbox/host_path.h"

#define LOADER_CACHE "/etc/ld.so.cache"

enum {
    LIBRARIES_MAX = 2048,
    SEARCH_PATH_MAX = 256
};

struct search {
    struct view *view;
    struct strings *seen; /* spelled paths already added */
    struct slice cache;
    struct strings directories; /* from every object met so far */
    struct strings wanted;      /* library names, in the order met */
};

static bool read_needs(const char *path, struct elf_needs *needs)
{
    struct stat status;
    if (path[0] != '/' || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd >= 0 && elf_needs_read(fd, needs);
}

static void note_needs(struct search *search, const char *path, const struct elf_needs *needs)
{
    AUTO_FREE char *origin = path_parent(path);
    for (size_t i = 0; i < needs->search_path.count; i++) {
        struct slice rest = slice_of_string(needs->search_path.items[i]);
        bool is_relative =
            slice_skip_prefix(&rest, "$ORIGIN") || slice_skip_prefix(&rest, "${ORIGIN}");
        AUTO_FREE char *directory = string_format("%s%s", is_relative ? origin : "", rest.ptr);
        if (search->directories.count < SEARCH_PATH_MAX &&
            !strings_contain(&search->directories, directory))
            strings_add(&search->directories, directory);
    }
    for (size_t i = 0; i < needs->libraries.count && search->wanted.count < LIBRARIES_MAX; i++)
        if (!strings_contain(&search->wanted, needs->libraries.items[i]))
            strings_add(&search->wanted, needs->libraries.items[i]);
}

static bool add_shared_object(struct search *search, const char *path, unsigned access)
{
    if (strings_contain(search->seen, path))
        return true;
    AUTO(elf_needs_done) struct elf_needs needs = { 0 };
    if (!read_needs(path, &needs) || !needs.is_shared_object)
        return false;
    strings_add(search->seen, path);
    view_add_host_path(search->view, path, (struct region){ .access = ACCESS_STAT | access });
    note_needs(search, path, &needs);
    return true;
}

static void add_library(struct search *search, const char *name)
{
    if (strchr(name, '/')) {
        add_shared_object(search, name, ACCESS_READ);
        return;
    }
    for (size_t i = 0; i < search->directories.count; i++) {
        AUTO_FREE char *path = path_join(search->directories.items[i], name);
        if (add_shared_object(search, path, ACCESS_READ))
            return;
    }
    /* The loader picks among these by processor. */
    AUTO_STRINGS struct strings paths = { 0 };
    loader_cache_find(search->cache, name, &paths);
    for (size_t i = 0; i < paths.count; i++)
        add_shared_object(search, paths.items[i], ACCESS_READ);
}

static struct slice map_cache(void)
{
    AUTO_CLOSE int fd = open(LOADER_CACHE, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return slice_of(NULL, 0);
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    return bytes == MAP_FAILED ? slice_of(NULL, 0) : slice_of(bytes, (size_t)status.st_size);
}

void view_add_libraries(struct view *view, const char *path, struct strings *seen)
{
    AUTO(elf_needs_done) struct elf_needs needs = { 0 };
    if (!read_needs(path, &needs) || !needs.interpreter)
        return;
    if (seen->count == 0)
        view_add_host_path(view, LOADER_CACHE,
                           (struct region){ .access = ACCESS_STAT | ACCESS_READ });

    struct search search = { .view = view, .seen = seen, .cache = map_cache() };
    note_needs(&search, path, &needs);
    add_shared_object(&search, needs.interpreter, ACCESS_READ | ACCESS_EXEC);
    for (size_t i = 0; i < search.wanted.count; i++)
        add_library(&search, search.wanted.items[i]);

    if (search.cache.ptr)
        munmap((void *)search.cache.ptr, search.cache.len);
    strings_done(&search.directories);
    strings_done(&search.wanted);
}
