/* Finds a program's shared libraries as ld.so(8) would, without running anything. This parses ELF
 * files in the supervisor, so it is done only before the workload starts. */
#pragma once

#include "config/process.h"
#include "lib/view/view.h"

/* Shared by the programs of one view. */
struct library_search {
    const struct processes *processes;
    const struct process *reader; /* whose grants may cover a library; NULL for the shell */
    bool maps_its_grants;         /* a tool does, so a granted library needs no region */
    struct strings seen;
};

static inline void library_search_done(struct library_search *search)
{
    strings_done(&search->seen);
}
#define AUTO_LIBRARY_SEARCH AUTO(library_search_done)

/* Adds the loader and the shared libraries that the ELF program at canonical `path` needs. Other
 * files add nothing. */
void view_add_libraries(struct view *view, const char *path, struct library_search *search);
