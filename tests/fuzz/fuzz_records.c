/* A line of a records file. A line that is cut short yields nothing, and a box's name only ever
 * narrows what is found. */
#include "cli/log/line.h"
#include "fuzz.h"

static size_t line_len;

static void count_decision(void *count, const struct logged_decision *decision)
{
    const char *const texts[] = { decision->action,     decision->category,   decision->resource,
                                  decision->cause,      decision->rule,       decision->operation,
                                  decision->program,    decision->host,       decision->port,
                                  decision->mcp_method, decision->http_method };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        REQUIRE(strlen(texts[i]) < line_len);
    ++*(size_t *)count;
}

void fuzz(struct slice input)
{
    size_t of_all = 0, of_one = 0, of_torn = 0;
    line_len = input.len;
    bool is_whole = line_read_decisions(input, NULL, count_decision, &of_all);
    bool is_whole_too = line_read_decisions(input, "box", count_decision, &of_one);
    if (is_whole && is_whole_too)
        REQUIRE(of_one <= of_all);
    if (of_all > 0) {
        struct slice torn = slice_trim(input);
        torn.len--;
        REQUIRE(!line_read_decisions(torn, NULL, count_decision, &of_torn) && of_torn == 0);
    }
    char run_id[RUN_ID_DIGITS + 1];
    if (line_read_run_id(input, "box", run_id))
        REQUIRE(strlen(run_id) == RUN_ID_DIGITS);
}
