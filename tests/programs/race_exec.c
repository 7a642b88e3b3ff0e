/* race_exec DIRECTORY ONE OTHER: runs a path beneath DIRECTORY while another process flips it
 * between ONE and OTHER. It ends when a program has run, Box has refused one (EPERM), and the
 * kernel has refused several that Box had let through (EACCES). */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RACES_WON = 3,
    PAUSE_US = 20,
};

int main(int argc, char **argv)
{
    char *path = mmap(NULL, PATH_MAX, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int directory = argc == 4 ? open(argv[1], O_RDONLY | O_DIRECTORY) : -1;
    if (path == MAP_FAILED || directory < 0)
        err(2, "cannot start");
    pid_t flipper = fork();
    if (flipper < 0)
        err(2, "cannot fork");
    if (flipper == 0)
        for (int turn = 0;; turn ^= 1, usleep(PAUSE_US))
            snprintf(path, PATH_MAX, "%s", argv[2 + turn]);

    int seen[256] = { 0 };
    while (!seen[0] || !seen[EPERM] || seen[EACCES] < RACES_WON) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            execveat(directory, path, (char *[]){ "raced", "ran", NULL }, environ, 0);
            _exit(errno);
        }
        if (waitpid(child, &status, 0) < 0)
            err(2, "cannot wait");
        /* Where no mount refuses the other program, its process is killed before it runs. */
        seen[WIFSIGNALED(status) ? EACCES : WEXITSTATUS(status)]++;
    }
    return kill(flipper, SIGKILL);
}
