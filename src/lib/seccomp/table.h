/* Each confined program has a table that gives the class of every system call that it may make, on
 * x86-64 and arm64. compile.c turns it into filters when Box is built. A call that is not listed
 * gives ENOSYS. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/macros.h"

/* (argument & mask) == value. Only the low 32 bits count, as in the kernel for every argument
 * guarded here. A mask of zero always holds. */
struct condition {
    unsigned argument;
    uint32_t mask;
    uint32_t value;
};

struct guard_rule {
    struct condition conditions[2];
    uint32_t action;  /* SECCOMP_RET_* */
    unsigned only_in; /* if not zero, the rule is in filters with one of these traps */
};

/* Rules on a call's arguments. The first that matches settles the call. */
struct guard {
    const struct guard_rule *rules;
    size_t count;
};

/* clang-format off */
#define MASKED(argument, mask, value) { (argument), (uint32_t)(mask), (uint32_t)(value) }
#define IS(argument, value) MASKED(argument, UINT32_MAX, value)
#define HAS(argument, bits) MASKED(argument, bits, bits)
#define LACKS(argument, bits) MASKED(argument, bits, 0)
#define ALWAYS MASKED(0, 0, 0)

#define ALLOW_IF(...) { .conditions = { __VA_ARGS__ }, .action = SECCOMP_RET_ALLOW }
#define TRAP_IF(...) { .conditions = { __VA_ARGS__ }, .action = SECCOMP_RET_USER_NOTIF }
#define TRAP_IN(traps, ...) \
    { .conditions = { __VA_ARGS__ }, .action = SECCOMP_RET_USER_NOTIF, .only_in = (traps) }
#define FAIL_IF(code, ...) FAIL_IN(0, code, __VA_ARGS__)
#define FAIL_IN(traps, code, ...) \
    { .conditions = { __VA_ARGS__ }, .action = SECCOMP_RET_ERRNO | (code), .only_in = (traps) }

#define GUARD(name, ...)                                             \
    static const struct guard_rule name##_rules[] = { __VA_ARGS__ }; \
    const struct guard name = { name##_rules, ARRAY_LEN(name##_rules) }

#define ALLOWED(list) .names = (list), .treatment = TREAT_ALLOWED
/* clang-format on */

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

/* The table defines these. It has a filter for each combination of traps below `filter_count`. */
extern const struct call_class call_classes[];
extern const size_t call_class_count;
extern const unsigned filter_count;
/* Optional. A combination that it turns down gets an empty filter, which the kernel refuses. */
bool filter_is_used(unsigned traps) __attribute__((weak));

/* What is compiled from it. */
struct sock_fprog filter_program(unsigned traps);
