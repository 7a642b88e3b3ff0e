#include "supervisor/records/collector_sink.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/helper.h"
#include "lib/sys/spawn.h"

struct collector_sink {
    struct sink sink;
    int own_link, relayed_link;
    pid_t exporter;
    atomic_bool was_interrupted;
};

static int deliver(struct sink *sink, const struct export_line *line, bool is_relayed,
                   struct shortfall *shortfall, struct error *err)
{
    struct collector_sink *collector = (struct collector_sink *)sink;
    int link = is_relayed ? collector->relayed_link : collector->own_link;
    int r = collector->was_interrupted ? -ECANCELED : link_send_line(link, line, shortfall, err);
    if (r < 0 && collector->was_interrupted)
        return error_set(err, r, "the collector had not answered when the run ended");
    return r;
}

static void interrupt(struct sink *sink)
{
    struct collector_sink *collector = (struct collector_sink *)sink;
    collector->was_interrupted = true;
    shutdown(collector->own_link, SHUT_RDWR);
    shutdown(collector->relayed_link, SHUT_RDWR);
}

static void collector_sink_free(struct sink *sink)
{
    struct collector_sink *collector = (struct collector_sink *)sink;
    kill(collector->exporter, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(collector->exporter, NULL, 0));
    close(collector->own_link);
    fd_close(&collector->relayed_link);
    free(collector);
}

static const struct sink_type collector_type = {
    .batch_bytes = 512 * KIB,
    .batch_delay_ms = 500,
    .backlog_bytes_max = 32 * MIB,
    .deliver = deliver,
    .interrupt = interrupt,
    .free = collector_sink_free,
};

/* Returns the exporter's process id. Of the environment it sees only where the trusted roots are.
 */
static int spawn_exporter(char *program, int link)
{
    static const char *const kept[] = { "SSL_CERT_FILE", "SSL_CERT_DIR" };
    AUTO_STRINGS struct strings environment = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(kept); i++) {
        const char *value = getenv(kept[i]);
        if (value)
            strings_assign(&environment, kept[i], value);
    }

    struct spawn spawn = { .argv = (char *[]){ program, LINK_EXPORTER_FLAG, NULL },
                           .environment = environment.items,
                           .has_own_session = true };
    int fds[] = { link, SPAWN_DEV_NULL, STDERR_FILENO };
    return spawn_start(&spawn, fds, ARRAY_LEN(fds));
}

static int describe_collector(struct collector_sink *sink, const struct collector *collector)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return or_errno(-1);
    sink->relayed_link = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    AUTO_BUFFER struct buffer body = buffer_with_limit(LINK_SMALL_BYTES_MAX);
    message_put_number(&body, getpid());
    message_put_number(&body, collector->uses_tls);
    message_put_string(&body, collector->host);
    message_put_number(&body, collector->port);
    message_put_string(&body, collector->authority);
    message_put_string(&body, collector->base_path);
    message_put_string(&body, collector->secret_header ? collector->secret_header : "");
    message_put_string(&body, collector->secret_value ? collector->secret_value : "");
    int r = message_send(sink->own_link, LINK_COLLECTOR, &body, &theirs, 1);
    explicit_bzero(body.data, body.len);
    return r;
}

int collector_sink_open(const struct collector *collector, struct sink **ret, struct error *err)
{
    AUTO_FREE char *program = NULL;
    int r = helper_locate("gateway", "box-gateway", &program, err);
    if (r < 0)
        return r;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_system(err, -errno, "cannot make a socket pair");
    AUTO_CLOSE int ours = pair[0];
    int pid = spawn_exporter(program, pair[1]);
    close(pair[1]);
    if (pid < 0)
        return error_system(err, pid, "cannot start %s", program);

    struct collector_sink *sink = NEW(struct collector_sink);
    sink->sink.type = &collector_type;
    sink->own_link = take_fd(&ours);
    sink->relayed_link = -1;
    sink->exporter = pid;
    r = describe_collector(sink, collector);
    if (r < 0) {
        collector_sink_free(&sink->sink);
        return error_system(err, r, "cannot start %s", program);
    }
    *ret = &sink->sink;
    return 0;
}
