#include "gateway/otlp/retry_after.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

static int64_t seconds_of(const char *value, int64_t now_s)
{
    if (value[strspn(value, "0123456789")] == '\0')
        return strtoll(value, NULL, 10);
    struct tm date = { 0 };
    const char *end = strptime(value, "%a, %d %b %Y %T GMT", &date);
    return end && *end == '\0' ? timegm(&date) - now_s : 0;
}

int64_t retry_after_ms(const char *value, int64_t now_s)
{
    int64_t seconds = value ? seconds_of(value, now_s) : 0;
    return MIN(MAX(seconds, 0), RETRY_AFTER_SECONDS_MAX) * 1000;
}
