/* Box's own lines on stderr. Each is one write, with unsafe characters escaped. */
#pragma once

#include "lib/base/error.h"

/* The text alone, as one line. */
void log_plain(const char *format, ...) PRINTF_LIKE(1);
/* "strands-box: <text>" */
#define log_notice(...) log_plain("strands-box: " __VA_ARGS__)
/* "strands-box: warning: <text>" */
#define log_warning(...) log_plain("strands-box: warning: " __VA_ARGS__)
/* "strands-box: error: <text>". Line breaks are kept, for messages that quote a source line. */
void log_error(const struct error *err);
