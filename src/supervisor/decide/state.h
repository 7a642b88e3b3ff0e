/* The inside of the enforcer, for enforcer.c and generation.c. */
#pragma once

#include "policy/schema.h"
#include "supervisor/decide/approvals.h"

struct enforcer {
    struct telemetry *telemetry;
    int64_t (*clock_ns)(void);
    bool only_logs;
    const struct strings *credential_stores;
    const char *home;
    struct feed feed;
    struct approvals *approvals;

    /* Of the policy in force, for those who take no lock. */
    atomic_bool reads_roles;
    atomic_bool observes_outcomes[FIXED_ACTION_COUNT];

    pthread_mutex_t lock; /* guards the rest */
    struct policy *policy;
    bool keeps_time; /* the policy has temporal rules */
    struct history *history;
    _Atomic uint64_t *changes;
    int64_t last_time_ns;
    uint64_t last_fault; /* a hash, so that a lasting fault is told once */
};
