/* The project's files that box-examiner reads: git's configuration and index, scripts, and files
 * with secrets. For a change, the old and the new configuration lie either side of a form feed. */
#include "examiner/git_change.h"
#include "examiner/git_index.h"
#include "examiner/mask.h"
#include "examiner/tokens.h"
#include "examiner/words.h"
#include "fuzz.h"
#include "supervisor/project/roles.h"

static void check_values(struct slice input)
{
    AUTO_OUTPUT(copy);
    if (!mask_values(input, &copy))
        return;
    for (struct slice rest = buffer_slice(&copy); rest.len > 0;) {
        struct slice line = take_line(&rest), name;
        REQUIRE(slice_skip_prefix(&line, "# Masked by Box") ||
                slice_skip_prefix(&line, "# The rest is left out") ||
                (slice_take_until(&line, '=', &name) && slice_is(line, "masked")));
    }
}

/* A copy that comes back unedited changes nothing. */
static void check_tokens(struct slice input)
{
    AUTO_OUTPUT(copy);
    AUTO_OUTPUT(restored);
    AUTO_OUTPUT(npm);
    REQUIRE(tokens_mask(TOKENS_OF_NPM, input, &npm) < 0 || npm.len > 0);
    if (tokens_mask(TOKENS_OF_GIT, input, &copy) < 0)
        return;
    REQUIRE(tokens_restore(input, buffer_slice(&copy), &restored));
    slice_skip_prefix(&input, "\xef\xbb\xbf");
    bool holds_marker = memmem(input.ptr, input.len, "masked by Box", strlen("masked by Box"));
    REQUIRE(holds_marker || slice_equal(slice_trim(input), slice_trim(buffer_slice(&restored))));
}

static size_t count_of_key(struct slice text, const char *key)
{
    AUTO_GIT_CONFIG struct git_config_reader reader = git_config_read(text);
    size_t count = 0;
    while (git_config_next(&reader))
        count += git_config_sets(&reader, (const char *const[]){ key, NULL });
    return count;
}

static void check_change(struct slice after)
{
    struct slice before;
    struct error err;
    if (!slice_take_until(&after, '\f', &before) ||
        git_change_check(before, after, before.len % 2, &err) < 0)
        return;
    REQUIRE(count_of_key(before, "core.fsmonitor") == count_of_key(after, "core.fsmonitor"));
    REQUIRE(!git_change_adds_address(after, after));
}

void fuzz(struct slice input)
{
    check_values(input);
    check_tokens(input);
    check_change(input);

    AUTO(roles_done) struct roles roles = { 0 };
    if (roles_load(&roles, input))
        REQUIRE(roles_find(&roles, "/a/.git", CHANGE_ANY) != ROLE_NONE);

    struct slice id;
    if (git_index_find(input, GIT_SHA1_BYTES, "a/.env", &id))
        REQUIRE(id.ptr > input.ptr && id.ptr + id.len < input.ptr + input.len);
    AUTO_STRINGS struct strings words = { 0 };
    words_of_script(input, &words);
    words_of_settings(input, &words);
    for (size_t i = 0; i < words.count; i++)
        REQUIRE(memmem(input.ptr, input.len, words.items[i], strlen(words.items[i])));
}
