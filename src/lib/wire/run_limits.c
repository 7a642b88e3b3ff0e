#include "lib/wire/run_limits.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PROCESSES_DEFAULT = 4096,
    PROCESSES_MIN = 512,     /* once process ids wrap, the kernel skips the first 300 */
    PROCESSES_MAX = 1 << 22, /* the kernel's PID_MAX_LIMIT */
    TMP_SHARE_OF_MEMORY = 4,
    TMP_MIB_MAX = 1 << 24,
};

/* Leaves *value alone if the variable is unset or empty. */
static int read_variable(const char *name, int64_t least, int64_t most, int64_t *value,
                         struct error *err)
{
    const char *text = getenv(name);
    if (!text || !text[0])
        return 0;
    int64_t number = strtoll(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || number < least || number > most)
        return error_set(err, -EINVAL,
                         "%s is \"%.64s\", and must be a whole number from %" PRId64 " to %" PRId64,
                         name, text, least, most);
    *value = number;
    return 0;
}

int run_limits_read(struct run_limits *ret, struct error *err)
{
    int64_t processes = PROCESSES_DEFAULT;
    int64_t tmp_mib = sysconf(_SC_PHYS_PAGES) * getpagesize() / (int64_t)MIB / TMP_SHARE_OF_MEMORY;
    int r = read_variable("BOX_MAX_PROCESSES", PROCESSES_MIN, PROCESSES_MAX, &processes, err);
    if (r == 0)
        r = read_variable("BOX_MAX_TMP_MIB", 1, TMP_MIB_MAX, &tmp_mib, err);
    if (r == 0)
        *ret = (struct run_limits){ processes, tmp_mib * (int64_t)MIB };
    return r;
}
