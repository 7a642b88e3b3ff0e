#include "supervisor/sandbox/elf_needs.h"

#include <elf.h>
#include <limits.h>
#include <unistd.h>

#include "lib/base/memory.h"

#if defined(__x86_64__)
#define THIS_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define THIS_MACHINE EM_AARCH64
#endif

enum {
    SEGMENTS_MAX = 64,
    DYNAMIC_ENTRIES_MAX = 512
};

/* Returns how many whole elements were read. */
static size_t read_array(int fd, void *elements, size_t size, size_t count, uint64_t offset)
{
    ssize_t len = pread(fd, elements, size * count, (off_t)offset);
    return len < 0 ? 0 : (size_t)len / size;
}

static char *read_string(int fd, uint64_t offset)
{
    char text[PATH_MAX];
    return string_copy_n(text, read_array(fd, text, 1, sizeof(text), offset));
}

static uint64_t offset_of_address(const Elf64_Phdr *segments, size_t count, uint64_t address)
{
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && address - segments[i].p_vaddr < segments[i].p_filesz)
            return segments[i].p_offset + (address - segments[i].p_vaddr);
    return 0;
}

static void read_dynamic(int fd, uint64_t offset, const Elf64_Phdr *segments, size_t segment_count,
                         struct elf_needs *needs)
{
    Elf64_Dyn entries[DYNAMIC_ENTRIES_MAX];
    size_t available = read_array(fd, entries, sizeof(*entries), ARRAY_LEN(entries), offset);
    size_t count = 0;
    uint64_t strings = 0;
    for (; count < available && entries[count].d_tag != DT_NULL; count++)
        if (entries[count].d_tag == DT_STRTAB)
            strings = offset_of_address(segments, segment_count, entries[count].d_un.d_ptr);

    for (size_t i = 0; i < count; i++) {
        Elf64_Sxword tag = entries[i].d_tag;
        if (tag != DT_NEEDED && tag != DT_RUNPATH && tag != DT_RPATH)
            continue;
        AUTO_FREE char *text = read_string(fd, strings + entries[i].d_un.d_val);
        if (tag == DT_NEEDED)
            strings_add(&needs->libraries, text);
        else
            strings_split(&needs->search_path, text, ':');
    }
}

bool elf_needs_read(int fd, struct elf_needs *needs)
{
    Elf64_Ehdr header;
    if (read_array(fd, &header, sizeof(header), 1, 0) != 1 ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != THIS_MACHINE || header.e_phnum > SEGMENTS_MAX)
        return false;
    needs->is_shared_object = header.e_type == ET_DYN;

    Elf64_Phdr segments[SEGMENTS_MAX];
    size_t count = read_array(fd, segments, sizeof(*segments), header.e_phnum, header.e_phoff);
    bool has_dynamic = false;
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_INTERP && !needs->interpreter)
            needs->interpreter = read_string(fd, segments[i].p_offset);
        if (segments[i].p_type == PT_DYNAMIC && !has_dynamic)
            read_dynamic(fd, segments[i].p_offset, segments, count, needs);
        has_dynamic |= segments[i].p_type == PT_DYNAMIC;
    }
    return true;
}

void elf_needs_done(struct elf_needs *needs)
{
    free(needs->interpreter);
    strings_done(&needs->libraries);
    strings_done(&needs->search_path);
}

/* The format that ldconfig has written since glibc 2.32. Strings are offsets into the file. */
struct cache_header {
    char magic[20];
    uint32_t entry_count;
    uint32_t unused[6];
};

struct cache_entry {
    int32_t flags;
    uint32_t name;
    uint32_t path;
    uint32_t unused[3];
};

static const char *cache_string(struct slice cache, uint32_t offset)
{
    struct slice skipped, text;
    if (!slice_take(&cache, offset, &skipped) || !slice_take_until(&cache, '\0', &text))
        return "";
    return (const char *)text.ptr;
}

void loader_cache_find(struct slice cache, const char *name, struct strings *paths)
{
    struct slice rest = cache, bytes;
    struct cache_header header;
    if (!slice_take(&rest, sizeof(header), &bytes))
        return;
    memcpy(&header, bytes.ptr, sizeof(header));
    if (memcmp(header.magic, "glibc-ld.so.cache1.1", sizeof(header.magic)) != 0)
        return;

    struct cache_entry entry;
    for (uint32_t i = 0; i < header.entry_count && slice_take(&rest, sizeof(entry), &bytes); i++) {
        memcpy(&entry, bytes.ptr, sizeof(entry));
        if (strcmp(cache_string(cache, entry.name), name) == 0)
            strings_add(paths, cache_string(cache, entry.path));
    }
}
