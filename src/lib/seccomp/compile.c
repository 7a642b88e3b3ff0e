/* Runs at build time, and prints the filters of the table that it is linked with, as C.
 *
 * The kernel compiles a filter at each launch, in a time that grows with its length. So a filter is
 * a search tree over runs of call numbers that share an outcome. libseccomp, whose own filters are
 * nearly twice as long, only supplies the numbers. */
#include <err.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/seccomp/table.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "guards read an argument's first half");

enum {
    CALL_NUMBERS = 1024 /* the last one stands for all above it, x32's among them */
};

struct call_fate {
    const struct guard *guard;
    uint32_t action;
};

struct run {
    uint32_t first_number;
    size_t outcome;
};

struct layout {
    struct call_fate outcomes[CALL_NUMBERS];
    size_t outcome_count;
    struct run runs[CALL_NUMBERS];
    size_t run_count;
};

struct bpf_code {
    struct sock_filter code[BPF_MAXINSNS];
    size_t len;
};

static void emit(struct bpf_code *program, struct sock_filter instruction)
{
    if (program->len == BPF_MAXINSNS)
        errx(1, "the filter is too long");
    program->code[program->len++] = instruction;
}

static uint32_t class_action(const struct call_class *class, unsigned traps)
{
    if (class->treatment == TREAT_TRAPPED ||
        ((class->trapped_by & traps) && !(class->freed_by & traps)))
        return SECCOMP_RET_USER_NOTIF;
    if (class->treatment == TREAT_ALLOWED)
        return SECCOMP_RET_ALLOW;
    return SECCOMP_RET_ERRNO | (class->treatment == TREAT_REFUSED ? EPERM : ENOSYS);
}

/* Negative for a call that only another architecture has. */
static int call_number(const char *name)
{
    const char *stated = strchr(name, '=');
    int number = stated ? (int)strtol(stated + 1, NULL, 10) : seccomp_syscall_resolve_name(name);
    if (number == __NR_SCMP_ERROR)
        errx(1, "unknown system call %s", name);
    return number;
}

static size_t add_outcome(struct layout *layout, struct call_fate outcome)
{
    for (size_t i = 0; i < layout->outcome_count; i++)
        if (layout->outcomes[i].guard == outcome.guard &&
            layout->outcomes[i].action == outcome.action)
            return i;
    layout->outcomes[layout->outcome_count] = outcome;
    return layout->outcome_count++;
}

static void assign_outcome(size_t *outcome_of, const char *names, size_t outcome)
{
    char *copy = strdup(names);
    for (char *rest = copy; rest;) {
        const char *name = strsep(&rest, " ");
        int number = call_number(name);
        if (number >= CALL_NUMBERS - 1 || (number >= 0 && outcome_of[number]))
            errx(1, "system call %s is out of range, or listed twice", name);
        if (number >= 0)
            outcome_of[number] = outcome;
    }
    free(copy);
}

static bool has_rules(const struct guard *guard, unsigned traps)
{
    for (size_t i = 0; guard && i < guard->count; i++)
        if (!guard->rules[i].only_in || (guard->rules[i].only_in & traps))
            return true;
    return false;
}

/* Outcome 0 is that of a call that is not listed. */
static void lay_out(struct layout *layout, unsigned traps)
{
    size_t outcome_of[CALL_NUMBERS] = { 0 };
    add_outcome(layout, (struct call_fate){ .action = SECCOMP_RET_ERRNO | ENOSYS });
    for (size_t i = 0; i < call_class_count; i++) {
        const struct call_class *class = &call_classes[i];
        struct call_fate outcome = { has_rules(class->guard, traps) ? class->guard : NULL,
                                     class_action(class, traps) };
        assign_outcome(outcome_of, class->names, add_outcome(layout, outcome));
    }
    for (uint32_t number = 0; number < CALL_NUMBERS; number++)
        if (number == 0 || outcome_of[number] != outcome_of[number - 1])
            layout->runs[layout->run_count++] = (struct run){ number, outcome_of[number] };
}

static void emit_load(struct bpf_code *program, size_t offset)
{
    emit(program, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset));
}

static uint8_t distance(size_t from, size_t to)
{
    if (to - from - 1 > UINT8_MAX)
        errx(1, "a conditional jump is too long");
    return (uint8_t)(to - from - 1);
}

/* Returns where the search through `runs` begins. `exits` is where the tree ends. */
static size_t emit_search(struct bpf_code *program, const struct run *runs, size_t count,
                          size_t exits)
{
    if (count == 1)
        return exits + runs->outcome;
    size_t node = program->len, half = count / 2;
    emit(program, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE, runs[half].first_number, 0, 0));
    program->code[node].jf = distance(node, emit_search(program, runs, half, exits));
    program->code[node].jt = distance(node, emit_search(program, runs + half, count - half, exits));
    return node;
}

static void emit_rule(struct bpf_code *program, const struct guard_rule *rule)
{
    size_t first = program->len;
    for (size_t i = 0; i < 2 && rule->conditions[i].mask; i++) {
        const struct condition *condition = &rule->conditions[i];
        emit_load(program,
                  offsetof(struct seccomp_data, args) + condition->argument * sizeof(__u64));
        if (condition->mask != UINT32_MAX)
            emit(program, (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND, condition->mask));
        emit(program, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, condition->value, 0, 0));
    }
    for (size_t i = first; i < program->len; i++)
        if (BPF_CLASS(program->code[i].code) == BPF_JMP)
            program->code[i].jf = (uint8_t)(program->len - i);
    emit(program, (struct sock_filter)BPF_STMT(BPF_RET, rule->action));
}

/* Turns the exit at `exit` into a jump to its guard's rules, which end in the same action. */
static void emit_guard(struct bpf_code *program, size_t exit, const struct guard *guard,
                       unsigned traps)
{
    struct sock_filter action = program->code[exit];
    program->code[exit] =
        (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)(program->len - exit - 1));
    for (size_t i = 0; i < guard->count; i++)
        if (!guard->rules[i].only_in || (guard->rules[i].only_in & traps))
            emit_rule(program, &guard->rules[i]);
    emit(program, action);
}

static void emit_filter(struct bpf_code *program, unsigned traps)
{
    struct layout layout = { 0 };
    lay_out(&layout, traps);
    emit_load(program, offsetof(struct seccomp_data, arch));
    emit(program, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, seccomp_arch_native(), 1, 0));
    emit(program, (struct sock_filter)BPF_STMT(BPF_RET, layout.outcomes[0].action));
    emit_load(program, offsetof(struct seccomp_data, nr));

    size_t exits = program->len + layout.run_count - 1;
    emit_search(program, layout.runs, layout.run_count, exits);
    for (size_t i = 0; i < layout.outcome_count; i++)
        emit(program, (struct sock_filter)BPF_STMT(BPF_RET, layout.outcomes[i].action));
    for (size_t i = 0; i < layout.outcome_count; i++)
        if (layout.outcomes[i].guard)
            emit_guard(program, exits + i, layout.outcomes[i].guard, traps);
}

static void print_filter(unsigned traps)
{
    struct bpf_code program = { 0 };
    emit_filter(&program, traps);
    printf("static const struct sock_filter filter_%u[] = {\n", traps);
    for (const struct sock_filter *at = program.code; at < program.code + program.len; at++)
        printf("    { %#x, %u, %u, %#x },\n", at->code, at->jt, at->jf, at->k);
    printf("};\n\n");
}

int main(void)
{
    printf("#include \"lib/seccomp/table.h\"\n\n");
    for (unsigned traps = 0; traps < filter_count; traps++)
        if (!filter_is_used || filter_is_used(traps))
            print_filter(traps);
    printf("struct sock_fprog filter_program(unsigned traps)\n{\n    switch (traps) {\n");
    for (unsigned traps = 0; traps < filter_count; traps++)
        if (!filter_is_used || filter_is_used(traps))
            printf(
                "    case %u: return (struct sock_fprog){ sizeof(filter_%u) / sizeof(*filter_%u), "
                "(struct sock_filter *)filter_%u };\n",
                traps, traps, traps, traps);
    printf("    }\n    return (struct sock_fprog){ 0 };\n}\n");
    return fflush(stdout) != 0;
}
