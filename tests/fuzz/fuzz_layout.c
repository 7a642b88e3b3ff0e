/* A path, resolved in a view with no mounts, for a caller of which this process is the keeper.
 * Whatever is found lies in a tree that the view shows, or is a file that the caller has open. It
 * is never of another process. A first line, if there are two, is the text of the link /tmp/link.
 * In both, @ stands for the caller's id and # for the keeper's. */
#include <fnmatch.h>
#include <sys/ptrace.h>

#include "fuzz.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/wire/loopback.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/names.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/traced/backend.h"
#include "supervisor/traced/traced.h"

static char top[] = "/tmp/box-fuzz-XXXXXX";
static struct view view;
static struct backend_state state = { .network = -1 };
static struct mediator_rules rules;
static struct mediator mediator = {
    .rules = &rules, .view = &view, .backend_state = &state, .uncovered_root = -1
};

static struct caller_cache cache = CALLER_CACHE_INIT;
/* With an errand, the back end is asked whether it still waits. */
static struct caller caller = { .mediator = &mediator, .cache = &cache, .errand = (void *)&cache };

static bool always_waits(const struct caller *asked)
{
    return asked;
}

static int find_descriptor(struct caller *asked, int number)
{
    return traced_find_file(asked, number, NULL);
}

/* It is in /tmp/a, and has that open as 0, and as 1 a directory that the view does not show. */
static pid_t start_caller(int dir)
{
    int gate[2];
    REQUIRE(pipe(gate) == 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(openat(dir, "shared/a", O_PATH), 0);
        dup2(openat(dir, "secret", O_PATH), 1);
        if (fchdir(0) == 0 && close_range(2, ~0U, 0) == 0)
            pause();
        _exit(1);
    }
    close(gate[1]);
    REQUIRE(ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_EXITKILL) == 0);
    REQUIRE(read(gate[0], &(char){ 0 }, 1) == 0 && close(gate[0]) == 0);
    return child;
}

static char *with_ids(struct slice text)
{
    AUTO_BUFFER struct buffer out = buffer_with_limit(MIB);
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '@' || text.ptr[i] == '#')
            buffer_printf(&out, "%d", text.ptr[i] == '@' ? caller_thread(&caller) : getpid());
        else
            buffer_append_byte(&out, text.ptr[i]);
    }
    return string_copy(buffer_string(&out));
}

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
    static const char *const directories[] = { "box",           "box/0",  "box/0/dev",
                                               "box/0/dev/pts", "shared", "shared/a",
                                               "shared/a/b",    "secret", "secret/a" };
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
    mediator.backend.is_waiting = always_waits;
    mediator.backend.copy_descriptor = find_descriptor;
    state.keeper = getpid();
    caller.notification.pid = (uint32_t)start_caller(dir);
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
    AUTO_FREE char *own = string_format("/proc/%d", caller_thread(&caller));
    return path_is_within(host_path, own) && !strstr(host_path, "/net/");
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

    AUTO_FREE char *text = with_ids(take_line(&input)), *link = path_join(top, "shared/link");
    AUTO_FREE char *path = input.len > 0 ? with_ids(input) : string_copy(text);
    unlink(link);
    REQUIRE(symlink(text, link) == 0 || errno == ENOENT || errno == ENAMETOOLONG);
    AUTO_TARGET struct target target = TARGET_INIT;
    char found[PATH_MAX];
    if (!path[0] || strlen(path) >= PATH_MAX)
        return;
    memcpy(target.typed, path, strlen(path) + 1);
    int r = target_find_typed(&caller, (struct path_argument){ .dir = AT_FDCWD }, &target);
    names_release(&caller);
    if (r < 0 || target.fd < 0)
        return;
    REQUIRE(own_fd_describe(target.fd, found) > 0);
    if (!target_has_name(&target)) {
        struct stat program;
        REQUIRE(!target.held && stat("/proc/self/exe", &program) == 0);
        REQUIRE(text_equal(path_last_name(found), "secret") ||
                same_file(&program, &target.status) ||
                strstr(found, ":[")); /* one of its namespaces */
        return;
    }
    REQUIRE(is_shown(found));
    traced_name(&mediator, found);
    REQUIRE(text_equal(found, target.path) || text_equal(target.path, "/dev/pts/ptmx"));
}
