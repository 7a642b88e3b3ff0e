#include "supervisor/commands/workload.h"

int workload_prepare(struct workload *workload, struct launcher *launcher,
                     const struct sandbox_plan *plan, struct error *err)
{
    *workload = (struct workload){ .plan = *plan };
    return sandbox_new(launcher, plan, &workload->sandbox, err);
}

int workload_start(struct workload *workload, const struct program *program,
                   struct mediator_setup setup, struct error *err)
{
    setup.plan = &workload->plan;
    setup.sandbox = workload->sandbox;
    int r = sandbox_start(workload->sandbox, program, &setup.confinement, err);
    bool starts_session = program->session == SESSION_OWN || program->session == SESSION_TERMINAL;
    setup.inheritance = starts_session ? &program->inheritance : NULL;
    if (r == 0)
        r = mediator_start(&setup, &workload->mediator, err);
    if (r == 0)
        sandbox_build_spare(workload->sandbox);
    return r;
}

void workload_done(struct workload *workload)
{
    /* A hook may use the sandbox for as long as the mediator has threads. */
    if (workload->sandbox)
        sandbox_kill(workload->sandbox);
    mediator_free(workload->mediator);
    sandbox_free(workload->sandbox);
    *workload = (struct workload){ 0 };
}
