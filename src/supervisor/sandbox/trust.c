#include "supervisor/sandbox/trust.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"
#include "supervisor/commands/runtime.h"
#include "supervisor/sandbox/system_view.h"
#include "supervisor/sandbox/trust_formats.h"

#define NSS_FOLDER "/.box/nssdb"

enum {
    STORE_BYTES_MAX = 16 * MIB
};

enum store_kind {
    STORE_BUNDLE,
    STORE_JAVA,
    STORE_NSS,
};

/* In <box_dir>/run. */
static const char *const store_names[] = { "trust.pem", "trust.jks", "trust.db" };

/* Debian's, Fedora's and openSUSE's. Go and OpenSSL know them all. */
static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
};

static void add_matches(struct strings *paths, const char *pattern)
{
    glob_t found = { 0 };
    glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_FREE char *path = realpath(found.gl_pathv[i], NULL);
        if (path && file_type(path) == S_IFREG)
            strings_add_once(paths, path);
    }
    globfree(&found);
}

static void add_java_of(struct strings *paths, const struct process *process)
{
    AUTO_STRINGS struct strings folders = { 0 };
    const char *home = process->table ? strings_lookup(&process->table->env, "JAVA_HOME") : NULL;
    if (process->search_path)
        strings_split(&folders, process->search_path, ':');
    if (process->program.canonical)
        strings_add_owned(&folders, path_parent(process->program.canonical));
    if (home)
        strings_add_owned(&folders, path_join(home, "bin"));
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *program = path_join(folders.items[i], "java");
        AUTO_FREE char *real =
            path_is_within(program, "/usr/bin") || path_is_within(program, "/bin")
                ? NULL
                : realpath(program, NULL);
        if (!real)
            continue;
        /* A version manager keeps its other versions of Java beside this one. */
        AUTO_FREE char *bin = path_parent(real);
        AUTO_FREE char *pattern = string_format("%s/../../*/{,jre/}lib/security/cacerts", bin);
        add_matches(paths, pattern);
    }
}

static void find_stores(struct trust_stores *stores, const struct processes *processes)
{
    for (size_t i = 0; i < ARRAY_LEN(system_bundles); i++)
        add_matches(&stores->bundle_paths, system_bundles[i]);
    add_matches(&stores->java_paths, "/usr/{lib,lib64}/jvm/*/{,jre/}lib/security/cacerts");
    add_matches(&stores->java_paths, "/etc/{ssl/certs,pki}/java/cacerts");
    FOR_EACH_PROCESS(process, processes)
        add_java_of(&stores->java_paths, process);
    stores->has_looked = true;
}

/* The CA comes first. Then come the roots that the gateway itself trusts. */
static int read_roots(const struct runtime *runtime, enum store_kind kind, struct buffer *pem)
{
    const struct strings *bundles = &runtime->trust.bundle_paths;
    const char *roots = variable_or("SSL_CERT_FILE", bundles->count > 0 ? bundles->items[0] : NULL);
    int r = file_read(AT_FDCWD, runtime->certificate, pem);
    AUTO_BUFFER struct buffer text = buffer_with_limit(STORE_BYTES_MAX);
    if (r >= 0 && roots && kind != STORE_NSS)
        r = file_read(AT_FDCWD, roots, &text);
    trust_append_certificates(buffer_slice(&text), pem);
    return r;
}

static int write_store(struct runtime *runtime, enum store_kind kind, struct error *err)
{
    AUTO_BUFFER struct buffer pem = buffer_with_limit(2 * (size_t)STORE_BYTES_MAX);
    AUTO_BUFFER struct buffer store = buffer_with_limit(2 * (size_t)STORE_BYTES_MAX);
    int r = egress_wait_ready(runtime->egress, err);
    if (r < 0)
        return r;
    r = read_roots(runtime, kind, &pem);
    if (kind == STORE_JAVA)
        trust_append_java_store(buffer_slice(&pem), &store);
    if (r >= 0 && kind == STORE_NSS && !trust_append_nss_database(buffer_slice(&pem), &store))
        r = -EINVAL;
    if (r >= 0)
        r = file_replace(runtime->box_dir->run.fd, store_names[kind],
                         buffer_slice(kind == STORE_BUNDLE ? &pem : &store), 0444, false);
    if (r < 0)
        return error_system(err, r, "cannot write run/%s in the box directory", store_names[kind]);
    runtime->trust.written |= 1u << kind;
    return 0;
}

static int add_store(struct view *view, struct runtime *runtime, enum store_kind kind,
                     const char *path, struct error *err)
{
    int r = runtime->trust.written & 1u << kind ? 0 : write_store(runtime, kind, err);
    if (r < 0)
        return r;
    AUTO_FREE char *source = path_join(runtime->box_dir->run.path, store_names[kind]);
    view_add_borrowed(view, path, source, ACCESS_READ);
    return 0;
}

/* A file that the workload may change is its own business. */
static bool shows_unchangeably(const struct view *view, const char *path)
{
    const struct region *innermost = NULL;
    for (const struct region *region = view->regions; region < view->regions + view->count;
         region++) {
        if (!path_is_within(path, region->path) || region->is_fallback)
            continue;
        if (region->kind == REGION_DENIED ||
            (region->kind == REGION_HOST && !region->decided && (region->access & ACCESS_WRITE)))
            return false;
        if (!innermost || strlen(region->path) > strlen(innermost->path))
            innermost = region;
    }
    return innermost && innermost->kind == REGION_HOST && (innermost->access & ACCESS_READ) &&
           !(innermost->access & ACCESS_WRITE);
}

static int cover(struct view *view, struct runtime *runtime, enum store_kind kind,
                 const struct strings *paths, struct error *err)
{
    int r = 0;
    for (size_t i = 0; i < paths->count && r == 0; i++)
        if (shows_unchangeably(view, paths->items[i]))
            r = add_store(view, runtime, kind, paths->items[i], err);
    return r;
}

static int enter_folder(int parent, const char *name)
{
    mkdirat(parent, name, 0700);
    return file_open(parent, name, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
}

/* Chromium reads only the database in HOME. That one stays the workload's own, and its list of
 * modules adds ours to it. The workload can put anything there, so no link is followed. */
static void name_nss_database(const char *home)
{
    static const char module[] = "\nlibrary=libsoftokn3.so\nname=Box\n"
                                 "parameters=configdir='sql:" NSS_FOLDER "' flags=readOnly\n\n";
    AUTO_CLOSE int top = file_open(AT_FDCWD, home, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
    AUTO_CLOSE int pki = top < 0 ? top : enter_folder(top, ".pki");
    AUTO_CLOSE int folder = pki < 0 ? pki : enter_folder(pki, "nssdb");
    int flags = O_RDWR | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY;
    AUTO_CLOSE int list =
        folder < 0 ? folder : file_open(folder, "pkcs11.txt", flags, 0600, RESOLVE_NO_SYMLINKS);
    AUTO_BUFFER struct buffer text = buffer_with_limit(64 * KIB);
    struct stat status;
    if (list < 0 || fstat(list, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1 ||
        file_read_all(list, &text) < 0 || strstr(buffer_string(&text), NSS_FOLDER))
        return;
    int ignored = file_write_all(list, slice_of_string(module));
    (void)ignored;
}

static int add_nss_database(struct view *view, struct runtime *runtime, struct error *err)
{
    const struct process *agent = &runtime->processes->agent;
    const char *home = agent->canonical_home;
    AUTO_STRINGS struct strings libraries = { 0 };
    add_matches(&libraries,
                "/usr/{lib64,lib,lib/x86_64-linux-gnu,lib/aarch64-linux-gnu}/libnss3.so");
    /* Box makes nothing in the operator's own home or project. */
    if (libraries.count == 0 || !home || path_is_within(runtime->config->home, home) ||
        path_is_within(home, agent->workspace))
        return 0;
    name_nss_database(home);
    int r = add_store(view, runtime, STORE_NSS, NSS_FOLDER "/cert9.db", err);
    return r < 0 ? r : add_store(view, runtime, STORE_NSS, NSS_FOLDER "/key4.db", err);
}

int view_add_trust(struct view *view, struct runtime *runtime, struct error *err)
{
    struct trust_stores *stores = &runtime->trust;
    AUTO_LOCK(&runtime->lock);
    if (!stores->has_looked)
        find_stores(stores, runtime->processes);
    int r = cover(view, runtime, STORE_BUNDLE, &stores->bundle_paths, err);
    if (r == 0)
        r = cover(view, runtime, STORE_JAVA, &stores->java_paths, err);
    if (r == 0 && view->profile == PROFILE_ENVIRONMENT)
        r = add_nss_database(view, runtime, err);
    /* An agent's view seldom has the machine's roots, and then needs only the CA. */
    view_add(view, (struct region){ .path = (char *)system_bundles[0],
                                    .kind = REGION_BORROWED,
                                    .source = runtime->certificate,
                                    .access = ACCESS_STAT | ACCESS_READ,
                                    .is_fallback = true });
    return r;
}
