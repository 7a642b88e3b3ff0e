/* A write to a file with hard links changes each of its names, and no call tells what they are. So
 * the first such write of a run searches the workspace. Programs hardly ever make one. */
#include <fts.h>
#include <search.h>

#include "lib/base/memory.h"
#include "supervisor/journal/state.h"

struct linked_file {
    uint64_t inode;
    struct strings paths;
};

static int compare_inodes(const void *a, const void *b)
{
    uint64_t x = ((const struct linked_file *)a)->inode, y = ((const struct linked_file *)b)->inode;
    return (x > y) - (x < y);
}

static struct linked_file *find(struct journal *journal, uint64_t inode)
{
    void *node = tfind(&(struct linked_file){ .inode = inode }, &journal->linked, compare_inodes);
    return node ? *(struct linked_file **)node : NULL;
}

static void search(struct journal *journal)
{
    FTS *walk = fts_open((char *[]){ journal->workspace_path, NULL },
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    size_t count = 0;
    for (const FTSENT *found; walk && count < JOURNAL_PATHS_MAX && (found = fts_read(walk));) {
        if (found->fts_info != FTS_F || found->fts_statp->st_nlink == 1)
            continue;
        struct linked_file *file = find(journal, found->fts_statp->st_ino);
        if (!file) {
            file = NEW(struct linked_file);
            file->inode = found->fts_statp->st_ino;
            tsearch(file, &journal->linked, compare_inodes);
        }
        strings_add(&file->paths, found->fts_path);
        count++;
    }
    if (walk)
        fts_close(walk);
    journal->has_searched = true;
}

struct strings *other_names_find(struct journal *journal, const struct file_state *file)
{
    /* The run has given these every name that they have gained. */
    const struct kept_path *original = find_original(journal, file);
    struct file_state run;
    if (!S_ISREG(file->mode) || file->links < 2 || (original && original->before.links == 1) ||
        (file_state_of(journal->run, &run) == 0 && file->born_ns > run.born_ns && run.born_ns > 0))
        return NULL;
    if (!journal->has_searched)
        search(journal);
    struct linked_file *linked = find(journal, file->inode);
    return linked ? &linked->paths : NULL;
}

static void linked_file_free(void *file)
{
    strings_done(&((struct linked_file *)file)->paths);
    free(file);
}

void other_names_free(struct journal *journal)
{
    tdestroy(journal->linked, linked_file_free);
}
