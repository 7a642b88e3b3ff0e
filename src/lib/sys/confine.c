#include "lib/sys/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/base/file.h"

/* Every right of Landlock's first version. Truncation, which came later, is left to the filter. */
#define ALL_FILE_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)

int confine_capabilities(uint32_t mask)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = { { mask, .permitted = mask } };
    return or_errno(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
               ?: or_errno(syscall(SYS_capset, &header, kept));
}

void confine_allow_reading(int ruleset, int dir, const char *path, bool lists)
{
    AUTO_CLOSE int fd = openat(dir, path, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = {
        LANDLOCK_ACCESS_FS_READ_FILE | (lists ? LANDLOCK_ACCESS_FS_READ_DIR : 0), fd
    };
    if (fd >= 0)
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static int restrict_files(void (*allow_files)(int ruleset))
{
    struct landlock_ruleset_attr handled = { .handled_access_fs = ALL_FILE_RIGHTS };
    AUTO_CLOSE int ruleset =
        or_errno(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0));
    if (ruleset >= 0 && allow_files)
        allow_files(ruleset);
    return ruleset < 0 ? ruleset : or_errno(syscall(SYS_landlock_restrict_self, ruleset, 0));
}

int confine_process(const char *name, void (*allow_files)(int ruleset), struct sock_fprog filter,
                    struct error *err)
{
    int r = or_errno(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)) ?: confine_capabilities(0);
    if (r < 0)
        return error_system(err, r, "%s cannot drop its privileges", name);
    r = restrict_files(allow_files);
    if (r < 0)
        return error_system(err, r, "%s cannot confine itself with Landlock", name);
    r = or_errno(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
    return r < 0 ? error_system(err, r, "%s cannot confine itself with seccomp", name) : 0;
}
