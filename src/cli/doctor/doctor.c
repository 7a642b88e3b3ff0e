/* Probes what Box needs of a machine, by using it. */
#include <signal.h>
#include <stdio.h>

#include "cli/doctor/probes.h"
#include "cli/doctor/remedies.h"
#include "cli/verb.h"
#include "lib/base/text.h"

enum need {
    NEED_HELPERS,
    NEED_BACKEND,
    NEED_LANDLOCK,
    NEED_SECCOMP,
    NEED_CALLS,
    NEED_USER_NAMESPACE,
    NEED_NETWORK,
    NEED_MOUNTS,
    NEED_TRACING,
    NEED_BASH,
    NEED_PYTHON,
    NEED_AUTHORITIES,
    NEED_TRIAL,
    NEED_COUNT,
};

#define AFTER(need) (1U << (need))

static const struct check {
    const char *name;
    int (*probe)(struct error *finding);
    void (*advise)(struct buffer *out);
    unsigned prerequisites;
    bool is_optional;
    const char *backend; /* if only one needs it */
    const char *remedy;  /* in place of `advise`, if it is the same on every machine */
} checks[NEED_COUNT] = {
    [NEED_HELPERS] = { "helper programs", probe_helpers,
                       .remedy = "`box` looks for them in ../libexec/box, from its own directory. "
                                 "Install it whole, with\n`meson install` or the .deb, on a file "
                                 "system that is not mounted noexec.\n" },
    [NEED_BACKEND] = { "back end", probe_backend, .prerequisites = AFTER(NEED_HELPERS),
                       .remedy = "Set it to auto, namespaces or traced, or unset it.\n" },
    [NEED_LANDLOCK] = { "Landlock", probe_landlock, .advise = advise_on_landlock },
    [NEED_SECCOMP] = { "seccomp", probe_seccomp, .advise = advise_on_seccomp },
    [NEED_CALLS] = { "system calls", probe_calls, .advise = advise_on_calls },
    [NEED_USER_NAMESPACE] = { "user namespaces", probe_user_namespace,
                              .advise = advise_on_namespaces,
                              .prerequisites =
                                  AFTER(NEED_HELPERS) | AFTER(NEED_BACKEND) | AFTER(NEED_LANDLOCK),
                              .backend = BACKEND_NAMESPACES },
    [NEED_NETWORK] = { "network namespaces", probe_network, .advise = advise_on_namespaces,
                       .prerequisites = AFTER(NEED_USER_NAMESPACE), .backend = BACKEND_NAMESPACES },
    [NEED_MOUNTS] = { "mounts", probe_mounts, .advise = advise_on_mounts,
                      .prerequisites = AFTER(NEED_USER_NAMESPACE) | AFTER(NEED_SECCOMP),
                      .backend = BACKEND_NAMESPACES },
    [NEED_TRACING] = { "tracing", probe_tracing,
                       .prerequisites = AFTER(NEED_LANDLOCK) | AFTER(NEED_SECCOMP),
                       .backend = BACKEND_TRACED,
                       .remedy = "Box must be able to trace its own children, and must not be "
                                 "traced itself. That "
                                 "needs\nkernel.yama.ptrace_scope at 0 or 1 and, in a container, "
                                 "Docker 23 or later.\n" },
    [NEED_BASH] = { "bash", probe_bash,
                    .remedy = "Every shell command runs in it. Install the `bash` package.\n" },
    [NEED_PYTHON] = { "python3", probe_python, .is_optional = true,
                      .remedy = "The `python` aliases need it. Install the `python3` package.\n" },
    [NEED_AUTHORITIES] = { "CA certificates", probe_authorities, .is_optional = true,
                           .remedy = "The gateway verifies HTTPS servers with them. Install the "
                                     "`ca-certificates` package.\n" },
    [NEED_TRIAL] = { "a trial box", probe_trial_box, .advise = advise_on_trial,
                     .prerequisites = AFTER(NEED_CALLS) | AFTER(NEED_NETWORK) | AFTER(NEED_MOUNTS) |
                                      AFTER(NEED_BASH) | AFTER(NEED_TRACING) },
};

static void print_finding(const char *state, const struct check *check, const char *text)
{
    AUTO_FREE char *escaped = text_escaped(slice_of_string(text));
    printf("%-9s%-20s%s\n", state, check->name, escaped);
}

static void print_remedy(const struct check *check)
{
    AUTO_BUFFER struct buffer remedy = buffer_with_limit(MIB);
    if (check->advise)
        check->advise(&remedy);
    else
        buffer_append_string(&remedy, check->remedy);
    for (struct slice rest = buffer_slice(&remedy), line; slice_take_until(&rest, '\n', &line);) {
        AUTO_FREE char *escaped = text_escaped(line);
        printf("%9s%s\n", "", escaped);
    }
}

static bool is_met(const struct check *check, unsigned unmet)
{
    for (size_t i = 0; i < NEED_COUNT; i++) {
        if (check->prerequisites & unmet & AFTER(i)) {
            struct error finding;
            error_describe(&finding, "needs %s", checks[i].name);
            print_finding("skipped", check, finding.text);
            return false;
        }
    }
    struct error finding = { 0 };
    int r = check->probe(&finding);
    if (r >= 0) {
        print_finding("ok", check, finding.text);
        return true;
    }
    print_finding(check->is_optional ? "warning" : "FAILED", check, finding.text);
    bool is_shortage =
        r == -ENOSPC && check->backend && text_equal(check->backend, BACKEND_NAMESPACES);
    print_remedy(is_shortage ? &(struct check){ .advise = advise_on_shortage } : check);
    return check->is_optional;
}

static void print_differences(void)
{
    printf("\nThe %s back end differs: %s.\nSystem V IPC does not work, and a workload learns more "
           "about the machine.\ndocs/back-ends.md has the whole list. To use namespaces%s\n",
           probed_backend.name, probed_backend.shortfalls,
           probed_backend.is_fallback ? ":" : ", unset BOX_BACKEND.");
    if (probed_backend.is_fallback)
        print_remedy(&(struct check){ .advise = advise_on_getting_namespaces });
}

static int run(struct verb_call *call, struct error *err)
{
    (void)call, (void)err;
    /* An ignored SIGCHLD is inherited, and would lose the probes' statuses. */
    signal(SIGCHLD, SIG_DFL);
    unsigned unmet = 0;
    for (size_t i = 0; i < NEED_COUNT; i++) {
        if (checks[i].backend && !text_equal(checks[i].backend, probed_backend.name))
            continue;
        if (!is_met(&checks[i], unmet))
            unmet |= AFTER(i);
        fflush(stdout);
    }
    if (probed_backend.shortfalls)
        print_differences();
    puts(unmet ? "\nBox cannot run here yet." : "\nBox can run here.");
    return unmet ? EXIT_REFUSED : 0;
}

const struct verb verb_doctor = {
    .name = "doctor",
    .arguments = "",
    .summary = "Probe what Box needs of this machine, and give each remedy",
    .details = "It tries each kernel feature and program, then runs a trial box in a temporary\n"
               "directory. The status is 0 if Box can run here, and 1 if not.\n",
    .run = run,
};
