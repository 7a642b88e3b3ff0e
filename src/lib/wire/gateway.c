#include "lib/wire/gateway.h"

bool question_take_id(struct message *message, int64_t *ret)
{
    struct message_reader end = message->reader;
    if (end.rest.len < sizeof(*ret) ||
        !slice_take(&end.rest, end.rest.len - sizeof(*ret), &message->reader.rest))
        return false;
    *ret = message_get_number(&end);
    return true;
}

MESSAGE_CODEC(traffic, FIELD(kind), FIELD(connection), FIELD(command_token), FIELD(traceparent),
              FIELD(host), FIELD(port), FIELD(ip), FIELD(wrapper), FIELD(method), FIELD(path),
              FIELD(body_bytes), FIELD(intercepted), FIELD(reuses_connection))

MESSAGE_CODEC(gateway_verdict, FIELD(kind), FIELD(text), FIELD(wants_outcome), FIELD(rests_on_rule),
              FIELD(traceparent), FIELD(mcp_watch), FIELD(mcp_headers.method),
              FIELD(mcp_headers.name), FIELD(mcp_headers.version))
