/* Usage: repeat COUNT PROGRAM [ARG...]
 * Runs the program COUNT times, one after another, and prints each run's time in microseconds. It
 * is static, so that the same stopwatch serves inside a box and outside. */
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    /* Not /dev/null, which grep takes as leave to stop at the first match. */
    int sink = open("/dev/zero", O_WRONLY | O_CLOEXEC);
    posix_spawn_file_actions_adddup2(&quiet, sink, STDOUT_FILENO);

    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
        pid_t child;
        int status;
        if (posix_spawnp(&child, argv[2], &quiet, NULL, argv + 2, environ) != 0 ||
            waitpid(child, &status, 0) < 0 || status != 0) {
            fprintf(stderr, "repeat: %s failed\n", argv[2]);
            return 1;
        }
        printf("%" PRId64 "\n", (clock_ns(CLOCK_MONOTONIC) - start_ns) / 1000);
    }
    return 0;
}
