#pragma once

#include "supervisor/commands/shell.h"
#include "supervisor/operator/protocol.h"

/* Puts the policy file in force as it is now, or changes nothing. Calls must not overlap. */
int reload_policy(struct shell *shell, enum reload_manner manner, bool warns,
                  struct strings *notices, struct error *err) MUST_CHECK;
