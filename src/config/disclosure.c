#include "config/disclosure.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static void disclose_stores_of(const struct process *process, const char *home)
{
    for (size_t i = 0; i < process->grant_count; i++) {
        const struct grant *grant = &process->grants[i];
        if (!grant->in_credential_store)
            continue;
        AUTO_FREE char *path = path_abbreviate(grant->path, home);
        log_notice("%s: exposes %s (%s)", process->table->title, path,
                   grant_list_name(grant->list));
    }
}

void disclose_credential_stores(const struct processes *processes)
{
    disclose_stores_of(&processes->agent, processes->operator_home);
    for (size_t i = 0; i < processes->tool_count; i++)
        disclose_stores_of(&processes->tools[i], processes->operator_home);
    for (size_t i = 0; i < processes->server_count; i++)
        disclose_stores_of(&processes->servers[i], processes->operator_home);
}

void disclosure_add_entry(struct strings *lines, const char *list, const char *path,
                          const char *note)
{
    strings_add_owned(lines, note ? string_format("  %-10s  %s  (%s)", list, path, note)
                                  : string_format("  %-10s  %s", list, path));
}

static void print_lines(const struct strings *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        log_plain("%s", lines->items[i]);
}

static void disclose_grants(const struct process *process)
{
    const char *title = process->table->title, *program = process->program.canonical;
    AUTO_STRINGS struct strings lines = { 0 };
    bool program_is_listed = false;
    for (size_t i = 0; i < process->grant_count; i++) {
        const struct grant *grant = &process->grants[i];
        AUTO_FREE char *linked =
            grant->link ? string_format("%s -> %s", grant->link, grant->path) : NULL;
        if (grant->list != LIST_DENY)
            disclosure_add_entry(&lines, grant_list_name(grant->list), linked ?: grant->path,
                                 grant->in_credential_store ? "credential store" : NULL);
        program_is_listed |= grant->list == LIST_EXEC && text_equal(grant->path, program);
    }
    const struct path_list *kept = &process->table->lists[LIST_DENY_WRITE];
    for (size_t i = 0; i < kept->count; i++)
        disclosure_add_entry(&lines, "deny_write", kept->entries[i].path, "read-only");
    if (lines.count == 0)
        strings_add(&lines, "  (no filesystem entry)");
    if (!program_is_listed)
        disclosure_add_entry(&lines, "exec", program, "command, implicit");

    if (process->table->native_policy)
        log_notice(
            "%s runs %s under policy, which decides each operation on these paths but the program:",
            title, program);
    else
        log_notice("%s runs %s with no policy decision over these paths:", title, program);
    print_lines(&lines);
}

void disclose_process(const struct process *process, const struct strings *runtime_minimum)
{
    const char *title = process->table->title;
    disclose_grants(process);
    log_notice("%s runtime minimum, added by Core:", title);
    print_lines(runtime_minimum);
    if (process->table->native_egress)
        log_notice("%s native egress: it reaches the network directly, with no policy decision, no "
                   "credential injection and no traffic record",
                   title);
    log_notice("%s HOME=%s PATH=%s", title, process->home, process->search_path);
    for (size_t i = 0; i < process->warnings.count; i++)
        log_warning("%s", process->warnings.items[i]);
}

void disclose_toolchains(const struct processes *processes)
{
    if (!processes->runs_any_program)
        return;
    AUTO_STRINGS struct strings lines = { 0 };
    for (size_t i = 0; i < processes->toolchain_count; i++) {
        const struct toolchain *toolchain = &processes->toolchains[i];
        disclosure_add_entry(&lines, "toolchain", toolchain->canonical ?: toolchain->entry->path,
                             toolchain->canonical ? NULL : "not there, so left out");
    }
    log_notice("[shell] runs any program that the policy permits%s",
               lines.count ? ", and reads these paths with no policy decision:" : "");
    print_lines(&lines);
}
