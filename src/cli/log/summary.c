#include "cli/log/summary.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>

#include "lib/base/memory.h"
#include "lib/base/string_set.h"
#include "lib/base/text.h"

struct row {
    char *name; /* first, as the key */
    uint64_t counts[2];
};

static void row_free(void *row)
{
    free(((struct row *)row)->name);
    free(row);
}

static uint64_t *counts_of(struct tally *tally, const char *name)
{
    struct row **found =
        tfind(&(struct row){ .name = (char *)name }, &tally->rows, compare_leading_strings);
    if (found)
        return (*found)->counts;
    if (tally->row_count == SUMMARY_NAMES_MAX)
        return tally->others;
    struct row *row = NEW(struct row);
    row->name = string_copy(name);
    if (!tsearch(row, &tally->rows, compare_leading_strings))
        abort();
    tally->row_count++;
    return row->counts;
}

/* A tool may be called "fs:write" too, but its record has no operation. */
static void add_change(struct summary *summary, const struct logged_decision *decision)
{
    bool removes = text_equal(decision->action, "fs:delete");
    bool writes = text_is_one_of(decision->action, "fs:write fs:move");
    if (*decision->operation && (removes || writes))
        counts_of(&summary->files, decision->resource)[removes]++;
}

static void add_contact(struct summary *summary, const struct logged_decision *decision)
{
    if (!*decision->host)
        return;
    bool needs_brackets = decision->host[0] != '[' && strchr(decision->host, ':');
    AUTO_FREE char *name =
        string_format(needs_brackets ? "[%s]:%s" : "%s:%s", decision->host, decision->port);
    counts_of(&summary->hosts, name)[*decision->http_method != '\0']++;
}

void summary_add(void *context, const struct logged_decision *decision)
{
    struct summary *summary = context;
    *(decision->is_permit ? &summary->permits : &summary->denials) += 1;
    counts_of(&summary->actions, decision->action)[!decision->is_permit]++;
    counts_of(&summary->rules, decision->rule)[!decision->is_permit]++;
    if (decision->is_permit || decision->is_unenforced) {
        add_change(summary, decision);
        add_contact(summary, decision);
    }
}

static void print_counts(const uint64_t counts[static 2], const char *name)
{
    AUTO_FREE char *cell = text_escaped(slice_of_string(name));
    printf("%9" PRIu64 "  %9" PRIu64 "  %s\n", counts[0], counts[1], cell);
}

static void print_row(const void *node, VISIT visit, int depth)
{
    (void)depth;
    const struct row *row = *(const struct row *const *)node;
    if (visit == postorder || visit == leaf)
        print_counts(row->counts, row->name);
}

static void print_tally(const struct tally *tally, const char *first, const char *second,
                        const char *title)
{
    if (tally->row_count == 0)
        return;
    printf("\n%9s  %9s  %s\n", first, second, title);
    twalk(tally->rows, print_row);
    if (tally->others[0] > 0 || tally->others[1] > 0)
        print_counts(tally->others, "(all others)");
}

void summary_print(const struct summary *summary)
{
    uint64_t total = summary->permits + summary->denials;
    printf("%" PRIu64 " decision%s: %" PRIu64 " permitted, %" PRIu64 " denied\n", total,
           total == 1 ? "" : "s", summary->permits, summary->denials);
    print_tally(&summary->actions, "permitted", "denied", "action");
    print_tally(&summary->rules, "permitted", "denied", "rule");
    print_tally(&summary->files, "writes", "deletes", "file permitted to change");
    print_tally(&summary->hosts, "connects", "requests", "host contacted");
}

void summary_done(struct summary *summary)
{
    tdestroy(summary->actions.rows, row_free);
    tdestroy(summary->rules.rows, row_free);
    tdestroy(summary->files.rows, row_free);
    tdestroy(summary->hosts.rows, row_free);
}
