/* OTLP over HTTP for the workload's own traces, logs and metrics. */
#pragma once

#include "gateway/proxy/stream.h"

/* Takes the socket of telemetry_connect_receiver(). Call it before the first connection. */
void receiver_init(int supervisor_socket);
/* Answers one connection's requests. Several threads may be in here at once. */
void receiver_serve(struct stream *client, int64_t listener_id);
