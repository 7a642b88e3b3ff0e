/* A program in a sandbox of its own, with that sandbox's mediator. */
#pragma once

#include "supervisor/files/mediator.h"
#include "supervisor/sandbox/sandbox.h"

struct workload {
    struct sandbox *sandbox;
    struct mediator *mediator;
    struct sandbox_plan plan;
};

/* Starts to build the sandbox. What `plan` points to must outlive the workload. */
int workload_prepare(struct workload *workload, struct launcher *launcher,
                     const struct sandbox_plan *plan, struct error *err) MUST_CHECK;
/* Of `setup`, the caller fills in the rules and whatever is optional. */
int workload_start(struct workload *workload, const struct program *program,
                   struct mediator_setup setup, struct error *err) MUST_CHECK;
/* Kills what still runs. Accepts a zeroed workload. */
void workload_done(struct workload *workload);
