/* Fallible functions return a negative errno and describe the failure in a `struct error`, which
 * the top of the program prints once. The text may hold the workload's bytes; log.h escapes them.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "lib/base/macros.h"

enum {
    ERROR_TEXT_MAX = 8192
};

struct error {
    char text[ERROR_TEXT_MAX];
    bool blames_machine; /* for a kernel feature or a part of Box that it lacks */
};

void error_describe(struct error *err, const char *format, ...) PRINTF_LIKE(2);
void error_prepend(struct error *err, const char *format, ...) PRINTF_LIKE(2);
void error_append_cause(struct error *err, int code);

/* These are macros so that the compiler can see that each yields a negative number. */
#define error_with_(code, action) \
    __extension__({               \
        int code_ = (code);       \
        action;                   \
        code_ < 0 ? code_ : -1;   \
    })

/* Sets the text and yields `code`, a negative errno. The old text may be among the arguments. */
#define error_set(err, code, ...) error_with_(code, error_describe(err, __VA_ARGS__))
/* The same, followed by ": <what the code means>". */
#define error_system(err, code, ...) \
    error_with_(code, (error_describe(err, __VA_ARGS__), error_append_cause(err, code_)))
/* Puts "<context>: " before the text that a callee has set. */
#define error_wrap(err, code, ...) error_with_(code, error_prepend(err, __VA_ARGS__))
/* Marks the failure that `failure`, one of the above, has described as the machine's. */
#define error_of_machine(err, failure) \
    __extension__({                    \
        int failure_ = (failure);      \
        (err)->blames_machine = true;  \
        failure_;                      \
    })
