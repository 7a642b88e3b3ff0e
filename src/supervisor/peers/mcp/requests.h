/* All that a reader can have the supervisor do. All but mcp_end_wait() need its lock. */
#pragma once

#include "supervisor/peers/mcp/reader.h"

/* Carries out the request in `connection->last`. Returns false if it is malformed. */
bool mcp_serve_request(struct mcp_connection *connection) MUST_CHECK;
/* Removes one of the waits. Returns the order that tells the reader, which points into `text`. */
struct mcp_order mcp_end_wait(struct mcp_connection *connection, size_t index, struct buffer *text);
/* Withdraws the server's tools. A `closure` that is not empty also closes it. */
void mcp_withdraw(struct mcp_reader *reader, const char *closure);
void mcp_record_completion(const struct mcp_readers *readers);
