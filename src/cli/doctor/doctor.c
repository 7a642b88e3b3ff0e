#include "cli/doctor/doctor.h"

#include <stdio.h>

#include "cli/doctor/probes.h"
#include "cli/doctor/remedies.h"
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
} checks[NEED_COUNT] = {
    [NEED_HELPERS] = { "helper programs", probe_helpers, advise_on_helpers, 0, false, NULL },
    [NEED_BACKEND] = { "back end", probe_backend, advise_on_backend, AFTER(NEED_HELPERS), false,
                       NULL },
    [NEED_LANDLOCK] = { "Landlock", probe_landlock, advise_on_landlock, 0, false, NULL },
    [NEED_SECCOMP] = { "seccomp", probe_seccomp, advise_on_seccomp, 0, false, NULL },
    [NEED_CALLS] = { "system calls", probe_calls, advise_on_calls, 0, false, NULL },
    [NEED_USER_NAMESPACE] = { "user namespaces", probe_user_namespace, advise_on_namespaces,
                              AFTER(NEED_HELPERS) | AFTER(NEED_BACKEND) | AFTER(NEED_LANDLOCK),
                              false, BACKEND_NAMESPACES },
    [NEED_NETWORK] = { "network namespaces", probe_network, advise_on_namespaces,
                       AFTER(NEED_USER_NAMESPACE), false, BACKEND_NAMESPACES },
    [NEED_MOUNTS] = { "mounts", probe_mounts, advise_on_mounts,
                      AFTER(NEED_USER_NAMESPACE) | AFTER(NEED_SECCOMP), false, BACKEND_NAMESPACES },
    [NEED_TRACING] = { "tracing", probe_tracing, advise_on_tracing,
                       AFTER(NEED_LANDLOCK) | AFTER(NEED_SECCOMP), false, BACKEND_TRACED },
    [NEED_BASH] = { "bash", probe_bash, advise_on_bash, 0, false, NULL },
    [NEED_PYTHON] = { "python3", probe_python, advise_on_python, 0, true, NULL },
    [NEED_AUTHORITIES] = { "CA certificates", probe_authorities, advise_on_authorities, 0, true,
                           NULL },
    [NEED_TRIAL] = { "a trial box", probe_trial_box, advise_on_trial,
                     AFTER(NEED_CALLS) | AFTER(NEED_NETWORK) | AFTER(NEED_MOUNTS) |
                         AFTER(NEED_BASH) | AFTER(NEED_TRACING),
                     false, NULL },
};

static void print_finding(const char *state, const struct check *check, const char *text)
{
    AUTO_BUFFER struct buffer escaped = buffer_with_limit(MIB);
    text_append_escaped(&escaped, slice_of_string(text));
    printf("%-9s%-20s%s\n", state, check->name, buffer_string(&escaped));
}

static void print_remedy(void (*advise)(struct buffer *out))
{
    AUTO_BUFFER struct buffer remedy = buffer_with_limit(MIB);
    advise(&remedy);
    for (struct slice rest = buffer_slice(&remedy), line; slice_take_until(&rest, '\n', &line);) {
        AUTO_BUFFER struct buffer escaped = buffer_with_limit(MIB);
        text_append_escaped(&escaped, line);
        printf("%9s%s\n", "", buffer_string(&escaped));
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
    if (check->probe(&finding) >= 0) {
        print_finding("ok", check, finding.text);
        return true;
    }
    print_finding(check->is_optional ? "warning" : "FAILED", check, finding.text);
    print_remedy(check->advise);
    return check->is_optional;
}

static void print_differences(void)
{
    printf("\nThe %s back end differs: %s.\nSystem V IPC does not work, and a workload learns more "
           "about the machine.\ndocs/back-ends.md has the whole list. To use namespaces%s\n",
           probed_backend.name, probed_backend.shortfalls,
           probed_backend.is_fallback ? ":" : ", unset BOX_BACKEND.");
    if (probed_backend.is_fallback)
        print_remedy(advise_on_getting_namespaces);
}

bool doctor_examine(void)
{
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
    return unmet == 0;
}
