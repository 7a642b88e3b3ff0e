#include "cli/doctor/probes.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/helper.h"
#include "supervisor/commands/shell_programs.h"
#include "supervisor/sandbox/system_view.h"

#define found(finding, ...) (error_describe(finding, __VA_ARGS__), 0)

struct backend_choice probed_backend = { .name = BACKEND_NAMESPACES };

int probe_backend(struct error *finding)
{
    struct launcher *launcher = NULL;
    const struct backend_choice *choice = NULL;
    int r = launcher_start(&launcher, finding);
    if (r == 0 && (r = launcher_wait_choice(launcher, &choice, finding)) == 0) {
        error_describe(finding, "%s, %s", choice->name, choice->reason);
        probed_backend = *choice;
        probed_backend.reason = NULL;
    }
    launcher_stop(launcher);
    return r;
}

int probe_helpers(struct error *finding)
{
    static const struct {
        const char *folder, *name;
        int access;
    } helpers[] = {
        { "gateway", "box-gateway", X_OK },   { "shim", "box-shim", X_OK },
        { "shim", "box-builtins.so", R_OK },  { "shim", "sitecustomize.py", R_OK },
        { "launcher", "box-launcher", X_OK }, { "shim", "box-preload.so", R_OK },
        { "mcp", "box-mcp", X_OK },           { "examiner", "box-examiner", X_OK },
        { "launcher", "box-reaper", X_OK },   { "cli", "box-verbs", X_OK },
    };
    for (size_t i = 0; i < ARRAY_LEN(helpers); i++) {
        AUTO_FREE char *path = NULL;
        int r = helper_locate(helpers[i].folder, helpers[i].name, &path, finding);
        if (r < 0)
            return r;
        if (access(path, helpers[i].access) < 0)
            return error_system(finding, -errno, "%s", path);
        error_describe(finding, "%s and %zu more", path, i);
    }
    return 0;
}

int probe_landlock(struct error *finding)
{
    struct utsname system;
    uname(&system);
    int abi = sandbox_landlock_abi();
    if (abi < 0)
        return error_system(finding, -errno, "not available on this Linux %s", system.release);
    if (abi < LANDLOCK_ABI_REFER)
        return error_set(finding, -ENOSYS, "version %d on Linux %s, and Box needs version %d", abi,
                         system.release, LANDLOCK_ABI_REFER);
    return found(finding, "version %d, on Linux %s", abi, system.release);
}

static int install_listening_filter(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog filter = { 1, &allow };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    return or_errno(syscall(
        SYS_seccomp, SECCOMP_SET_MODE_FILTER,
        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &filter));
}

int probe_seccomp(struct error *finding)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        int r = install_listening_filter();
        _exit(r < 0 ? -r : 0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return error_system(finding, -errno, "cannot run the probe");
    if (status != 0)
        return error_system(finding, WIFEXITED(status) ? -WEXITSTATUS(status) : -EPERM,
                            "cannot install a filter with user notification");
    return found(finding, "with user notification");
}

int probe_calls(struct error *finding)
{
    AUTO_CLOSE int root = file_open(AT_FDCWD, "/", O_PATH, 0, 0);
    if (root < 0)
        return error_system(finding, root, "openat2");
    AUTO_CLOSE int self = or_errno(syscall(SYS_pidfd_open, getpid(), 0));
    if (self < 0)
        return error_system(finding, self, "pidfd_open");
    char bytes[2] = { 0 };
    struct iovec here = { &bytes[0], 1 }, there = { &bytes[1], 1 };
    if (process_vm_readv(getpid(), &here, 1, &there, 1, 0) < 0)
        return error_system(finding, -errno, "process_vm_readv");
    if (text_equal(probed_backend.name, BACKEND_TRACED))
        return found(finding, "openat2, pidfd_open, process_vm_readv");
    AUTO_CLOSE int copy = or_errno(syscall(SYS_pidfd_getfd, self, root, 0));
    if (copy < 0)
        return error_system(finding, copy, "pidfd_getfd");
    if (process_vm_writev(getpid(), &here, 1, &there, 1, 0) < 0)
        return error_system(finding, -errno, "process_vm_writev");
    return found(finding, "openat2, pidfd_open, pidfd_getfd, process_vm_readv, process_vm_writev");
}

int probe_make_directory(char **ret, struct error *finding)
{
    const char *parent = variable_or("TMPDIR", "/tmp");
    AUTO_FREE char *resolved = realpath(parent, NULL);
    AUTO_FREE char *root = resolved ? path_join(resolved, "box-doctor-XXXXXX") : NULL;
    if (!root || !mkdtemp(root))
        return error_system(finding, -errno, "cannot make a directory in %s", parent);
    *ret = take_ptr(&root);
    return 0;
}

typedef int launcher_trial(struct launcher *launcher, struct error *finding);

static int with_launcher(launcher_trial *trial, struct error *finding)
{
    struct launcher *launcher = NULL;
    AUTO_FREE char *directory = NULL;
    int r = probe_make_directory(&directory, finding);
    if (r < 0)
        return r;
    r = launcher_start(&launcher, finding);
    if (r == 0)
        r = launcher_wait_ready(launcher, directory, finding);
    if (r == 0 && trial)
        r = trial(launcher, finding);
    launcher_stop(launcher);
    file_remove_tree(directory);
    return r;
}

static int make_network(struct launcher *launcher, struct error *finding)
{
    AUTO(network_done) struct network network = NETWORK_NONE;
    int r = network_request(launcher, NULL, 0, &network, finding);
    return r < 0 ? r : network_wait_ready(&network, finding);
}

/* The sandbox is whole before its program is looked for, so it needs none. */
static int make_sandbox(struct launcher *launcher, struct error *finding)
{
    AUTO_VIEW struct view view = { 0 };
    view_add_minimum(
        &view, &(struct minimum){ .certificate = "/dev/null", .home = "/", .login_shell = "/" });
    view_finish(&view, sandbox_landlock_abi());
    AUTO_STRINGS struct strings words = { 0 };
    strings_add(&words, "none");
    struct program program = {
        .path = "/none", .argv = &words, .environment = &words, .directory = "/"
    };
    struct confinement confinement = { .root = -1, .listener = -1 };

    struct sandbox *sandbox = NULL;
    int r = sandbox_new(launcher, &(struct sandbox_plan){ .view = &view, .directory = "/" },
                        &sandbox, finding);
    if (r == 0)
        r = sandbox_start(sandbox, &program, &confinement, finding);
    fd_close(&confinement.root);
    fd_close(&confinement.listener);
    sandbox_free(sandbox);
    return r;
}

int probe_user_namespace(struct error *finding)
{
    return with_launcher(NULL, finding) ?: found(finding, "for user %u", geteuid());
}

int probe_network(struct error *finding)
{
    return with_launcher(make_network, finding) ?: found(finding, "with loopback");
}

int probe_mounts(struct error *finding)
{
    return with_launcher(make_sandbox, finding)
               ?: found(finding, "binds, tmpfs, proc and devpts, in new namespaces");
}

int probe_tracing(struct error *finding)
{
    return with_launcher(make_sandbox, finding) ?: found(finding, "a keeper can trace a sandbox");
}

static int find_program(const char *name, struct error *finding)
{
    AUTO_FREE char *path = system_program_path(name);
    if (!path)
        return error_set(finding, -ENOENT, "not in /usr/bin or /bin");
    if (access(path, X_OK) < 0)
        return error_system(finding, -errno, "%s", path);
    return found(finding, "%s", path);
}

int probe_bash(struct error *finding)
{
    return find_program("bash", finding);
}

int probe_python(struct error *finding)
{
    return find_program("python3", finding);
}

int probe_authorities(struct error *finding)
{
    const char *const bundles[] = { getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt",
                                    "/etc/pki/tls/cert.pem", "/etc/ssl/ca-bundle.pem",
                                    "/etc/ssl/cert.pem" };
    for (size_t i = 0; i < ARRAY_LEN(bundles); i++)
        if (bundles[i] && access(bundles[i], R_OK) == 0)
            return found(finding, "%s", bundles[i]);
    return error_set(finding, -ENOENT, "no bundle in the usual places");
}
