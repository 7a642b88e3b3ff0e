/* The names by which readers tell Box's own records from the workload's. */
#pragma once

#define BOX_KEY_PREFIX "strands.box."
#define BOX_SCOPE_PREFIX "strands-box."

#define KEY_BOX_NAME BOX_KEY_PREFIX "name"
#define KEY_SOURCE BOX_KEY_PREFIX "source"
#define KEY_RUN_ID BOX_KEY_PREFIX "run.id"

/* Which run of which box. */
struct otlp_origin {
    const char *box_name;
    const char *run_id;
};
