#include "supervisor/commands/workload.h"

int workload_prepare(struct workload *workload, struct launcher *launcher,
                     const struct sandbox_plan *plan, struct error *err)
{
    *workload = (struct workload){ .plan = *plan };
    return sandbox_new(launcher, plan, &workload->sandbox, err);
}

static int attach_mediator(struct workload *workload, const struct confinement *confinement,
                           struct mediator_setup setup, struct error *err)
{
    setup.sandbox = workload->sandbox;
    setup.view = workload->plan.view;
    setup.shares_host_network = !workload->plan.network;
    setup.doorway = workload->plan.network ? workload->plan.network->doorway : NULL;
    setup.network = workload->plan.network ? workload->plan.network->namespace : -1;
    setup.backend = confinement->backend;
    setup.pid1 = confinement->pid1;
    setup.root = confinement->root;
    setup.listener = confinement->listener;
    setup.uncovered_root = confinement->uncovered_root;
    return mediator_start(&setup, &workload->mediator, err);
}

int workload_start(struct workload *workload, const struct program *program,
                   struct mediator_setup setup, struct error *err)
{
    struct confinement confinement;
    int r = sandbox_start(workload->sandbox, program, &confinement, err);
    bool starts_session = program->session == SESSION_OWN || program->session == SESSION_TERMINAL;
    setup.inheritance = starts_session ? &program->inheritance : NULL;
    if (r == 0)
        r = attach_mediator(workload, &confinement, setup, err);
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
