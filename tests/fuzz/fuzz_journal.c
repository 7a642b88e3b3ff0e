/* A run's journal. No path that is read from it leads out of what it covers, each can be found
 * again, and a journal that is cut off anywhere after its head still opens. */
#include "cli/changes/past_run.h"
#include "fuzz.h"
#include "lib/base/path.h"

static bool parses(struct slice input, struct past_run *run)
{
    struct error err;
    run->text = buffer_with_limit(input.len + 1);
    buffer_append(&run->text, input.ptr, input.len);
    return past_run_parse(run, &err) == 0;
}

static void check_entry(const struct past_run *run, const struct past_path *entry)
{
    AUTO_FREE char *framed = string_format("/%s/", entry->path + (entry->path[0] == '/'));
    REQUIRE(entry->path[0] != '/' || path_is_within(entry->path, run->repository));
    REQUIRE(text_equal(entry->path, "/") || (!strstr(framed, "//") && !strstr(framed, "/../")));
    REQUIRE(text_equal(past_run_find(run, entry->path)->path, entry->path));
    REQUIRE(entry->command && (entry->link || !S_ISLNK(entry->before.mode)));
    bool is_given_up = false;
    for (size_t i = 0; i < run->given_up.count; i++)
        is_given_up |= path_is_within(entry->path, run->given_up.items[i]);
    REQUIRE(entry->is_given_up == is_given_up);
}

void fuzz(struct slice input)
{
    AUTO(past_run_done) struct past_run run = { 0 };
    if (!parses(input, &run))
        return;
    for (size_t i = 0; i < run.path_count; i++)
        check_entry(&run, &run.paths[i]);

    const char *last = run.title > run.workspace ? run.title : run.workspace;
    size_t head_len = (size_t)(last - buffer_string(&run.text)) + strlen(last) + 1;
    AUTO(past_run_done) struct past_run cut = { 0 };
    REQUIRE(parses(slice_of(input.ptr, head_len + (input.len - head_len) / 2), &cut));
    REQUIRE(cut.path_count <= run.path_count);
}
