#include "config/disclosure.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

void disclose_credential_stores(const struct processes *processes)
{
    FOR_EACH_PROCESS(process, processes) {
        for (size_t i = 0; i < process->grant_count; i++) {
            const struct grant *grant = &process->grants[i];
            if (!grant->in_credential_store)
                continue;
            AUTO_FREE char *path = path_abbreviate(grant->path, processes->operator_home);
            log_notice("%s: exposes %s (%s)", process->table->title, path,
                       grant_list_name(grant->list));
        }
    }
}

void disclosure_add_entry(struct strings *lines, const char *list, const char *path,
                          const char *note)
{
    strings_add_owned(lines, note ? string_format("  %-10s  %s  (%s)", list, path, note)
                                  : string_format("  %-10s  %s", list, path));
}

static bool is_granted(const struct process *process, enum grant_list list, const char *path)
{
    for (size_t i = 0; i < process->grant_count; i++)
        if (process->grants[i].list == list && text_equal(process->grants[i].path, path))
            return true;
    return false;
}

static void disclose_grants(const struct process *process)
{
    const char *title = process->table->title, *program = process->program.canonical;
    AUTO_STRINGS struct strings lines = { 0 };
    for (size_t i = 0; i < process->grant_count; i++) {
        const struct grant *grant = &process->grants[i];
        AUTO_FREE char *linked =
            grant->link ? string_format("%s -> %s", grant->link, grant->path) : NULL;
        if (grant->list != LIST_DENY)
            disclosure_add_entry(&lines, grant_list_name(grant->list), linked ?: grant->path,
                                 grant->in_credential_store ? "credential store" : NULL);
    }
    const struct path_list *kept = &process->table->lists[LIST_DENY_WRITE];
    for (size_t i = 0; i < kept->count; i++)
        disclosure_add_entry(&lines, "deny_write", kept->entries[i].path, "read-only");
    if (lines.count == 0)
        strings_add(&lines, "  (no filesystem entry)");
    if (!is_granted(process, LIST_EXEC, program))
        disclosure_add_entry(&lines, "exec", program, "command, implicit");

    if (process->table->native_policy)
        log_notice(
            "%s runs %s under policy, which decides each operation on these paths but the program:",
            title, program);
    else
        log_notice("%s runs %s with no policy decision over these paths:", title, program);
    log_each("", &lines);
}

static void disclose_native_egress(const struct process *process)
{
    if (process->table->native_egress)
        log_notice("%s native egress: it reaches the network directly, with no policy decision, no "
                   "credential injection and no traffic record",
                   process->table->title);
}

void disclose_process(const struct process *process, const struct strings *runtime_minimum)
{
    const char *title = process->table->title;
    disclose_grants(process);
    log_notice("%s runtime minimum, added by Core:", title);
    log_each("", runtime_minimum);
    disclose_native_egress(process);
    log_notice("%s HOME=%s PATH=%s", title, process->home, process->search_path);
    log_each(LOG_AS_WARNING, &process->warnings);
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
    log_each("", &lines);
}

/* Writes paths that follow each other in one directory as `directory/{a,b}`. */
static void print_paths(const char *label, const struct strings *paths, const char *home)
{
    AUTO_STRINGS struct strings groups = { 0 };
    for (size_t i = 0; i < paths->count;) {
        AUTO_FREE char *parent = path_parent(paths->items[i]);
        AUTO_STRINGS struct strings names = { 0 };
        for (; i < paths->count; i++) {
            AUTO_FREE char *other = path_parent(paths->items[i]);
            if (!text_equal(other, parent))
                break;
            strings_add(&names, path_last_name(paths->items[i]));
        }
        AUTO_FREE char *joined = strings_join(&names, ",");
        AUTO_FREE char *last = string_format(names.count > 1 ? "{%s}" : "%s", joined);
        AUTO_FREE char *path = path_join(parent, last);
        strings_add_owned(&groups, path_abbreviate(path, home));
    }
    AUTO_FREE char *line = strings_join(&groups, "  ");
    if (paths->count > 0)
        log_plain("  %-11s  %s", label, line);
}

static void disclose_lists(const struct process *process, const char *home)
{
    AUTO_FREE char *program = path_abbreviate(process->program.canonical, home);
    log_notice("%s runs %s %s", process->table->title, program,
               process->table->native_policy ? "under policy" : "with no policy on its own files");
    AUTO_STRINGS struct strings both = { 0 };
    for (size_t i = 0; i < process->grant_count; i++)
        if (process->grants[i].list == LIST_WRITE &&
            is_granted(process, LIST_READ, process->grants[i].path))
            strings_add(&both, process->grants[i].path);
    print_paths("read, write", &both, home);
    for (enum grant_list list = 0; list < LIST_DENY; list++) {
        AUTO_STRINGS struct strings paths = { 0 };
        for (size_t i = 0; i < process->grant_count; i++) {
            const struct grant *grant = &process->grants[i];
            if (grant->list == list && (list > LIST_WRITE || !strings_contain(&both, grant->path)))
                strings_add(&paths, grant->path);
        }
        print_paths(grant_list_name(list), &paths, home);
    }
    disclose_native_egress(process);
    log_each(LOG_AS_WARNING, &process->warnings);
}

void disclose_briefly(const struct processes *processes)
{
    const char *home = processes->operator_home;
    FOR_EACH_PROCESS(process, processes)
        if (process != &processes->agent)
            disclose_lists(process, home);
    disclose_lists(&processes->agent, home);
    AUTO_STRINGS struct strings toolchains = { 0 };
    for (size_t i = 0; i < processes->toolchain_count; i++)
        if (processes->toolchains[i].canonical)
            strings_add_once(&toolchains, processes->toolchains[i].canonical);
    print_paths("toolchains", &toolchains, home);
}
