#include "lib/wire/mcp.h"

MESSAGE_CODEC(mcp_order, FIELD(connection), FIELD(now_ms), FIELD(ticket), FIELD(verdict),
              FIELD(session), FIELD(text), FIELD(bytes))

MESSAGE_CODEC(mcp_question, OPTIONAL_FIELD(method), OPTIONAL_FIELD(tool), OPTIONAL_FIELD(prompt),
              OPTIONAL_FIELD(uri), OPTIONAL_FIELD(id), OPTIONAL_FIELD(traceparent),
              OPTIONAL_FIELD(catalog_gap), FIELD(arguments), FIELD(ticket), FIELD(is_last))

MESSAGE_CODEC(mcp_outcome, FIELD(to_client), FIELD(to_server), FIELD(to_log),
              OPTIONAL_FIELD(refusal), FIELD(kind), FIELD(headers.method), FIELD(headers.name),
              FIELD(headers.version), FIELD(deadline_ms), FIELD(awaits_server),
              FIELD(holds_messages))
