#include "supervisor/state/directory.h"

#include <dirent.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

int directory_list(int dir, struct strings *names)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = or_errno(scandirat(dir, ".", &entries, NULL, NULL));
    for (int i = 0; i < count; i++) {
        if (!text_equal(entries[i]->d_name, ".") && !text_equal(entries[i]->d_name, ".."))
            strings_add(names, entries[i]->d_name);
        free(entries[i]);
    }
    return count < 0 ? count : 0;
}
