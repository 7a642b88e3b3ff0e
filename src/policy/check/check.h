/* The checks that a parsed policy must pass. Each refusal leaves its reason in `err`. */
#pragma once

#include "policy/loaded.h"

/* Repeated ids, the reserved action, and caps written as permits. */
int check_rule_set(const struct policy *policy, struct strings *warnings, struct error *err)
    MUST_CHECK;

/* Cedar's strict validation, then that of the temporal blocks. What names a declared server with
 * no catalog is left for when it has one. */
int check_against_schema(const struct policy *policy, struct rule_list rules, struct error *err)
    MUST_CHECK;

/* Tests that no request can pass, such as on a path that is spelled as no request spells it. */
int check_inert_tests(const struct policy *policy, const struct policy_source *source,
                      struct strings *warnings, struct error *err) MUST_CHECK;

/* Warns of each permit of plain TCP that gets round rules on HTTP. */
void check_bypasses(const struct policy *policy, struct strings *warnings);

/* The declared server whose namespace holds `type`, or NULL. */
struct server *server_of_type(const struct policy *policy, struct slice type);
