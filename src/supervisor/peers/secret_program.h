/* Runs the program of a secret source. What it prints never enters this process's memory. */
#pragma once

#include "config/config.h"

/* Returns an unnamed file that holds the output. It gives up once `gateway` has hung up. */
int secret_program_run(const struct config *config, const struct secret_binding *secret,
                       int gateway, struct error *err) MUST_CHECK;
/* Ends what the programs have left running. No run of one may be under way. */
void secret_programs_end(void);
