#include "config/protected.h"

#include <pwd.h>
#include <unistd.h>

#include "config/paths.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define PATHS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const char system_root[] = "a system root is never a grantable tree";
static const char hashes[] = "it holds the system password hashes";
static const char privilege[] = "it decides who may hold privilege";
static const char credentials[] = "it holds the machine's own credentials";

/* The macOS paths are here so that a file is refused alike everywhere. */
static const struct protected_paths {
    const char *const *paths;
    bool overlap;           /* also whatever is above or below */
    unsigned allowed_lists; /* a bit for each enum grant_list */
    const char *reason;
} refusals[] = {
    { PATHS("/"), false, 0, "the whole filesystem is never a grantable tree" },
    { PATHS("/home", "/Users"), false, 0, "the home namespace is never a grantable tree" },
    { PATHS("/bin", "/boot", "/dev", "/etc", "/opt", "/proc", "/root", "/run", "/sbin", "/srv",
            "/sys", "/usr", "/usr/bin", "/usr/local", "/usr/sbin", "/usr/share", "/var", "/Library",
            "/System", "/opt/homebrew", "/private", "/private/etc", "/private/var"),
      false, 0, system_root },
    { PATHS("/tmp", "/private/tmp"), false, 1U << LIST_METADATA, system_root },
    { PATHS("/lib", "/lib64", "/usr/lib", "/usr/lib64"), false, 1U << LIST_READ,
      "the loader's library directory can be granted only to `read`" },
    { PATHS("/etc/shadow", "/etc/gshadow", "/etc/shadow-", "/etc/gshadow-", "/etc/master.passwd",
            "/private/etc/master.passwd"),
      false, 0, hashes },
    { PATHS("/var/db/dslocal", "/private/var/db/dslocal"), true, 0, hashes },
    { PATHS("/etc/sudoers", "/private/etc/sudoers"), false, 0, privilege },
    { PATHS("/etc/sudoers.d", "/private/etc/sudoers.d",
            "/Library/Application Support/com.apple.TCC"),
      true, 0, privilege },
    { PATHS("/var/db/SystemKey", "/private/var/db/SystemKey"), false, 0, credentials },
    { PATHS("/Library/Keychains"), true, 0, credentials },
};

static const char *const store_names[] = {
    ".aws",
    ".ssh",
    ".gnupg",
    ".netrc",
    ".docker",
    ".kube",
    ".config/gcloud",
    ".config/google-chrome",
    ".mozilla",
    "Library/Keychains",
    "Library/Application Support/Google/Chrome",
    "Library/Application Support/Firefox",
};

const char *protected_system_reason(const char *path, enum grant_list list)
{
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++) {
        const struct protected_paths *refusal = &refusals[i];
        if (refusal->allowed_lists & (1U << list))
            continue;
        for (const char *const *other = refusal->paths; *other; other++)
            if (refusal->overlap ? path_overlaps(path, *other) : text_equal(path, *other))
                return refusal->reason;
    }
    return NULL;
}

void credential_stores_find(const struct config *config, struct strings *stores)
{
    const struct passwd *user = getpwuid(geteuid());
    const char *spellings[] = { config->home, config->home_as_given, user ? user->pw_dir : "" };
    AUTO_STRINGS struct strings homes = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        AUTO_FREE char *home = path_tidy(spellings[i]);
        if (spellings[i][0] == '/')
            strings_add_once(&homes, home);
    }
    for (size_t home = 0; home < homes.count; home++) {
        for (size_t i = 0; i < ARRAY_LEN(store_names); i++) {
            AUTO_FREE char *store = path_join(homes.items[home], store_names[i]);
            /* A store is often a link into a repository of dotfiles. */
            AUTO_FREE char *resolved = path_resolve_existing(store);
            strings_add_once(stores, store);
            strings_add_once(stores, resolved);
        }
    }
}

const char *credential_store_beneath(const struct strings *stores, const char *path)
{
    for (size_t i = 0; i < stores->count; i++)
        if (path_is_beneath(stores->items[i], path))
            return stores->items[i];
    return NULL;
}
