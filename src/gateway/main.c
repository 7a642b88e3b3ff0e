/* box-gateway: the only way out of a box.
 *
 * It holds the secrets, the CA's key and the host's network, and parses whatever the workload and
 * its servers send. So it confines itself first, and asks the supervisor for every decision. The
 * main thread takes the supervisor's orders and accepts connections. Each connection gets a thread,
 * on which a request is a plain sequence of steps (proxy.c). */
#include <malloc.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <sys/prctl.h>

#include "gateway/confine.h"
#include "gateway/network/arrival.h"
#include "gateway/network/ingress.h"
#include "gateway/network/names.h"
#include "gateway/network/opaque.h"
#include "gateway/network/pump.h"
#include "gateway/otlp/exporter.h"
#include "gateway/otlp/receiver.h"
#include "gateway/proxy/listener.h"
#include "gateway/proxy/proxy.h"
#include "gateway/settings.h"
#include "gateway/tls/ca.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/otlp/link.h"
#include "lib/wire/gateway.h"

static struct service services[] = {
    [CONTROL_ADD_PROXY] = { .serve = proxy_serve, .connections_max = 1024, .speaks_http = true },
    [CONTROL_ADD_RECEIVER] = { .serve = receiver_serve,
                               .connections_max = 64,
                               .speaks_http = true },
    [CONTROL_ADD_SUPERVISOR] = { .serve = proxy_serve_supervisor,
                                 .connections_max = 64,
                                 .speaks_http = true },
    [CONTROL_ADD_INGRESS] = { .serve = ingress_serve, .connections_max = 1024 },
    [CONTROL_ADD_NAME_SERVER] = { .serve = names_serve_stream,
                                  .serve_datagram = names_serve,
                                  .connections_max = 256 },
    [CONTROL_ADD_ARRIVAL] = { .serve = arrival_serve, .connections_max = 1024 },
};

static void prepare_process(void)
{
    /* Had the supervisor died before this line, the control socket would be closed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    file_raise_limit();
    /* Otherwise each burst of threads leaves memory behind in up to eight arenas per core. */
    mallopt(M_ARENA_MAX, 2);
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
}

static int start(struct buffer *certificate, struct error *err)
{
    static struct message setup;
    int r = confine_self(err);
    if (r < 0)
        return error_of_machine(err, r);
    if ((r = ca_create(certificate, err)) < 0)
        return r;
    r = message_receive(GATEWAY_CONTROL_FD, SETUP_MAX, &setup);
    if (r < 0 || setup.type != CONTROL_SETUP)
        return error_set(err, -EPROTO,
                         "box-gateway is a part of `box run`, and does not run alone");
    receiver_init(setup.fd_count == 1 ? take_fd(&setup.fds[0]) : -1);
    if ((r = opaque_watch_changes(GATEWAY_CHANGES_FD)) < 0)
        return error_system(err, r, "the gateway cannot follow the policy's changes");
    r = settings_load(&setup.reader, err);
    return r < 0 ? r : settings_check_sources(err);
}

static bool start_and_report(void)
{
    struct error err;
    AUTO_BUFFER struct buffer certificate = buffer_with_limit(ERROR_TEXT_MAX);
    AUTO_BUFFER struct buffer report = buffer_with_limit(ERROR_TEXT_MAX);
    bool is_ready = start(&certificate, &err) >= 0;
    message_put_string(&report, is_ready ? buffer_string(&certificate) : err.text);
    message_put_number(&report, !is_ready && err.blames_machine);
    int r = message_send(GATEWAY_CONTROL_FD, is_ready ? CONTROL_READY : CONTROL_FAILED, &report,
                         NULL, 0);
    if (r < 0 && r != -EPIPE && !is_ready)
        log_error(&err);
    return is_ready && r == 0;
}

static bool take_order(void)
{
    AUTO_MESSAGE struct message order = { 0 };
    if (message_receive(GATEWAY_CONTROL_FD, sizeof(int64_t), &order) < 0)
        return false;
    int64_t id = message_get_number(&order.reader);
    if (order.type == CONTROL_REMOVE_LISTENER)
        listener_remove(id);
    if (order.fd_count != 1 || order.type >= ARRAY_LEN(services))
        return true;
    if (order.type == CONTROL_ADD_INGRESS)
        ingress_note_listener(order.fds[0]);
    if (order.type == CONTROL_ADD_ARRIVAL)
        listener_adopt(id, take_fd(&order.fds[0]), &services[order.type]);
    else
        listener_add(id, take_fd(&order.fds[0]), &services[order.type]);
    return true;
}

int main(int argc, char **argv)
{
    if (argc == 2 && text_equal(argv[1], LINK_EXPORTER_FLAG))
        return exporter_main();
    prepare_process();
    pump_prepare();
    if (start_and_report())
        do
            listeners_serve_until_readable(GATEWAY_CONTROL_FD);
        while (take_order());
    listeners_drain(GATEWAY_DRAIN_MS);
    pump_stop_all();
    listeners_drain(GATEWAY_REPORT_MS);
    /* Other threads are still at work, so no exit handler may run. */
    _exit(EXIT_FAILURE);
}
