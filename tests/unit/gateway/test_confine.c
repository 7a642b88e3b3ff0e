#include "unit.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "gateway/confine.h"
#include "lib/base/file.h"

static char scratch_file[] = "/tmp/box-confine-XXXXXX";

static bool reads_a_file(void)
{
    return open(scratch_file, O_RDONLY) >= 0;
}

static bool writes_a_file(void)
{
    return open(scratch_file, O_WRONLY) >= 0;
}

static bool truncates_a_file(void)
{
    return truncate(scratch_file, 0) == 0;
}

static bool changes_a_mode(void)
{
    return chmod(scratch_file, 0600) == 0;
}

static bool runs_a_program(void)
{
    return execl("/bin/true", "true", NULL) == 0;
}

static bool forks(void)
{
    return fork() >= 0;
}

static bool signals_its_parent(void)
{
    return kill(getppid(), 0) == 0;
}

static bool makes_a_unix_socket(void)
{
    int pair[2];
    return socket(AF_UNIX, SOCK_STREAM, 0) >= 0 || socket(AF_UNIX, SOCK_DGRAM, 0) >= 0 ||
           socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0;
}

static bool reads_its_roots(void)
{
    return open("/etc/passwd", O_RDONLY) >= 0 && reads_a_file();
}

static void *do_nothing(void *argument)
{
    return argument;
}

static bool starts_a_thread_and_a_socket(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, do_nothing, NULL) == 0 &&
           pthread_join(thread, NULL) == 0 && socket(AF_INET, SOCK_STREAM, 0) >= 0;
}

static bool succeeds(bool (*attempt)(void), bool is_confined)
{
    pid_t child = fork();
    if (child == 0) {
        struct error err;
        _exit(is_confined && confine_self(&err) < 0 ? 2 : !attempt());
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) < 2);
    return WEXITSTATUS(status) == 0;
}

static void takes_away_files_and_processes(void **state)
{
    (void)state;
    bool (*const attempts[])(void) = { reads_a_file,       writes_a_file,      truncates_a_file,
                                       changes_a_mode,     runs_a_program,     forks,
                                       signals_its_parent, makes_a_unix_socket };
    for (size_t i = 0; i < ARRAY_LEN(attempts); i++) {
        assert_true(succeeds(attempts[i], false));
        assert_false(succeeds(attempts[i], true));
    }
}

static void leaves_what_the_gateway_needs(void **state)
{
    (void)state;
    assert_true(succeeds(starts_a_thread_and_a_socket, true));
    setenv("SSL_CERT_FILE", scratch_file, 1);
    assert_true(succeeds(reads_its_roots, true));
    assert_false(succeeds(writes_a_file, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_away_files_and_processes),
        cmocka_unit_test(leaves_what_the_gateway_needs),
    };
    AUTO_CLOSE int fd = mkstemp(scratch_file);
    int failures = fd < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
    unlink(scratch_file);
    return failures;
}
