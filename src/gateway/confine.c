#include "gateway/confine.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/string_list.h"
#include "lib/seccomp/table.h"

/* Every right of Landlock's first version. Truncation, which came later, is left to the filter. */
#define ALL_FILE_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)

/* A rule follows an inode, and the resolver's files are replaced whenever a VPN comes up, so these
 * are directories. The libraries are for NSS modules. */
static const char *const readable_trees[] = {
    "/etc",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share/ca-certificates",
    "/usr/local/share/ca-certificates",
    "/usr/share/pki",
    "/var/lib/ca-certificates",
#ifdef __SANITIZE_ADDRESS__
    "/proc",
#endif
};

/* What does not exist cannot be needed. */
static void allow_reading(int ruleset, int dir, const char *path)
{
    AUTO_CLOSE int fd = openat(dir, path, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = { .allowed_access = LANDLOCK_ACCESS_FS_READ_FILE,
                                               .parent_fd = fd };
    if (fd >= 0)
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* The entries of a certificate directory are often links to somewhere else. */
static void allow_certificate_directory(int ruleset, const char *path)
{
    allow_reading(ruleset, AT_FDCWD, path);
    DIR *dir = opendir(path);
    if (!dir)
        return;
    struct stat status;
    for (struct dirent *entry; (entry = readdir(dir));)
        if (entry->d_type != DT_REG && fstatat(dirfd(dir), entry->d_name, &status, 0) == 0 &&
            S_ISREG(status.st_mode))
            allow_reading(ruleset, dirfd(dir), entry->d_name);
    closedir(dir);
}

static void allow_operators_roots(int ruleset)
{
    const char *file = getenv("SSL_CERT_FILE"), *list = getenv("SSL_CERT_DIR");
    if (file)
        allow_reading(ruleset, AT_FDCWD, file);
    AUTO_STRINGS struct strings directories = { 0 };
    if (list)
        strings_split(&directories, list, ':');
    for (size_t i = 0; i < directories.count; i++)
        allow_certificate_directory(ruleset, directories.items[i]);
}

static int restrict_files(void)
{
    struct landlock_ruleset_attr handled = { .handled_access_fs = ALL_FILE_RIGHTS };
    AUTO_CLOSE int ruleset =
        or_errno(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0));
    if (ruleset < 0)
        return ruleset;
    for (size_t i = 0; i < ARRAY_LEN(readable_trees); i++)
        allow_reading(ruleset, AT_FDCWD, readable_trees[i]);
    AUTO_FREE char *resolver_file = realpath("/etc/resolv.conf", NULL);
    if (resolver_file) {
        AUTO_FREE char *parent = path_parent(resolver_file);
        allow_reading(ruleset, AT_FDCWD, parent);
    }
    allow_operators_roots(ruleset);
    return or_errno(syscall(SYS_landlock_restrict_self, ruleset, 0));
}

static int drop_privileges(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    return or_errno(syscall(SYS_capset, &header, none));
}

int confine_self(struct error *err)
{
    int r = drop_privileges();
    if (r < 0)
        return error_system(err, r, "the gateway cannot drop its privileges");
    r = restrict_files();
    if (r < 0)
        return error_system(err, r, "the gateway cannot confine itself with Landlock");
    struct sock_fprog filter = filter_program(0);
    r = or_errno(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
    if (r < 0)
        return error_system(err, r, "the gateway cannot confine itself with seccomp");
    return 0;
}
