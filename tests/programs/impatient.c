/* A static program whose timer's handler lacks SA_RESTART. Prints how many path calls failed. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    FCHMODAT2 = 452,
    TICKS = 500,
    TICK_US = 200,
};

static volatile sig_atomic_t ticks;

static void count_tick(int number)
{
    (void)number;
    ticks++;
}

int main(void)
{
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = count_tick }, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, TICK_US }, { 0, TICK_US } }, NULL);
    int failures = 0;
    for (struct stat status; ticks < TICKS;)
        failures += stat("/tmp", &status) < 0 || chdir("/tmp") < 0 ||
                    close(open("/dev/null", O_RDONLY)) < 0 ||
                    (syscall(FCHMODAT2, AT_FDCWD, "absent", 0600, 0) < 0 && errno == EINTR);
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
    return printf("%d\n", failures) < 0;
}
