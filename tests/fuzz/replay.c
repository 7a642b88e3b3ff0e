/* Runs a target on each file of a folder, and on each prefix of that file. */
#include <dirent.h>

#include "fuzz.h"
#include "lib/base/file.h"

enum {
    PREFIX_BYTES_MAX = 2048
};

static void run_on_copy(const struct buffer *content, size_t len)
{
    AUTO_FREE uint8_t *copy = memory_zeroed(len ? len : 1, 1);
    memcpy(copy, buffer_string(content), len);
    fuzz(slice_of(copy, len));
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    DIR *folder = opendir(argv[1]);
    REQUIRE(folder);
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        fprintf(stderr, "%s\n", entry->d_name);
        AUTO_OUTPUT(content);
        REQUIRE(file_read(dirfd(folder), entry->d_name, &content) >= 0);
        run_on_copy(&content, content.len);
        for (size_t len = 0; len < content.len && len < PREFIX_BYTES_MAX; len++)
            run_on_copy(&content, len);
        count++;
    }
    closedir(folder);
    REQUIRE(count > 0);
    return 0;
}
