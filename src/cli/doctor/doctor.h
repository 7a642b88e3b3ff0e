/* Probes what Box needs of a machine, by using it. */
#pragma once

#include <stdbool.h>

/* Prints a line for each need on stdout, and a remedy under each that is unmet. Returns whether Box
 * can run here. Call it before any thread has started. */
bool doctor_examine(void);
