#include "supervisor/records/collector_sink.h"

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

static int describe_collector(const struct telemetry_target *target, const char *secret, int link,
                              int relayed_link)
{
    /* Growing would leave a copy of the secret behind. */
    AUTO(buffer_wipe) struct buffer body = buffer_with_limit(LINK_SMALL_BYTES_MAX);
    buffer_reserve(&body, body.max_len);
    message_put_number(&body, getpid());
    message_put_number(&body, target->uses_tls);
    message_put_string(&body, target->host);
    message_put_number(&body, target->port);
    buffer_printf(&body, strchr(target->host, ':') ? "[%s]" : "%s", target->host);
    if (target->port != (target->uses_tls ? 443 : 80))
        buffer_printf(&body, ":%u", target->port);
    buffer_append_byte(&body, '\0');
    message_put_string(&body, target->base_path);
    message_put_string(&body, target->secret.header ?: "");
    buffer_append_string(&body, secret ? target->secret.prefix : "");
    message_put_string(&body, secret ?: "");
    return message_send(link, LINK_COLLECTOR, &body, &relayed_link, 1);
}

int collector_sink_open(const struct telemetry_target *target, const char *secret,
                        struct sink **ret, struct error *err)
{
    AUTO_CLOSE int own = -1, their_own = -1, relayed = -1, their_relayed = -1;
    int r = socket_pair(&own, &their_own) ?: socket_pair(&relayed, &their_relayed);
    if (r < 0)
        return error_system(err, r, "cannot start an exporter");
    char *argv[] = { NULL, LINK_EXPORTER_FLAG, NULL };
    struct spawn spawn = { .inherited = "SSL_CERT_FILE SSL_CERT_DIR" };
    int fds[] = { their_own, SPAWN_DEV_NULL, STDERR_FILENO };
    pid_t pid = helper_start("gateway", argv, spawn, fds, ARRAY_LEN(fds), err);
    if (pid < 0)
        return pid;
    struct collector_sink *sink = NEW(struct collector_sink);
    *sink = (struct collector_sink){
        { &collector_type }, take_fd(&own), take_fd(&relayed), .exporter = pid
    };
    fd_close(&their_own);
    r = describe_collector(target, secret, sink->own_link, their_relayed);
    if (r < 0) {
        collector_sink_free(&sink->sink);
        return error_system(err, r, "cannot start an exporter");
    }
    *ret = &sink->sink;
    return 0;
}
