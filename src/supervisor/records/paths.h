/* Telemetry's files, beneath box_dir. */
#pragma once

#define TELEMETRY_FOLDER "private/telemetry"
#define DEFAULT_TARGET_FILE TELEMETRY_FOLDER "/records.jsonl"
/* Holds the id of the latest run, but only if a file target leaves control records out: such a run
 * may write nothing, and the one before it must not pass for the latest. */
#define LATEST_RUN_FILE TELEMETRY_FOLDER "/latest-run"
