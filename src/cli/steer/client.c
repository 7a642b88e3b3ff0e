#include "cli/steer/client.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

/* A box that was suspended with Ctrl-Z says nothing. */
enum {
    REPLY_WAIT_S = 30,
    DESCRIPTION_WAIT_S = 1,
};

static int connect_to(const char *box_dir, int wait_s, struct error *err)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    /* The directory's own path may be too long for an address. */
    AUTO_CLOSE int dir = or_errno(open(box_dir, O_PATH | O_DIRECTORY | O_CLOEXEC));
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" OPERATOR_SOCKET_PATH,
             dir);
    AUTO_CLOSE int box = or_errno(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    int r = dir < 0 ? dir : box;
    socket_limit_waits(box, wait_s);
    if (r >= 0)
        r = or_errno(connect(box, (struct sockaddr *)&address, sizeof(address)));
    if (r == -ENOENT || r == -ECONNREFUSED)
        return error_set(err, -ESRCH, "the box in %s is not running", box_dir);
    return r < 0 ? error_system(err, r, "cannot reach the box in %s", box_dir) : take_fd(&box);
}

int client_order(const char *box_dir, enum operator_message order, const struct buffer *arguments,
                 struct strings *reply, struct error *err)
{
    AUTO_CLOSE int box =
        connect_to(box_dir, order == OPERATOR_DESCRIBE ? DESCRIPTION_WAIT_S : REPLY_WAIT_S, err);
    if (box < 0)
        return box;
    AUTO_FREE char *key_path = path_join(box_dir, OPERATOR_KEY_PATH);
    AUTO_CLOSE int key = or_errno(open(key_path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC));
    if (key < 0)
        return error_system(err, key, "cannot open %s", key_path);

    AUTO_BUFFER struct buffer body = buffer_with_limit(OPERATOR_MESSAGE_MAX);
    message_put_number(&body, OPERATOR_VERSION);
    if (arguments)
        buffer_append(&body, arguments->data, arguments->len);
    AUTO_MESSAGE struct message answer = { 0 };
    int r = message_send(box, order, &body, &key, 1);
    if (r == 0 || r == -EPIPE)
        r = message_receive(box, OPERATOR_MESSAGE_MAX, &answer);
    if (r == -EAGAIN)
        return error_set(err, -ETIMEDOUT, "the box in %s does not answer; is it suspended?",
                         box_dir);
    if (r < 0)
        return error_system(err, r, "lost the box in %s", box_dir);
    if (answer.type != OPERATOR_DONE) {
        int code = (int)message_get_number(&answer.reader);
        return error_set(err, code, "%s", message_get_string(&answer.reader));
    }
    if (reply)
        message_get_strings(&answer.reader, reply);
    return take_fd(&box);
}

int client_reload(const struct config *config, enum reload_manner manner, bool warns,
                  struct strings *notices, struct error *err)
{
    AUTO_CLOSE int box = client_order(config->box_dir, OPERATOR_RELOAD,
                                      MESSAGE_NUMBERS(manner, warns), notices, err);
    return box < 0 ? box : 0;
}
