/* Each probe returns a negative errno if its need is unmet, and says what it found either way. */
#pragma once

#include "supervisor/sandbox/sandbox.h"

/* What probe_backend() has found, without the reason. */
extern struct backend_choice probed_backend;

/* Makes a temporary directory, and gives its canonical heap path. */
int probe_make_directory(char **ret, struct error *finding);

int probe_backend(struct error *finding);
int probe_helpers(struct error *finding);
int probe_landlock(struct error *finding);
int probe_seccomp(struct error *finding);
int probe_calls(struct error *finding);

/* These go through the launcher, because AppArmor grants namespaces to that program alone. */
int probe_user_namespace(struct error *finding);
int probe_network(struct error *finding);
int probe_mounts(struct error *finding);
int probe_tracing(struct error *finding);

int probe_bash(struct error *finding);
int probe_python(struct error *finding);
int probe_authorities(struct error *finding);

/* Runs a whole box in a temporary directory, with one permitted read and one refused. */
int probe_trial_box(struct error *finding);
