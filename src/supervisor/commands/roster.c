/* The commands that are running. */
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/sys/thread.h"
#include "supervisor/commands/command.h"

void roster_enter(struct command *command)
{
    struct shell *shell = command->shell;
    AUTO_LOCK(&shell->lock);
    while (shell->roster_is_closed)
        pthread_cond_wait(&shell->roster_changed, &shell->lock);
    LIST_INSERT_HEAD(&shell->roster, command, link);
}

void roster_leave(struct command *command)
{
    AUTO_LOCK(&command->shell->lock);
    LIST_REMOVE(command, link);
    pthread_cond_broadcast(&command->shell->roster_changed);
}

void roster_close(struct shell *shell, int patience_ms, struct strings *remaining)
{
    int64_t end_ms = clock_monotonic_ms() + patience_ms;
    AUTO_LOCK(&shell->lock);
    shell->roster_is_closed = true;
    while (!LIST_EMPTY(&shell->roster) &&
           thread_wait_until(&shell->roster_changed, &shell->lock, end_ms))
        ;
    for (struct command *each = LIST_FIRST(&shell->roster); each; each = LIST_NEXT(each, link))
        strings_add(remaining, each->text);
}

void roster_dismiss(struct shell *shell)
{
    AUTO_LOCK(&shell->lock);
    for (struct command *each = LIST_FIRST(&shell->roster); each; each = LIST_NEXT(each, link))
        shutdown(each->socket, SHUT_RD);
    while (!LIST_EMPTY(&shell->roster))
        pthread_cond_wait(&shell->roster_changed, &shell->lock);
}

void roster_open(struct shell *shell)
{
    AUTO_LOCK(&shell->lock);
    shell->roster_is_closed = false;
    pthread_cond_broadcast(&shell->roster_changed);
}
