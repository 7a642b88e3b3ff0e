/* The path resolver, on a scratch directory as the view's root. The caller is a thread of this
 * process, held in a trapped call. */
#include <linux/filter.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "supervisor/files/names.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/files/target.h"
#include "unit.h"

enum {
    TREES = 60,
    ENTRIES_PER_TREE = 40,
    PATHS_PER_TREE = 300,
};

static char scratch[] = "/var/tmp/box-target-XXXXXX";
static struct view view;
static struct mediator_rules rules;
static struct mediator mediator = { .rules = &rules, .view = &view, .root = -1 };
static struct caller_cache cache = CALLER_CACHE_INIT;
static struct caller caller = { .mediator = &mediator, .cache = &cache };
static pthread_t trapped_thread;
static atomic_int listener;

static void *make_trapped_call(void *unused)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                            &(struct sock_fprog){ ARRAY_LEN(code), code });
    syscall(SYS_getppid);
    return unused;
}

static int set_up(void **state)
{
    (void)state;
    if (!mkdtemp(scratch) || pthread_create(&trapped_thread, NULL, make_trapped_call, NULL) != 0)
        return -1;
    while (listener == 0)
        sched_yield();
    mediator.listener = listener;
    return ioctl(mediator.listener, SECCOMP_IOCTL_NOTIF_RECV, &caller.notification);
}

static int tear_down(void **state)
{
    (void)state;
    close(mediator.listener);
    pthread_join(trapped_thread, NULL);
    file_remove_tree(scratch);
    return 0;
}

/* Makes a new, empty directory the view's root and the working directory. */
static void enter_new_root(void)
{
    static int count;
    AUTO_FREE char *path = string_format("%s/%d", scratch, count++);
    assert_int_equal(mkdir(path, 0700), 0);
    assert_int_equal(chdir(path), 0);
    fd_close(&mediator.root);
    mediator.root = open(".", O_PATH | O_CLOEXEC);
}

static int find(int dir, const char *path, int flags, struct target *target)
{
    struct path_argument argument = { .dir = dir, .address = (uintptr_t)path, .flags = flags };
    int r = target_find(&caller, argument, target);
    names_release(&caller);
    return r;
}

static void gives_the_path_that_is_judged_even_where_nothing_is(void **state)
{
    (void)state;
    enter_new_root();
    assert_int_equal(mkdir("dir", 0700) | mknod("dir/file", S_IFREG | 0600, 0) |
                         symlink("/dir", "absolute") | symlink("../dir/new", "dir/dangling") |
                         symlink("loop", "loop") | symlink("../../..", "dir/up"),
                     0);
    static const struct {
        const char *typed;
        const char *path;
        int flags, error;
        bool is_dead_end;
    } cases[] = {
        { "//dir/./../dir//file", "/dir/file", 0, 0, false },
        { "/absolute/file", "/dir/file", AT_SYMLINK_NOFOLLOW, 0, false },
        { "/absolute", "/absolute", AT_SYMLINK_NOFOLLOW, 0, false },
        { "/absolute/", "/dir", AT_SYMLINK_NOFOLLOW, 0, false },
        { "/dir/up/..", "/", 0, 0, false },
        { "/dir/dangling", "/dir/new", 0, -ENOENT, false },
        { "/absolute/missing/file", "/dir/missing/file", 0, -ENOENT, false },
        { "/missing/../dir/file", "/missing", 0, -ENOENT, true },
        { "/dir/file/", "/dir/file", 0, -ENOTDIR, false },
        { "/dir/file/..", "/dir/file", 0, -ENOTDIR, true },
        { "/loop", "/loop", 0, -ELOOP, true },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TARGET struct target target = TARGET_INIT;
        assert_int_equal(find(AT_FDCWD, cases[i].typed, cases[i].flags, &target), 0);
        assert_string_equal(target.path, cases[i].path);
        assert_int_equal(target.fd < 0 ? target.fd : 0, cases[i].error);
        assert_int_equal(target.is_dead_end, cases[i].is_dead_end);
    }
}

static void follows_as_many_links_as_the_kernel(void **state)
{
    (void)state;
    enter_new_root();
    assert_int_equal(mkdir("0", 0700), 0);
    for (int i = 1; i <= 41; i++)
        assert_int_equal(symlink(own_fd_name(i - 1).text, own_fd_name(i).text), 0);
    AUTO_TARGET struct target last = TARGET_INIT, one_more = TARGET_INIT;
    assert_int_equal(find(AT_FDCWD, "/40", 0, &last) | find(AT_FDCWD, "/41", 0, &one_more), 0);
    assert_string_equal(last.path, "/0");
    assert_int_equal(one_more.fd, -ELOOP);
}

static void random_path(unsigned *seed, bool is_absolute, char text[static 64])
{
    static const char *const names[] = { "a", "b", "c", "a", "b", "a", ".", "..", "" };
    char *end = stpcpy(text, is_absolute ? "/" : "");
    for (int left = rand_r(seed) % 5; left >= 0; left--)
        end = stpcpy(stpcpy(end, names[(size_t)rand_r(seed) % ARRAY_LEN(names)]), left ? "/" : "");
}

static void make_random_tree(unsigned *seed)
{
    enter_new_root();
    for (int i = 0; i < ENTRIES_PER_TREE; i++) {
        char parent[64], text[64], name[] = { (char)('a' + rand_r(seed) % 3), '\0' };
        random_path(seed, true, parent);
        random_path(seed, rand_r(seed) % 4 == 0, text);
        AUTO_CLOSE int dir = file_open(mediator.root, parent, O_PATH, 0, RESOLVE_IN_ROOT);
        /* Many of these fail, which makes the tree no less random. */
        int kind = rand_r(seed) % 6;
        int r __attribute__((unused)) = kind < 3   ? mkdirat(dir, name, 0700)
                                        : kind < 5 ? symlinkat(text, dir, name)
                                                   : mknodat(dir, name, S_IFREG | 0600, 0);
    }
}

/* A rename anywhere on the machine can make the kernel give up. */
static int kernel_find(const char *path, int flags)
{
    int fd;
    do
        fd = file_open(mediator.root, path, O_PATH | (flags ? O_NOFOLLOW : 0), 0, RESOLVE_IN_ROOT);
    while (fd == -EAGAIN);
    return fd;
}

static void finds_what_the_kernel_finds(void **state)
{
    (void)state;
    size_t outcomes[ELOOP + 1] = { 0 };
    for (unsigned tree = 0; tree < TREES; tree++) {
        unsigned seed = tree;
        make_random_tree(&seed);
        char root[PATH_MAX], typed[64], found[PATH_MAX];
        int root_len = own_fd_describe(mediator.root, root);
        for (int i = 0; i < PATHS_PER_TREE; i++) {
            random_path(&seed, true, typed);
            int flags = rand_r(&seed) % 2 ? AT_SYMLINK_NOFOLLOW : 0;
            AUTO_CLOSE int expected = kernel_find(typed, flags);
            AUTO_TARGET struct target target = TARGET_INIT;
            assert_int_equal(find(AT_FDCWD, typed, flags, &target), 0);
            int error = expected < 0 ? -expected : 0;
            if (error != (target.fd < 0 ? -target.fd : 0))
                fail_msg("tree %u, %s: %d, not %d", tree, typed, target.fd, expected);
            outcomes[error]++;
            if (error)
                continue;
            struct stat status;
            assert_true(fstat(expected, &status) == 0 && same_file(&status, &target.status));
            assert_true(own_fd_describe(expected, found) >= root_len);
            assert_string_equal(target.path, found[root_len] ? &found[root_len] : "/");
        }
    }
    assert_true(outcomes[0] > 1000 && outcomes[ENOENT] > 100 && outcomes[ENOTDIR] > 100 &&
                outcomes[ELOOP] > 100);
}

/* Here the view is the host's own tree, as the kernel's names for directories are. */
static void climbs_out_of_a_directory_that_has_been_removed(void **state)
{
    (void)state;
    enter_new_root();
    char top[PATH_MAX];
    assert_true(own_fd_describe(mediator.root, top) > 0);
    fd_close(&mediator.root);
    mediator.root = open("/", O_PATH | O_CLOEXEC);
    assert_int_equal(mkdir("a", 0700) | mkdir("a/b", 0700) | mkdir("a (deleted)", 0700) |
                         mkdir("a (deleted)/c", 0700),
                     0);
    AUTO_CLOSE int removed = open("a", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int namesake = open("a (deleted)", O_PATH | O_CLOEXEC);
    assert_int_equal(chdir("a/b"), 0);
    assert_int_equal(rmdir("../b") | unlinkat(namesake, "../a", AT_REMOVEDIR), 0);

    const struct {
        int dir;
        const char *typed, *beneath_top;
    } cases[] = {
        { AT_FDCWD, "../..", "" }, { AT_FDCWD, "./.././../a (deleted)/c", "/a (deleted)/c" },
        { removed, "../", "" },    { namesake, "c", "/a (deleted)/c" },
        { removed, "c", NULL },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TARGET struct target target = TARGET_INIT;
        assert_int_equal(find(cases[i].dir, cases[i].typed, 0, &target),
                         cases[i].beneath_top ? 0 : -ENOENT);
        if (!cases[i].beneath_top)
            continue;
        AUTO_FREE char *expected = string_format("%s%s", top, cases[i].beneath_top);
        assert_string_equal(target.path, expected);
        assert_true(target_is(&target, S_IFDIR));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_path_that_is_judged_even_where_nothing_is),
        cmocka_unit_test(follows_as_many_links_as_the_kernel),
        cmocka_unit_test(finds_what_the_kernel_finds),
        cmocka_unit_test(climbs_out_of_a_directory_that_has_been_removed),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
