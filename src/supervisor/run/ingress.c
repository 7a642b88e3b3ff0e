#include "supervisor/run/ingress.h"

#include <arpa/inet.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/url/address.h"

static int listen_at(const struct authority *place)
{
    struct ip_address address = { .v4 = { .sin_family = AF_INET, .sin_port = htons(place->port) } };
    if (inet_pton(AF_INET, place->host, &address.v4.sin_addr) != 1) {
        address.v6.sin6_family = AF_INET6;
        inet_pton(AF_INET6, place->host, &address.v6.sin6_addr);
    }
    AUTO_CLOSE int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return or_errno(-1);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 1 }, sizeof(int));
    if (bind(fd, &address.any, sizeof(address.v6)) < 0 || listen(fd, SOMAXCONN) < 0)
        return or_errno(-1);
    return take_fd(&fd);
}

int ingress_open(struct runtime *runtime, const struct network *network,
                 const struct ingress *ingress, struct error *err)
{
    AUTO_FREE char *place = authority_format(&ingress->listen, 0);
    for (int i = 0; i < PORT_COUNT; i++)
        if (runtime->ports[i] == ingress->workload_port)
            return error_set(err, -EADDRINUSE, "port %u in the box is the gateway's own",
                             ingress->workload_port);
    AUTO_CLOSE int listener = listen_at(&ingress->listen);
    if (listener < 0)
        return error_system(err, listener, "cannot listen on %s", place);
    int r = network ? 0 : runtime_shared_network(runtime, &network, err);
    if (r < 0)
        return r;
    r = egress_add_ingress(runtime->egress, listener, runtime->launcher, network->namespace,
                           ingress->workload_port);
    return r < 0 ? error_system(err, r, "cannot have the gateway serve %s", place) : 0;
}

int ingress_open_declared(struct runtime *runtime, const struct network *agents, struct error *err)
{
    int r = 0;
    for (size_t i = 0; i < runtime->config->ingress_count && r == 0; i++) {
        const struct ingress *ingress = &runtime->config->ingresses[i];
        r = ingress_open(runtime, ingress->is_for_agent ? agents : NULL, ingress, err);
    }
    return r;
}

void ingress_disclose(const struct ingress *ingress)
{
    const char *title = ingress->is_for_agent ? "[agent]" : "[shell]", *host = ingress->listen.host;
    AUTO_FREE char *place = authority_format(&ingress->listen, 0);
    log_notice("%s ingress: %s leads to its port %u, with no policy decision", title, place,
               ingress->workload_port);
    if (!text_starts_with(host, "127.") && !text_equal(host, "::1"))
        log_warning("%s ingress %s is not on loopback, so other machines can reach into the box",
                    title, place);
}
