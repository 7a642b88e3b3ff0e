/* The system calls that box-mcp keeps: those for its one socket, and for memory. */
#include "lib/seccomp/table.h"

const struct call_class call_classes[] = {
    { ALLOWED("recvfrom recvmsg sendmsg mmap munmap mremap mprotect madvise brk "
              "futex getrandom sysinfo restart_syscall exit exit_group") },
};

const size_t call_class_count = ARRAY_LEN(call_classes);
const unsigned filter_count = 1;
