#include "supervisor/files/probes.h"

#include <fnmatch.h>
#include <stddef.h>

#include "lib/base/macros.h"

static const struct {
    const char *program, *path;
} start_up_probes[] = {
    { "curl", "*/.curlrc" },
    { "curl", "*/.config/curlrc" },
    { "curl", "*/ldaprc" },
    { "curl", "*/.ldaprc" },
    { "jq", "*/.jq" },
    { "jq", "*/.jq/*" },
    { "file", "*/.magic*" },
    { "python*", "*/.local/lib/python*" },
    { "python*", "*/.python_history*" },
    { "python*", "*/.inputrc" },
    { "bash", "*/.inputrc" },
    { "*", "*/.terminfo" },
    { "*", "*/.terminfo/*" },
    { "rg", "*/.gitconfig" },
    { "rg", "*/.config/git/*" },
    { "rg", "*/.git" },
    { "rg", "*/.git/info/exclude" },
    { "rg", "*/.jj" },
    { "rg", "*/.gitignore" },
    { "rg", "*/.ignore" },
    { "rg", "*/.rgignore" },
};

bool is_start_up_probe(const char *program, const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(start_up_probes); i++)
        if (fnmatch(start_up_probes[i].program, program, 0) == 0 &&
            fnmatch(start_up_probes[i].path, path, 0) == 0)
            return true;
    return false;
}
