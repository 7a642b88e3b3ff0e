/* The steps of telemetry_open() that need no configuration. */
#pragma once

#include "supervisor/records/sink.h"
#include "supervisor/records/telemetry.h"

struct telemetry *telemetry_new(const char *box_name, bool keeps_every_decision) MUST_CHECK;
/* Takes the sink, even on failure. `name` is for warnings. `include` holds INCLUDE_* bits, of which
 * INCLUDE_TRACE stands for control records and the workload's spans. The workload's logs and
 * metrics reach every target. */
int telemetry_add_target(struct telemetry *telemetry, struct sink *sink, const char *name,
                         unsigned include, struct error *err) MUST_CHECK;
/* Records box_started. Until then, telemetry_close() records nothing either. */
void telemetry_begin(struct telemetry *telemetry);

const char *telemetry_run_id(const struct telemetry *telemetry);
