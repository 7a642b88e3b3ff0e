/* A path, resolved in a view with no mounts. Whatever is found lies in a tree that the view shows,
 * and is never of a process: this one is nobody's keeper. A first line, if there are two, is the
 * text of the link /tmp/link. */
#include <fnmatch.h>

#include "fuzz.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/wire/loopback.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/traced/backend.h"
#include "supervisor/traced/traced.h"

static char top[] = "/tmp/box-fuzz-XXXXXX";
static struct view view;
static struct backend_state state = { .keeper = INT_MAX, .network = -1 };
static struct mediator_rules rules;
static struct mediator mediator = {
    .rules = &rules, .view = &view, .backend_state = &state, .uncovered_root = -1
};

static void clean_up(void)
{
    file_remove_tree(top);
}

static void add(const char *path, enum region_kind kind, const char *source)
{
    view_add(&view, (struct region){ .path = (char *)path,
                                     .kind = kind,
                                     .source = (char *)source,
                                     .is_directory = !source,
                                     .access = ACCESS_STAT | ACCESS_READ });
}

static void set_up(void)
{
    static const char *const directories[] = { "box",    "box/0",    "box/0/dev",  "box/0/dev/pts",
                                               "shared", "shared/a", "shared/a/b", "secret" };
    REQUIRE(mkdtemp(top) && atexit(clean_up) == 0);
    AUTO_CLOSE int dir = open(top, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < ARRAY_LEN(directories); i++)
        REQUIRE(mkdirat(dir, directories[i], 0700) == 0);
    REQUIRE(symlinkat("/proc/self/fd", dir, "box/0/dev/fd") == 0 &&
            symlinkat("../../secret", dir, "shared/a/out") == 0);
    add("/tmp", REGION_SHARED, NULL);
    add("/proc", REGION_PROC, NULL);
    add("/usr/bin", REGION_HOST, NULL);
    add("/dev/pts", REGION_TERMINALS, NULL);
    add("/dev/null", REGION_BORROWED, "/dev/null");
    add("/dev/fd", REGION_LINK, "/proc/self/fd");
    view_finish(&view, LANDLOCK_ABI_REFER);
    AUTO_FREE char *directory = path_join(top, "box");
    layout_init(&state.layout, &view, directory);
    mediator.backend = traced_mediator_backend;
}

static bool is_shown(const char *host_path)
{
    static const char *const patterns[] = { "/usr/bin",       "/usr/bin/*",     "/dev/null",
                                            "/dev/*ptmx",     "/proc",          "/proc/[a-z]*",
                                            "/tmp/*/box/0",   "/tmp/*/box/0/*", "/tmp/*/shared",
                                            "/tmp/*/shared/*" };
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
        if (fnmatch(patterns[i], host_path, 0) == 0)
            return true;
    return false;
}

void fuzz(struct slice input)
{
    if (view.count == 0)
        set_up();
    struct sockaddr_un name = { 0 };
    memcpy(name.sun_path, input.ptr,
           input.len < sizeof(name.sun_path) ? input.len : sizeof(name.sun_path));
    union loopback_address address;
    REQUIRE(!loopback_parse_name(&name, &address) || address.any.sa_family == AF_INET ||
            address.any.sa_family == AF_INET6);

    AUTO_FREE char *text = string_of(take_line(&input)), *link = path_join(top, "shared/link");
    AUTO_FREE char *path = input.len > 0 ? string_of(input) : string_copy(text);
    unlink(link);
    REQUIRE(symlink(text, link) == 0 || errno == ENOENT || errno == ENAMETOOLONG);
    AUTO_TARGET struct target target = TARGET_INIT;
    char found[PATH_MAX];
    if (target_find_from_root(&mediator, path, &target) < 0 || target.fd < 0)
        return;
    REQUIRE(own_fd_describe(target.fd, found) > 0 && is_shown(found));
    traced_name(&mediator, found);
    REQUIRE(text_equal(found, target.path) || text_equal(target.path, "/dev/pts/ptmx"));
}
