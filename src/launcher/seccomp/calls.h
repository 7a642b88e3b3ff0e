/* The class of every system call of x86-64 and arm64. A call that is not listed gives ENOSYS. */
#pragma once

#include <stddef.h>

#include "launcher/seccomp/guards.h"

enum treatment {
    TREAT_ABSENT = 0, /* ENOSYS, so that programs fall back to an older call */
    TREAT_REFUSED,    /* EPERM */
    TREAT_ALLOWED,
    TREAT_TRAPPED, /* handed to the mediator in every sandbox */
};

struct call_class {
    const char *names; /* separated by spaces; `name=number` where libseccomp may not know it */
    enum treatment treatment;
    unsigned trapped_by;       /* the filter_traps that hand it to the mediator instead */
    unsigned freed_by;         /* and those that take that back */
    const struct guard *guard; /* optional; looks at the arguments first */
};

extern const struct call_class call_classes[];
extern const size_t call_class_count;
