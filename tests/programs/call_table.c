/* Prints the number, name and treatment of each system call that Box classifies here. */
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/seccomp/table.h"

int main(void)
{
    static const char *const treatments[] = {
        [TREAT_ABSENT] = "absent",
        [TREAT_REFUSED] = "refused",
        [TREAT_ALLOWED] = "allowed",
        [TREAT_TRAPPED] = "trapped",
    };
    for (size_t i = 0; i < call_class_count; i++) {
        char *copy = strdup(call_classes[i].names);
        for (char *rest = copy; rest;) {
            char *stated = strsep(&rest, " ");
            const char *name = strsep(&stated, "=");
            long number = stated ? strtol(stated, NULL, 10) : seccomp_syscall_resolve_name(name);
            if (number >= 0)
                printf("%ld %s %s\n", number, name, treatments[call_classes[i].treatment]);
        }
        free(copy);
    }
    return 0;
}
