/* What a dynamically linked program asks of the loader. The file may be the workload's own. */
#pragma once

#include "lib/base/slice.h"
#include "lib/base/string_list.h"

struct elf_needs {
    bool is_shared_object; /* or a position-independent program */
    char *interpreter;
    struct strings libraries;
    struct strings search_path; /* DT_RUNPATH and DT_RPATH, with $ORIGIN as it is written */
};

/* False unless `fd` is a 64-bit ELF file for this machine. */
bool elf_needs_read(int fd, struct elf_needs *needs) MUST_CHECK;
void elf_needs_done(struct elf_needs *needs);

/* Adds each path that the content of /etc/ld.so.cache gives for the library `name`. */
void loader_cache_find(struct slice cache, const char *name, struct strings *paths);
