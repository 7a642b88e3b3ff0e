/* Loaded into every program of the shell sandbox. In bash, it has the broker decide the builtins
 * that do what a program of the same name would. Wrapping the others breaks bash, which knows some
 * of them by address. */
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/wire/shell_call.h"
#include "lib/wire/shim.h"
#include "shim/starts.h"

/* The layouts that bash publishes for loadable builtins (builtins.h and command.h). */
struct word {
    const char *text;
    int flags;
};

struct word_list {
    struct word_list *next;
    struct word *word;
};

typedef int builtin_function(struct word_list *arguments);

struct builtin {
    const char *name;
    builtin_function *function;
    int flags;
    const void *documentation[3];
};

extern struct builtin *shell_builtins __attribute__((weak));
extern int num_shell_builtins __attribute__((weak));
extern void *xmalloc(size_t size) __attribute__((weak));
extern void xfree(void *allocation) __attribute__((weak));

/* bash's EX_SHERRBASE. Codes above it are mostly usage errors, which it reports as 2. */
enum {
    BASH_ERROR_BASE = 256
};

static int run_if_permitted(const char *name, builtin_function *original,
                            struct word_list *arguments)
{
    size_t count = 0;
    for (const struct word_list *item = arguments; item; item = item->next)
        count++;
    const char **words = xmalloc((count + 2) * sizeof(*words)), **end = words;
    *end++ = name;
    for (const struct word_list *item = arguments; item; item = item->next)
        *end++ = item->word->text;
    *end = NULL;

    long wants_status =
        TEMP_FAILURE_RETRY(prctl(SHELL_CALL_OPTION, SHELL_CALL_BUILTIN_START, words, 0, 0));
    xfree(words);
    if (wants_status < 0)
        return STATUS_REFUSED;

    int status = original(arguments);
    if (wants_status)
        TEMP_FAILURE_RETRY(prctl(SHELL_CALL_OPTION, SHELL_CALL_BUILTIN_END,
                                 status > BASH_ERROR_BASE ? 2 : status, 0, 0));
    return status;
}

#define WRAP(identifier, name)                                           \
    static builtin_function *original_##identifier;                      \
    static int decided_##identifier(struct word_list *arguments)         \
    {                                                                    \
        return run_if_permitted(name, original_##identifier, arguments); \
    }
SHELL_DECIDED_BUILTINS(WRAP)

/* "http://<token>:box@127.0.0.1:<port>", as this bash was given it. */
static const char *own_proxy_url;

static char *proxy_url_in(char *entry)
{
    char *value = strchr(entry, '=');
    return value && strstr(value, ":box@127.0.0.1:") &&
                   (strncasecmp(entry, "http_proxy=", strlen("http_proxy=")) == 0 ||
                    strncasecmp(entry, "https_proxy=", strlen("https_proxy=")) == 0)
               ? value + 1
               : NULL;
}

/* Codex restores the variables of an earlier command, whose token would send this one's refusals
 * nowhere. The strings are bash's own copies. */
static void renew_proxy_urls(char *const *environment)
{
    for (; own_proxy_url && environment && *environment; environment++) {
        char *url = proxy_url_in(*environment);
        if (url && strlen(url) == strlen(own_proxy_url))
            memmove(url, own_proxy_url, strlen(url) + 1);
    }
}

__attribute__((constructor)) static void wrap_builtins(void)
{
    if (!&shell_builtins || !&num_shell_builtins)
        return;
    for (char **entry = environ; *entry && !own_proxy_url; entry++)
        own_proxy_url = proxy_url_in(*entry);
    for (int i = 0; i < num_shell_builtins; i++) {
        struct builtin *builtin = &shell_builtins[i];
#define INSTALL(identifier, builtin_name)           \
    if (strcmp(builtin->name, builtin_name) == 0) { \
        original_##identifier = builtin->function;  \
        builtin->function = decided_##identifier;   \
    }
        SHELL_DECIDED_BUILTINS(INSTALL)
    }
}

/* The broker has printed its decision by the time an exec fails with EPERM. bash would add
 * "Operation not permitted", which hides the rule behind what looks like a fault. */
int execve(const char *path, char *const argv[], char *const envp[])
{
    renew_proxy_urls(envp);
    int r = start_file(path, argv, envp);
    if (errno == EPERM && &shell_builtins)
        _exit(STATUS_REFUSED);
    return r;
}
