/* A program that the workload may have written, or the loader's cache. Every string that comes out
 * is in the input. */
#include <sys/mman.h>

#include "fuzz.h"
#include "lib/base/file.h"
#include "supervisor/sandbox/elf_needs.h"

static void require_in_input(const char *text, struct slice input)
{
    REQUIRE(!*text || memmem(input.ptr, input.len, text, strlen(text)));
}

static void require_all_in_input(const struct strings *list, struct slice input)
{
    for (size_t i = 0; i < list->count; i++)
        require_in_input(list->items[i], input);
}

void fuzz(struct slice input)
{
    AUTO_CLOSE int fd = memfd_create("program", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && file_write_all(fd, input) >= 0);
    AUTO(elf_needs_done) struct elf_needs needs = { 0 };
    if (elf_needs_read(fd, &needs)) {
        require_in_input(needs.interpreter ? needs.interpreter : "", input);
        require_all_in_input(&needs.libraries, input);
        require_all_in_input(&needs.search_path, input);
    }
    AUTO_STRINGS struct strings paths = { 0 };
    loader_cache_find(input, "libc.so.6", &paths);
    require_all_in_input(&paths, input);
}
