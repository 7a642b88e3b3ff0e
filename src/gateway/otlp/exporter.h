#pragma once

/* The gateway program as an exporter: confines itself, then posts to one collector each line that
 * the supervisor sends on standard input (see lib/otlp/link.h). Returns the exit status. */
int exporter_main(void);
