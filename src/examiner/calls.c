/* The system calls that box-examiner keeps: those to read files, and to write its answer. */
#include <fcntl.h>
#include <linux/fs.h>

#include "lib/seccomp/table.h"

/* clang-format off */
GUARD(only_reading, ALLOW_IF(MASKED(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)));
GUARD(only_flags, ALLOW_IF(IS(1, FS_IOC_GETFLAGS)));
GUARD(only_answering, ALLOW_IF(IS(0, 1)), ALLOW_IF(IS(0, 2)));
/* clang-format on */

const struct call_class call_classes[] = {
    { ALLOWED("read pread64 lseek close stat lstat fstat newfstatat statx fstatfs "
              "access faccessat faccessat2 readlink readlinkat getdents64 "
              "mmap munmap mremap mprotect madvise brk "
              "futex getrandom sysinfo sigaltstack restart_syscall exit exit_group") },
    { .names = "openat", .guard = &only_reading },
    { .names = "ioctl", .guard = &only_flags },
    { .names = "write", .guard = &only_answering },
};

const size_t call_class_count = ARRAY_LEN(call_classes);
const unsigned filter_count = 1;
