/* Limits the processes and threads of all sandboxes together.
 *
 * RLIMIT_NPROC is counted for each user namespace, and a box has one. It does not bind root
 * (getrlimit(2)), so root's launcher moves into a PID namespace that has only so many ids. Every
 * sandbox's namespace lies inside that one, and each of its processes takes an id there too. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "launcher/launcher.h"
#include "lib/base/file.h"

#define PID_MAX_PATH "/proc/sys/kernel/pid_max"
/* Before this version there is one pid_max, the machine's, and root may write it from anywhere. */
#define FIRST_KERNEL_WITH_OWN_PID_MAX "6.14"

static void lower_rlimit(rlim_t most)
{
    struct rlimit limit;
    must(getrlimit(RLIMIT_NPROC, &limit), "cannot read the limit on processes");
    limit.rlim_cur = limit.rlim_cur < most ? limit.rlim_cur : most;
    limit.rlim_max = limit.rlim_max < most ? limit.rlim_max : most;
    must(setrlimit(RLIMIT_NPROC, &limit), "cannot limit the number of processes");
}

/* Returns in process 1 of a new namespace. The caller stays behind, and only waits for it. */
static bool enter_pid_namespace(void)
{
    /* No sandbox can be made then either, and the first one says why. */
    if (unshare(CLONE_NEWPID) < 0)
        return false;
    /* It shows a death that came too early to be signalled. getppid() gives 0 in there. */
    int lifeline[2];
    must(pipe(lifeline), "cannot open a pipe");
    if (must(fork(), "cannot fork") == 0) {
        close(lifeline[1]);
        must(prctl(PR_SET_PDEATHSIG, SIGKILL), "cannot tie the launcher to Box");
        if (poll(&(struct pollfd){ .fd = lifeline[0] }, 1, 0) != 0)
            _exit(1);
        close(lifeline[0]);
        return true;
    }
    close(LAUNCHER_FD);
    TEMP_FAILURE_RETRY(wait(NULL));
    _exit(0);
}

/* A setting that belongs to a namespace is another file for each, in the same /proc. */
static bool is_own_setting(int ours, int outer)
{
    struct stat our_status, outer_status;
    return fstat(ours, &our_status) == 0 && fstat(outer, &outer_status) == 0 &&
           our_status.st_dev == outer_status.st_dev && our_status.st_ino != outer_status.st_ino;
}

static bool limit_process_ids(int64_t most)
{
    struct utsname system;
    if (uname(&system) < 0 || strverscmp(system.release, FIRST_KERNEL_WITH_OWN_PID_MAX) < 0)
        return false;
    AUTO_CLOSE int outer = open(PID_MAX_PATH, O_PATH | O_CLOEXEC);
    if (!enter_pid_namespace())
        return false;
    AUTO_CLOSE int ours = open(PID_MAX_PATH, O_WRONLY | O_CLOEXEC);
    return is_own_setting(ours, outer) && dprintf(ours, "%lld\n", (long long)most) > 0;
}

bool process_limit_apply(int64_t most)
{
    lower_rlimit((rlim_t)most);
    return getuid() != 0 || limit_process_ids(most);
}
