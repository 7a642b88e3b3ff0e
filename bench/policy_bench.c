/* The measured side of policy.py. Each mode prints nanoseconds per operation, then a count that
 * shows that the work was done. */
#include <fcntl.h>
#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "policy/event.h"
#include "policy/policy.h"
#include "supervisor/decide/enforcer.h"

enum {
    DECISIONS = 200000,
    WINDOW_S = 3600
};

static int64_t now_ns, tick_ns;
static struct error err;

static int64_t tick(void)
{
    return now_ns += tick_ns;
}

static void require(int result)
{
    if (result >= 0)
        return;
    log_error(&err);
    exit(1);
}

static struct policy *load(const char *path)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(POLICY_BYTES_MAX);
    int r = file_read(AT_FDCWD, path, &text);
    require(r < 0 ? error_system(&err, r, "cannot read %s", path) : 0);
    AUTO_STRINGS struct strings warnings = { 0 };
    struct policy_source source = { path, buffer_slice(&text), .home = "/home/user" };
    struct policy *policy = NULL;
    require(policy_load(&source, &warnings, &policy, &err));
    return policy;
}

static struct enforcer *start(struct policy *policy, const char *history_path, bool has_run)
{
    struct enforcer *enforcer = NULL;
    struct enforcer_options options = { policy, history_path, has_run, .clock_ns = tick };
    require(enforcer_new(&options, &enforcer, &err));
    return enforcer;
}

static long decide(struct enforcer *enforcer, long count, char **paths, long path_count)
{
    long permits = 0;
    struct question question = { .request.action = ACTION_FS_READ };
    for (long i = 0; i < count; i++) {
        question.request.fs.path = paths[i % path_count];
        permits += enforcer_decide(enforcer, &question, NULL) == VERDICT_PERMIT;
    }
    return permits;
}

static void print_since(int64_t start_ns, long operations, double count)
{
    printf("%f %f\n", (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / (double)operations, count);
}

/* The clock runs so that the window always holds `events`, and each new one expires an old one. */
static void time_decisions(struct policy *policy, long events, const char *history_path,
                           char **paths, long path_count)
{
    tick_ns = events > 0 ? WINDOW_S * SECOND_NS / events : 1;
    struct enforcer *enforcer = start(policy, history_path, false);
    decide(enforcer, events, paths, path_count);
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    long permits = decide(enforcer, DECISIONS, paths, path_count);
    print_since(start_ns, DECISIONS, (double)permits / DECISIONS);
    enforcer_free(enforcer);
}

int main(int argc, char **argv)
{
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    AUTO_POLICY struct policy *policy = argc > 2 ? load(argv[2]) : NULL;
    if (argc == 3 && text_equal(argv[1], "load")) {
        print_since(start_ns, 1, 1);
    } else if (argc == 4 && text_equal(argv[1], "open")) {
        now_ns = INT64_MAX / 2;
        struct enforcer *enforcer = start(policy, argv[3], true);
        print_since(start_ns, 1, 1);
        /* Closing at this time would prune the history. */
        now_ns = 0;
        enforcer_free(enforcer);
    } else if (argc > 5 && text_equal(argv[1], "decide")) {
        time_decisions(policy, strtol(argv[3], NULL, 10), argv[4][0] ? argv[4] : NULL, &argv[5],
                       argc - 5);
    } else {
        fputs("Usage: policy-bench load POLICY | open POLICY HISTORY |\n"
              "                    decide POLICY EVENTS HISTORY PATH...\n",
              stderr);
        return 2;
    }
    return 0;
}
