#include "cli/doctor/remedies.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/helper.h"
#include "supervisor/sandbox/sandbox.h"

#define NEWER_KERNEL "Box needs Linux 6.1 or later"

static bool setting_is(const char *name, const char *value)
{
    AUTO_FREE char *path = string_format("/proc/sys/%s", name);
    AUTO_BUFFER struct buffer text = buffer_with_limit(KIB);
    return file_read(AT_FDCWD, path, &text) >= 0 &&
           slice_is(slice_trim(buffer_slice(&text)), value);
}

static void append_sysctl(struct buffer *out, const char *assignment)
{
    buffer_printf(out,
                  "  sudo sysctl %s\n"
                  "The same assignment in a file of /etc/sysctl.d outlasts a restart.\n",
                  assignment);
}

static void append_container_options(struct buffer *out)
{
    buffer_append_string(out, "Docker's defaults refuse this. Start the container with:\n"
                              "  --security-opt seccomp=unconfined --security-opt "
                              "apparmor=unconfined --security-opt systempaths=unconfined\n");
}

/* Each of these two returns whether it had anything to say. */

static bool advise_if_contained(struct buffer *out)
{
    if (prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER)
        buffer_append_string(out, "A seccomp filter is in force, as in a container or a "
                                  "restricted service.\n");
    else if (access("/.dockerenv", F_OK) < 0 && access("/run/.containerenv", F_OK) < 0)
        return false;
    append_container_options(out);
    return true;
}

static bool advise_if_limited(struct buffer *out)
{
    static const char *const kinds[] = { "user", "mnt", "net", "pid", "ipc", "uts" };
    size_t before = out->len;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        AUTO_FREE char *name = string_format("user/max_%s_namespaces", kinds[i]);
        AUTO_FREE char *raised = string_format("user.max_%s_namespaces=16384", kinds[i]);
        if (setting_is(name, "0")) {
            buffer_append_string(out, "This kind of namespace is limited to none. Allow it:\n");
            append_sysctl(out, raised);
        }
    }
    return out->len > before;
}

static void append_apparmor_profile(struct buffer *out)
{
    struct error ignored;
    AUTO_FREE char *launcher = NULL;
    if (helper_locate("launcher", "box-launcher", &launcher, &ignored) < 0)
        return;
    AUTO_BUFFER struct buffer profile = buffer_with_limit(MIB);
    buffer_append_string(&profile, "abi <abi/4.0>, profile box-launcher \"");
    /* AppArmor reads the path as a pattern. */
    for (const char *c = launcher; *c; c++)
        buffer_printf(&profile, "%s%c", strchr("\\\"*?[]{}^", *c) ? "\\" : "", *c);
    buffer_append_string(&profile, "\" flags=(unconfined) { userns, }");

    buffer_append_string(out, "AppArmor restricts user namespaces, as on Ubuntu 24.04. Install "
                              "Box's .deb, or give its launcher a profile:\n  printf '%s\\n' ");
    text_append_shell_word(out, buffer_string(&profile));
    buffer_append_string(out, " | sudo tee /etc/apparmor.d/box-launcher\n"
                              "  sudo apparmor_parser -r /etc/apparmor.d/box-launcher\n");
}

static void offer_traced_backend(struct buffer *out)
{
    buffer_append_string(out, "Or change nothing, and set BOX_BACKEND=traced for the back end that "
                              "needs no namespace.\n");
}

void advise_on_getting_namespaces(struct buffer *out)
{
    if (advise_if_limited(out))
        return;
    if (setting_is("kernel/unprivileged_userns_clone", "0")) {
        buffer_append_string(out, "User namespaces are switched off for ordinary users:\n");
        append_sysctl(out, "kernel.unprivileged_userns_clone=1");
    }
    if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1"))
        append_apparmor_profile(out);
    advise_if_contained(out);
    if (out->len == 0)
        buffer_append_string(out, "Box needs a kernel with CONFIG_USER_NS and CONFIG_NET_NS, and "
                                  "cannot run in a chroot.\nNo part of /proc may be covered, and "
                                  "root needs CAP_SETFCAP.\n");
}

void advise_on_namespaces(struct buffer *out)
{
    advise_on_getting_namespaces(out);
    offer_traced_backend(out);
}

void advise_on_shortage(struct buffer *out)
{
    if (!advise_if_limited(out))
        buffer_append_string(out, "The namespaces that you may have are all in use. End some "
                                  "sandboxes or containers, or raise\nthe limits that `sysctl -a "
                                  "-r 'max_.*_namespaces'` lists.\n");
}

void advise_on_mounts(struct buffer *out)
{
    buffer_append_string(out, "The kernel mounts a new /proc only where no part of the old one is "
                              "covered.\n");
    append_container_options(out);
    offer_traced_backend(out);
}

void advise_on_landlock(struct buffer *out)
{
    if (getenv("BOX_LANDLOCK_ABI"))
        buffer_append_string(out, "BOX_LANDLOCK_ABI holds Box to fewer features. Unset it.\n");
    buffer_append_string(out, NEWER_KERNEL ", with `landlock` in /sys/kernel/security/lsm.\n"
                                           "If it is not there, add it to that list in the "
                                           "kernel's `lsm=` boot parameter.\n");
    advise_if_contained(out);
}

void advise_on_seccomp(struct buffer *out)
{
    buffer_append_string(out, NEWER_KERNEL ", with CONFIG_SECCOMP_FILTER. It cannot run under "
                                           "another supervisor of system calls.\n");
    advise_if_contained(out);
}

void advise_on_calls(struct buffer *out)
{
    if (!advise_if_contained(out))
        buffer_append_string(out, NEWER_KERNEL ", with CONFIG_CROSS_MEMORY_ATTACH.\n");
}

void advise_on_trial(struct buffer *out)
{
    if (sandbox_memory_is_closed())
        buffer_append_string(out, "Yama lets no process read another's memory, which Box does to "
                                  "see a call's paths.\nSet kernel.yama.ptrace_scope to 2 or less "
                                  "in /etc/sysctl.d, and restart.\n");
    else if (!advise_if_contained(out))
        buffer_append_string(out, "The trial needs coreutils, and a temporary directory that is "
                                  "not mounted noexec.\nTMPDIR chooses another.\n");
}
