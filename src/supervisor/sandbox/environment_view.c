#include "supervisor/sandbox/environment_view.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/paths.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/directory.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/sandbox/process_view.h"
#include "supervisor/sandbox/system_view.h"

enum {
    PUBLIC_DEPTH_MAX = 16, /* what lies deeper in a folder of /etc is left out */
    PACKAGE_LINK_DEPTH = 2,
    JAVA_LINK_DEPTH = 6,
};

/* Read by their own names, with no link from /usr. None is a place for a secret. */
static const char settings_read_directly[] =
    "ImageMagick-6 ImageMagick-7 ccache.conf chromium chromium.d debian_version dotnet dpkg "
    "fedora-release fonts gai.conf gdb groff host.conf inputrc iproute2 ld.so.conf ld.so.conf.d "
    "locale.alias lsb-release magic magic.mime man_db.conf manpath.config ocamlfind.conf papersize "
    "perl php python3 shells terminfo texmf timezone";

/* Indexes of what is in /usr, and what runtimes ask about the hardware. */
static const char *const system_records[] = {
    "/var/lib/dpkg",
    "/var/lib/rpm",
    "/var/lib/ghc",
    "/var/lib/texmf",
    "/var/cache/fontconfig",
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
    "/sys/kernel/mm/transparent_hugepage",
};

/* Adds canonical `path`, less whatever in it only some users may read: as root, Box could. Returns
 * whether that is all of it. */
static bool add_public_part(struct view *view, const char *path, int depth)
{
    struct stat status;
    char link[PATH_MAX];
    if (link_read(AT_FDCWD, path, link) > 0) {
        view_add_link(view, path, link);
        return true;
    }
    if (depth > PUBLIC_DEPTH_MAX || !path_is_public(path) || stat(path, &status) < 0 ||
        (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)))
        return false;

    AUTO_VIEW struct view parts = { 0 };
    AUTO_DIRECTORY DIR *directory = opendir(path);
    bool is_whole = true;
    for (const struct dirent *entry; (entry = directory_next(directory));) {
        AUTO_FREE char *inner = path_join(path, entry->d_name);
        is_whole &= add_public_part(&parts, inner, depth + 1);
    }
    if (!is_whole)
        view_add_all(view, &parts);
    view_add(view, (struct region){ .path = (char *)path,
                                    .kind = is_whole ? REGION_HOST : REGION_EMPTY,
                                    .is_directory = S_ISDIR(status.st_mode),
                                    .access = ACCESS_READ_TREE });
    return is_whole;
}

static void add_setting(struct view *view, const char *spelled)
{
    AUTO_FREE char *path = view_add_links_to(view, spelled);
    /* systemd links to this one, where proxy passwords are kept. */
    if (path && path_is_beneath(path, "/etc") && !text_equal(path, "/etc/environment") &&
        !path_is_within(path, "/etc/ssl") && !path_is_within(path, "/etc/pki"))
        add_public_part(view, path, 0);
}

static void add_link_targets(struct view *view, const char *path, int depth)
{
    AUTO_DIRECTORY DIR *directory = opendir(path);
    for (const struct dirent *entry; (entry = directory_next(directory));) {
        if (entry->d_type == DT_REG || (entry->d_type == DT_DIR && depth == 1))
            continue;
        AUTO_FREE char *inner = path_join(path, entry->d_name);
        char link[PATH_MAX];
        if (link_read(AT_FDCWD, inner, link) > 0) {
            if (strstr(link, "/etc/"))
                add_setting(view, inner);
        } else if (depth > 1) {
            add_link_targets(view, inner, depth - 1);
        }
    }
}

/* Searching all of /usr for links takes most of a second. A package whose settings are in /etc/NAME
 * links to them from a folder of the same name, and Java from its own. */
void view_add_system_settings(struct view *view)
{
    static const char *const homes[] = { "/usr/lib", "/usr/lib64", "/usr/share" };
    AUTO_DIRECTORY DIR *etc = opendir("/etc");
    for (const struct dirent *entry; (entry = directory_next(etc));) {
        for (size_t i = 0; entry->d_type != DT_REG && i < ARRAY_LEN(homes); i++) {
            AUTO_FREE char *package = path_join(homes[i], entry->d_name);
            add_link_targets(view, package, PACKAGE_LINK_DEPTH);
        }
    }
    add_link_targets(view, "/usr/lib/jvm", JAVA_LINK_DEPTH);

    AUTO_STRINGS struct strings names = { 0 };
    strings_split(&names, settings_read_directly, ' ');
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join("/etc", names.items[i]);
        add_setting(view, path);
    }
    for (size_t i = 0; i < ARRAY_LEN(system_records); i++)
        view_add_host_path(view, system_records[i], (struct region){ .access = ACCESS_READ_TREE });
}

void view_add_operator_terminal(struct view *view)
{
    char path[PATH_MAX];
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR && ttyname_r(fd, path, sizeof(path)) == 0) {
            view_add_borrowed(view, "/dev/console", path, ACCESS_READ | ACCESS_WRITE);
            return;
        }
    }
}

void view_add_toolchains(struct view *view, const struct processes *processes)
{
    for (size_t i = 0; i < processes->toolchain_count; i++) {
        const struct toolchain *toolchain = &processes->toolchains[i];
        struct stat status;
        if (!toolchain->canonical || stat(toolchain->canonical, &status) < 0)
            continue;
        free(view_add_links_to(view, toolchain->entry->path));
        if (path_is_within(toolchain->canonical, "/etc"))
            add_public_part(view, toolchain->canonical, 0);
        else
            view_add(view, (struct region){ .path = toolchain->canonical,
                                            .is_directory = S_ISDIR(status.st_mode),
                                            .access = ACCESS_READ_TREE | ACCESS_EXEC });
    }
}

static void alias_programs_in(struct view *view, const struct runtime *runtime, const char *path)
{
    AUTO_LIBRARY_SEARCH struct library_search search = { .processes = runtime->processes };
    AUTO_FREE char *command_alias = path_join(runtime->box_dir->bin.path, ANY_PROGRAM_ALIAS);
    AUTO_DIRECTORY DIR *directory = opendir(path);
    for (const struct dirent *entry; (entry = directory_next(directory));) {
        AUTO_FREE char *program = path_join(path, entry->d_name);
        /* An agent asks these about its own children, whose numbers mean nothing among the
         * commands. */
        AUTO_FREE char *own =
            text_is_one_of(entry->d_name, "ps pgrep pkill kill") && path_is_within(path, "/usr")
                ? realpath(program, NULL)
                : NULL;
        if (own)
            view_add_program(view, &(struct program_file){ program, own }, &search);
        /* view_add_agent() has made these two aliases of their own. */
        else if (entry->d_type != DT_DIR && !text_is_one_of(entry->d_name, "sh bash"))
            view_add_link(view, program, command_alias);
    }
}

static bool is_shown_to_commands(const struct processes *processes, const char *path)
{
    for (size_t i = 0; i < processes->toolchain_count; i++)
        if (processes->toolchains[i].canonical &&
            path_is_within(path, processes->toolchains[i].canonical))
            return true;
    return path_is_within(path, "/usr") || text_equal(path, "/bin") || text_equal(path, "/sbin");
}

void view_add_program_aliases(struct view *view, const struct runtime *runtime)
{
    AUTO_STRINGS struct strings directories = { 0 }, done = { 0 };
    strings_split(&directories, runtime->processes->agent.search_path, ':');
    /* Scripts name /usr/bin/env whatever PATH is. */
    strings_add(&directories, "/usr/bin");
    for (size_t i = 0; i < directories.count; i++) {
        const char *spelled = directories.items[i];
        AUTO_FREE char *path = spelled[0] == '/' ? realpath(spelled, NULL) : NULL;
        if (!path || !is_shown_to_commands(runtime->processes, path))
            continue;
        free(view_add_links_to(view, spelled));
        if (!strings_contain(&done, path))
            alias_programs_in(view, runtime, path);
        strings_add(&done, path);
    }
}
