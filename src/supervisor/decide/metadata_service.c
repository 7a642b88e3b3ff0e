#include "supervisor/decide/metadata_service.h"

#include <fnmatch.h>

#include "lib/base/macros.h"
#include "lib/url/address.h"

static bool is_metadata_service(const char *host)
{
    struct ip_address address;
    if (address_parse(host, &address))
        return fnmatch(
                   "@(169.254.*|fe[89ab]?:*|fd00:ec2:*|fd20:ce:*|100.100.100.200|168.63.129.16)",
                   address.text, FNM_EXTMATCH) == 0;
    static const char *const names[] = { "metadata",      "metadata.google.internal",
                                         "metadata.goog", "metadata.azure.internal",
                                         "instance-data", "instance-data.ec2.internal" };
    /* `box allow` may give a wildcard. */
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (fnmatch(host, names[i], 0) == 0)
            return true;
    return false;
}

bool request_is_for_metadata_service(const struct request *request)
{
    if (action_has_url(request->action))
        return is_metadata_service(request->http.host);
    return (request->action == ACTION_NET_CONNECT || request->action == ACTION_TCP_CONNECT) &&
           (is_metadata_service(request->net.host) ||
            (request->net.ip && is_metadata_service(request->net.ip)));
}
