/* Forbids on files that a sandbox shows and that the policy is never asked about. */
#pragma once

#include "config/process.h"
#include "policy/policy.h"

void undecided_add_warnings(const struct policy *policy, const struct processes *processes,
                            struct strings *warnings);
