/* Box's own lines on stderr. Each is one write, with unsafe characters escaped. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/string_list.h"

/* The text alone, as one line. */
void log_plain(const char *format, ...) PRINTF_LIKE(1);
#define LOG_AS_NOTICE "strands-box: "
#define log_notice(...) log_plain(LOG_AS_NOTICE __VA_ARGS__)
#define LOG_AS_WARNING "strands-box: warning: "
#define log_warning(...) log_plain(LOG_AS_WARNING __VA_ARGS__)
/* A line for each of `texts`, after one of those two openings or none. */
void log_each(const char *opening, const struct strings *texts);
/* "strands-box: error: <text>". Line breaks are kept, for messages that quote a source line. */
void log_error(const struct error *err);
