/* For an MCP server, the alias copies its standard streams to and from a socket. The broker then
 * never waits on a descriptor that the workload controls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Copies what one read gives, up to *left if that is given. Returns false at either end. */
bool relay_copy(int from, int to, int64_t *left);
void relay_send_signal(int socket, int number);

/* Takes the socket, and copies on two threads. Returns zero or a negative errno. */
int relay_start(int socket);
/* Waits until the broker has closed the socket and all of the output is written. */
void relay_finish(void);
