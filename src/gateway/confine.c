#include "gateway/confine.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/string_list.h"
#include "lib/seccomp/table.h"
#include "lib/sys/confine.h"
#include "lib/sys/directory.h"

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

/* The entries of a certificate directory are often links to somewhere else. */
static void allow_certificate_directory(int ruleset, const char *path)
{
    confine_allow_reading(ruleset, AT_FDCWD, path, false);
    AUTO_DIRECTORY DIR *dir = opendir(path);
    struct stat status;
    for (const struct dirent *entry; (entry = directory_next(dir));)
        if (entry->d_type != DT_REG && fstatat(dirfd(dir), entry->d_name, &status, 0) == 0 &&
            S_ISREG(status.st_mode))
            confine_allow_reading(ruleset, dirfd(dir), entry->d_name, false);
}

static void allow_operators_roots(int ruleset)
{
    const char *file = getenv("SSL_CERT_FILE"), *list = getenv("SSL_CERT_DIR");
    if (file)
        confine_allow_reading(ruleset, AT_FDCWD, file, false);
    AUTO_STRINGS struct strings directories = { 0 };
    strings_split(&directories, list ?: "", ':');
    for (size_t i = 0; i < directories.count; i++)
        allow_certificate_directory(ruleset, directories.items[i]);
}

static void allow_files(int ruleset)
{
    for (size_t i = 0; i < ARRAY_LEN(readable_trees); i++)
        confine_allow_reading(ruleset, AT_FDCWD, readable_trees[i], false);
    AUTO_FREE char *resolver_file = realpath("/etc/resolv.conf", NULL);
    if (resolver_file) {
        AUTO_FREE char *parent = path_parent(resolver_file);
        confine_allow_reading(ruleset, AT_FDCWD, parent, false);
    }
    allow_operators_roots(ruleset);
}

int confine_self(struct error *err)
{
    return confine_process("the gateway", allow_files, filter_program(0), err);
}
