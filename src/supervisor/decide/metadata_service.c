#include "supervisor/decide/metadata_service.h"

#include <fnmatch.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/url/address.h"

static bool is_metadata_service(const char *host)
{
    static const char *const names[] = { "metadata",      "metadata.google.internal",
                                         "metadata.goog", "metadata.azure.internal",
                                         "instance-data", "instance-data.ec2.internal" };
    static const char *const addresses[] = { "169.254.*", "fe[89ab]?:*",     "fd00:ec2:*",
                                             "fd20:ce:*", "100.100.100.200", "168.63.129.16" };
    struct ip_address address;
    bool is_address = address_parse(host, &address), is_metadata = false;
    for (size_t i = 0; is_address && i < ARRAY_LEN(addresses); i++)
        is_metadata |= fnmatch(addresses[i], address.text, 0) == 0;
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        is_metadata |= text_equal(host, names[i]);
    return is_metadata;
}

bool request_is_for_metadata_service(const struct request *request)
{
    if (action_has_url(request->action))
        return is_metadata_service(request->http.host);
    return (request->action == ACTION_NET_CONNECT || request->action == ACTION_TCP_CONNECT) &&
           (is_metadata_service(request->net.host) ||
            (request->net.ip && is_metadata_service(request->net.ip)));
}
