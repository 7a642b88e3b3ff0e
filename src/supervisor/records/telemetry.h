/* The records of one run, and the targets that they go to. Between telemetry_open() and
 * telemetry_close(), every function may be called from any thread. Those that record accept a NULL
 * `telemetry`, and never fail: what cannot be delivered is counted, and reported on closing. */
#pragma once

#include "lib/base/error.h"
#include "supervisor/records/decision.h"

struct config;
struct telemetry;

/* Opens the declared targets, or else private/telemetry/records.jsonl, and records box_started.
 * `box_dir` is canonical, and locked by the caller. Targets get threads, with every signal
 * blocked, and each `otlp` target a child process, whose secret is read from the environment here.
 * A refusal starts "telemetry setup failed: ". */
int telemetry_open(const struct config *config, const char *box_dir, struct telemetry **ret,
                   struct error *err) MUST_CHECK;

/* Refuses a target whose secret or file telemetry_open() could not use. Creates nothing. */
int telemetry_check(const struct config *config, struct error *err) MUST_CHECK;

/* Records box_stopped, as refused if `failure` is not NULL. Then flushes, giving collectors at most
 * two seconds, warns on stderr of what was lost, and frees everything. Needs no gateway. */
void telemetry_close(struct telemetry *telemetry, const char *failure);

/* Does no I/O, and waits only while a file target is many megabytes behind. Unless every decision
 * is to be kept, a permitted look at metadata leaves no record, and a command's later reads share
 * one. */
void telemetry_record_decision(struct telemetry *telemetry, const struct decision_record *decision);

/* The permit that precedes the start of a tool or server with `contain_egress = false`. */
void telemetry_record_native_egress(struct telemetry *telemetry, const char *label,
                                    const char *traceparent);

/* How many bytes a plain TCP stream or a WebSocket carried to the host and port in `details`. */
void telemetry_record_stream_end(struct telemetry *telemetry, const struct record_details *details,
                                 const struct outcome *outcome);

/* `operation` is policy_installed, policy_refused, schema_installed or discovery_complete. The
 * outcome is `refused` if there is a `refusal`. That and `detail` may be NULL. */
void telemetry_record_control(struct telemetry *telemetry, const char *operation,
                              const char *subject, const char *detail, const char *refusal);

/* Waits a moment for the files to have every record so far. */
void telemetry_flush(struct telemetry *telemetry);

uint64_t telemetry_count_denials(const struct telemetry *telemetry);
/* Takes a denial that was recorded out of that count. */
void telemetry_discount_denial(struct telemetry *telemetry);

/* Starts to take the workload's own telemetry from the gateway's receiver. Returns the receiver's
 * end of a socket, for the caller to hand over and close, or a negative errno. Call it once. */
int telemetry_connect_receiver(struct telemetry *telemetry) MUST_CHECK;
