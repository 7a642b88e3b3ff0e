/* Turns what happened into a record's kind, name and attributes. */
#pragma once

#include "supervisor/records/decision.h"
#include "supervisor/records/record.h"

void describe_decision(const struct decision_record *decision, struct record *record);
void describe_native_egress(const char *label, struct record *record);
void describe_control(const char *operation, const char *subject, const char *detail,
                      const char *refusal, struct record *record);
void describe_stream_end(const struct record_details *details, const struct outcome *outcome,
                         struct record *record);
