/* Linked dynamically. In the working directory, shows which calls a signal handler without
 * SA_RESTART ends. The argument names the function that installs the handler. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum {
    SIGNALS_WANTED = 400,
    PERIOD_US = 200
};

static volatile sig_atomic_t signal_count;

static void count_signal(int number)
{
    (void)number;
    signal_count++;
}

static void install_handler(const char *function)
{
    if (strcmp(function, "sigset") == 0) {
        sigset(SIGALRM, count_signal);
    } else if (strcmp(function, "siginterrupt") == 0) {
        signal(SIGALRM, count_signal);
        siginterrupt(SIGALRM, 1);
    } else {
        sigaction(SIGALRM, &(struct sigaction){ .sa_handler = count_signal }, NULL);
    }
}

static void set_timer(long period_us)
{
    struct timeval period = { .tv_usec = period_us };
    setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
}

#define MUST(success) ((success) ? (void)0 : (void)printf("%s: %m\n", #success))
#define WAIT(name, call) printf(name ": %s\n", (call) < 0 ? strerrorname_np(errno) : "done")

static const struct sockaddr_un address = { AF_UNIX, "/tmp/interrupted.socket" };

static int new_connection(int flags)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | flags, 0);
    return connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ? -1 : fd;
}

static void make_quick_calls(int listener)
{
    char path[PATH_MAX];
    FILE *file = fopen("file", "w");
    MUST(file && fclose(file) == 0);
    DIR *directory = opendir(".");
    MUST(directory && closedir(directory) == 0);
    glob_t found;
    MUST(glob("fil*", GLOB_ERR, NULL, &found) == 0);
    globfree(&found);
    MUST(realpath("file", path));
    MUST(chdir(".") == 0);
    MUST(chmod("file", 0600) == 0);
    MUST(utimes("file", NULL) == 0);
    MUST(rename("file", "moved") == 0);
    MUST(unlink("moved") == 0);
    int client = new_connection(0);
    MUST(client >= 0 && close(accept(listener, NULL, NULL)) == 0 && close(client) == 0);
}

static void make_waiting_calls(int listener)
{
    int ends[2];
    char byte = 0;
    sem_t semaphore;
    MUST(pipe(ends) == 0 && mkfifo("fifo", 0600) == 0 && sem_init(&semaphore, 0, 0) == 0);
    WAIT("read", read(ends[0], &byte, 1));
    WAIT("open", open("fifo", O_RDONLY));
    WAIT("accept", accept(listener, NULL, NULL));
    WAIT("sem_wait", sem_wait(&semaphore));
    while (new_connection(SOCK_NONBLOCK) >= 0)
        continue;
    WAIT("connect", new_connection(0));
    MUST(flock(open(".", O_RDONLY), LOCK_EX) == 0);
    WAIT("flock", flock(open(".", O_RDONLY), LOCK_EX));
    if (fork() == 0)
        _exit(close(ends[1]) + (int)read(ends[0], &byte, 1));
    WAIT("wait", wait(NULL));
}

int main(int argc, char **argv)
{
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    MUST(bind(listener, (const struct sockaddr *)&address, sizeof(address)) == 0);
    MUST(listen(listener, 1) == 0);

    install_handler(argv[argc - 1]);
    struct sigaction action;
    sigaction(SIGALRM, NULL, &action);
    MUST(action.sa_handler == count_signal && !(action.sa_flags & (SA_RESTART | SA_SIGINFO)));
    set_timer(PERIOD_US);
    while (signal_count < SIGNALS_WANTED)
        make_quick_calls(listener);
    make_waiting_calls(listener);
    set_timer(0);
    MUST(signal(SIGALRM, SIG_DFL) == count_signal);
    return 0;
}
