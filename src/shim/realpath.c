/* Loaded into every dynamically linked program. realpath() asks about each name of a path in turn,
 * and a compiler calls it for every place where a header might be. Where each of those calls would
 * be trapped, Box can often answer for the whole path at once. */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "lib/wire/shell_call.h"

/* Before glibc 2.36, dlsym would find an old version of realpath that takes no NULL. */
char *own_realpath(const char *path, char *resolved, size_t room) __asm__("__realpath_chk");

char *wrapped_realpath(const char *path, char *resolved) __asm__("realpath");
char *wrapped_realpath(const char *path, char *resolved)
{
    int saved_errno = errno;
    int missing_len = path ? prctl(SHELL_CALL_OPTION, SHELL_CALL_IS_CANONICAL, path, 0, 0) : -1;
    errno = saved_errno;
    if (missing_len < 0)
        return own_realpath(path, resolved, PATH_MAX);
    if (missing_len == 0)
        return resolved ? memmove(resolved, path, strlen(path) + 1) : strdup(path);
    /* The C library leaves there the part of the path that is missing. */
    if (resolved)
        ((char *)memmove(resolved, path, (size_t)missing_len))[missing_len] = '\0';
    errno = ENOENT;
    return NULL;
}
