/* A verdict is about a path, and a rename changes the paths of things already found. So one lock,
 * shared by every mediator of the run, keeps renames out from between a call's lookup and its act.
 */
#pragma once

#include "supervisor/files/state.h"

/* Each does nothing if the caller already holds the lock. */
void names_hold(struct caller *caller);
void names_hold_alone(struct caller *caller);

/* Must come before anything that can wait for the workload. */
void names_release(struct caller *caller);
