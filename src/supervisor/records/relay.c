#include "supervisor/records/relay.h"

#include <sys/socket.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"

struct relay {
    int link;
    pthread_t thread;
    relay_handler *handle;
    void *context;
};

static bool is_one_line(struct slice text)
{
    struct slice line;
    return text.len <= OTLP_LINE_BYTES_MAX && slice_take_until(&text, '\n', &line) && text.len == 0;
}

static int relay_one(struct relay *relay)
{
    AUTO_MESSAGE struct message message = { 0 };
    struct export_line line;
    int r = link_receive_line(relay->link, &message, &line);
    if (r < 0)
        return r;
    if (!is_one_line(line.text))
        return link_send_outcome(relay->link, "malformed line", (struct shortfall){ 0 });
    relay->handle(relay->context, &line);
    return link_send_outcome(relay->link, NULL, (struct shortfall){ 0 });
}

static void *run(void *argument)
{
    struct relay *relay = argument;
    while (relay_one(relay) >= 0)
        continue;
    shutdown(relay->link, SHUT_RDWR);
    return NULL;
}

int relay_start(const struct otlp_origin *origin, relay_handler *handle, void *context,
                struct relay **ret)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return or_errno(-1);
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    AUTO_BUFFER struct buffer body = buffer_with_limit(LINK_SMALL_BYTES_MAX);
    message_put_string(&body, origin->box_name);
    message_put_string(&body, origin->run_id);
    int r = message_send(ours, LINK_ORIGIN, &body, NULL, 0);
    if (r < 0)
        return r;

    AUTO_FREE struct relay *relay = NEW(struct relay);
    *relay = (struct relay){ .link = ours, .handle = handle, .context = context };
    r = thread_start(&relay->thread, run, relay);
    if (r < 0)
        return r;
    take_fd(&ours);
    *ret = take_ptr(&relay);
    return take_fd(&theirs);
}

void relay_stop(struct relay *relay)
{
    if (!relay)
        return;
    shutdown(relay->link, SHUT_RDWR);
    pthread_join(relay->thread, NULL);
    close(relay->link);
    free(relay);
}
