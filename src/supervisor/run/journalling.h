/* The journal's place in a run. */
#pragma once

#include "supervisor/commands/runtime.h"
#include "supervisor/run/supervisor.h"

/* Sets the mediators' journal, if the box keeps one. Call it before any sandbox starts. */
int journalling_start(struct runtime *runtime, const struct run_request *request, struct error *err)
    MUST_CHECK;
/* Call once every sandbox has ended. Says what has changed. */
void journalling_end(struct runtime *runtime, const char *choice_options);
