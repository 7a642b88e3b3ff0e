/* Makes the system calls that a test sends it. Each line of input is a JSON-RPC request, so that
 * the probe can also be an MCP server. Its "do" string holds steps separated by semicolons:
 *
 *   put ADDRESS HEX       writes to the arena
 *   get ADDRESS LENGTH    reads from it
 *   call NUMBER ARG...    makes a call, and gives its result or negative errno
 *   ask NUMBER ARG...     gives "passed" if the seccomp filter lets the call through, without the
 *                         kernel performing it; otherwise what the filter or the mediator answers
 *   call32, ask32         the same through x86's 32-bit entry
 *   repeat STEP;...       performs the remaining steps over and over, in another thread
 *   stop                  ends that thread */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    ARENA_START = 0x10000000,
    ARENA_BYTES = 1 << 24,
    WORDS = 7, /* a call's number and arguments */
    PAUSE_US = 10,
};

static volatile unsigned char *arena;
static pthread_t repeater;
static atomic_bool is_repeating;

static long enter_kernel(const long *words, bool is_32_bit)
{
    long result = -ENOSYS;
    if (!is_32_bit) {
        result = syscall(words[0], words[1], words[2], words[3], words[4], words[5], words[6]);
        return result == -1 ? -errno : result;
    }
#ifdef __x86_64__
    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(words[0]), "b"(words[1]), "c"(words[2]), "d"(words[3])
                     : "memory", "r8", "r9", "r10", "r11");
#endif
    return (int)result;
}

/* Of all filters' actions the strictest counts, and to trace is stricter only than to allow
 * (seccomp(2)). So this one stops exactly the calls that would otherwise have been performed. */
static void call_under_tracer(const long *words, bool is_32_bit, volatile long *ret)
{
    struct sock_filter trace_all = BPF_STMT(BPF_RET, SECCOMP_RET_TRACE);
    struct sock_fprog filter = { 1, &trace_all };
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) < 0 || raise(SIGSTOP) != 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
        _exit(1);
    *ret = enter_kernel(words, is_32_bit);
    __builtin_trap();
}

static void ask(const long *words, bool is_32_bit, FILE *out)
{
    volatile long *result = (volatile long *)arena;
    *result = LONG_MIN;
    pid_t child = fork();
    if (child == 0)
        call_under_tracer(words, is_32_bit, result);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0 ||
        ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL) < 0 ||
        ptrace(PTRACE_CONT, child, 0, 0) < 0 || waitpid(child, &status, 0) < 0)
        err(1, "cannot trace");
    if (status >> 16 == PTRACE_EVENT_SECCOMP)
        fputs("passed", out);
    else if (*result == LONG_MIN)
        fputs("ended", out);
    else
        fprintf(out, "%ld", *result);
    if (WIFSTOPPED(status) && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
}

static long take_number(char **rest)
{
    return *rest ? strtol(strsep(rest, " "), NULL, 10) : 0;
}

static void put(char *rest)
{
    volatile unsigned char *to = &arena[take_number(&rest) - ARENA_START];
    for (; rest && rest[0] && rest[1]; rest += 2)
        *to++ = (unsigned char)strtol((char[]){ rest[0], rest[1], '\0' }, NULL, 16);
}

static void perform(char *step, FILE *out)
{
    const char *verb = strsep(&step, " ");
    if (text_equal(verb, "put"))
        return put(step);
    long words[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        words[i] = take_number(&step);
    if (text_starts_with(verb, "call"))
        fprintf(out, "%ld", enter_kernel(words, text_equal(verb, "call32")));
    else if (text_starts_with(verb, "ask"))
        ask(words, text_equal(verb, "ask32"), out);
    else if (text_equal(verb, "get"))
        for (long i = 0; i < words[1]; i++)
            fprintf(out, "%02x", arena[words[0] - ARENA_START + i]);
    else
        errx(2, "unknown step %s", verb);
    fputc(';', out);
}

static void *repeat(void *argument)
{
    AUTO_FREE char *steps = argument;
    char discarded[64];
    FILE *out = fmemopen(discarded, sizeof(discarded), "w");
    while (is_repeating) {
        AUTO_FREE char *copy = string_copy(steps);
        for (char *rest = copy; rest; usleep(PAUSE_US))
            perform(strsep(&rest, ";"), out);
    }
    fclose(out);
    return NULL;
}

static void obey(char *steps)
{
    if (text_starts_with(steps, "repeat ")) {
        is_repeating = true;
        if (pthread_create(&repeater, NULL, repeat, string_copy(strchr(steps, ' ') + 1)) != 0)
            errx(1, "cannot start a thread");
    } else if (text_equal(steps, "stop")) {
        is_repeating = false;
        pthread_join(repeater, NULL);
    } else {
        while (steps)
            perform(strsep(&steps, ";"), stdout);
    }
}

static char *after(char *line, const char *key)
{
    char *found = strstr(line, key);
    if (!found)
        errx(2, "the request lacks %s", key);
    return found + strlen(key);
}

int main(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): tests put this address in the structures. */
    arena = mmap((void *)ARENA_START, ARENA_BYTES, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (arena == MAP_FAILED)
        err(1, "cannot map the arena");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        printf("{\"jsonrpc\":\"2.0\",\"id\":%ld,\"result\":{\"did\":\"",
               strtol(after(line, "\"id\": "), NULL, 10));
        char *rest = after(line, "\"do\": \"");
        obey(strsep(&rest, "\""));
        puts("\"}}");
        fflush(stdout);
    }
    return 0;
}
