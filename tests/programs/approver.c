/* Linked into a copy of `box`, this hands some default denials to the test that started it: those
 * whose line "ID ACTION DENIAL" contains $APPROVER_TAKES. It writes that line to the Unix socket
 * $APPROVER_SOCKET, and reads lines of "ID permit" or "ID deny". */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/sys/thread.h"
#include "policy/decide.h"
#include "supervisor/decide/enforcer.h"

/* The linker's --wrap gives these their meaning. */
__typeof__(enforcer_new) real_enforcer_new __asm__("__real_enforcer_new");
__typeof__(enforcer_new) enforcer_new_with_approver __asm__("__wrap_enforcer_new");

static int test;
static char wanted[256];

static bool take(void *context, uint64_t id, const struct question *question)
{
    (void)context;
    AUTO_BUFFER struct buffer line = buffer_with_limit(DENIAL_TEXT_MAX);
    buffer_printf(&line, "%llu %s ", (unsigned long long)id, action_name(question->request.action));
    denial_append(&line, &question->request, &(struct decision){ .reason = REASON_NO_MATCH });
    buffer_append_byte(&line, '\n');
    return strstr(buffer_string(&line), wanted) &&
           send(test, line.data, line.len, MSG_NOSIGNAL) == (ssize_t)line.len;
}

static void *read_answers(void *enforcer)
{
    char line[64] = { 0 }, *verdict;
    while (recv(test, line, sizeof(line) - 1, 0) > 0) {
        uint64_t id = strtoull(line, &verdict, 10);
        enforcer_answer(enforcer, id, verdict[1] == 'p' ? VERDICT_PERMIT : VERDICT_DENY);
    }
    return NULL;
}

int enforcer_new_with_approver(const struct enforcer_options *options,
                               struct enforcer **ret_enforcer, struct error *err)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", getenv("APPROVER_SOCKET") ?: "");
    snprintf(wanted, sizeof(wanted), "%s", getenv("APPROVER_TAKES") ?: "");
    test = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (test < 0 || connect(test, (struct sockaddr *)&address, sizeof(address)) < 0)
        return error_system(err, -errno, "cannot reach the test");
    struct enforcer_options own = *options;
    own.approver.take = take;
    int r = real_enforcer_new(&own, ret_enforcer, err);
    if (r == 0 && (r = thread_start(NULL, read_answers, *ret_enforcer)) < 0)
        return error_system(err, r, "cannot start the approver");
    return r;
}
