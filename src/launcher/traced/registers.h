/* The registers of a stopped thread, on x86-64 and arm64. */
#pragma once

#include <elf.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "launcher/traced/traced.h"

typedef struct user_regs_struct registers;

static inline bool registers_move(int request, pid_t thread, int set, void *bytes, size_t len)
{
    return trace(request, thread, (uintptr_t)set, (uintptr_t) & (struct iovec){ bytes, len }) == 0;
}

static inline bool registers_get(pid_t thread, registers *ret)
{
    return registers_move(PTRACE_GETREGSET, thread, NT_PRSTATUS, ret, sizeof(*ret));
}

static inline bool registers_set_in_call(pid_t thread, registers values)
{
    return registers_move(PTRACE_SETREGSET, thread, NT_PRSTATUS, &values, sizeof(values));
}

/* Afterwards the kernel takes the thread to be in no call, so it neither makes nor restarts one. */
static inline bool registers_set(pid_t thread, registers values)
{
#ifdef __x86_64__
    values.orig_rax = (unsigned long long)-1;
#else
    if (!registers_move(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &(int){ -1 }, sizeof(int)))
        return false;
#endif
    return registers_set_in_call(thread, values);
}

/* clang-format off */
#ifdef __x86_64__
#define CALL_INSTRUCTION_BYTES 2
#define REGISTER_PC(r) (r).rip
#define REGISTER_STACK(r) (r).rsp
#define REGISTER_NUMBER(r) (r).rax
#define REGISTER_RESULT(r) (r).rax
#define REGISTER_ARGUMENTS(r) { &(r).rdi, &(r).rsi, &(r).rdx, &(r).r10, &(r).r8, &(r).r9 }
#else
#define CALL_INSTRUCTION_BYTES 4
#define REGISTER_PC(r) (r).pc
#define REGISTER_STACK(r) (r).sp
#define REGISTER_NUMBER(r) (r).regs[8]
#define REGISTER_RESULT(r) (r).regs[0]
#define REGISTER_ARGUMENTS(r) \
    { &(r).regs[0], &(r).regs[1], &(r).regs[2], &(r).regs[3], &(r).regs[4], &(r).regs[5] }
#endif
/* clang-format on */
