/* box-examiner: reads the project's files for the supervisor, and answers one question about them.
 *
 * It distrusts those files, since the workload can write many of them. It holds the files that it
 * was given and may read those that its question concerns. It cannot change a file, run a program
 * or reach a socket. lib/wire/examiner.h lists the questions. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#include "examiner/git_change.h"
#include "examiner/git_index.h"
#include "examiner/mask.h"
#include "examiner/rebase.h"
#include "examiner/survey.h"
#include "examiner/tokens.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/repository.h"
#include "lib/seccomp/table.h"
#include "lib/sys/confine.h"
#include "lib/wire/examiner.h"

#define INDEX_BYTES_MAX (256 * MIB)
#define TRACKED_BYTES_MAX (16 * MIB)

enum {
    FIRST_FILE = 3
};

static enum examiner_status answer_survey(char **words, struct buffer *output)
{
    struct survey_scope scope = { words[0], *words[1] ? words[1] : NULL, words[2] };
    return survey_project(&scope, output) ? EXAMINER_YES : EXAMINER_FAILED;
}

static enum examiner_status answer_new(char **words, struct buffer *output)
{
    struct survey_scope scope = { words[0], NULL, words[2] };
    return survey_new_repository(&scope, words[1], output) ? EXAMINER_YES : EXAMINER_FAILED;
}

static enum examiner_status answer_tracked(char **words, struct buffer *output)
{
    const char *path = words[2];
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *top = repository_top(parent);
    AUTO_FREE char *directory = top ? repository_directory(top) : NULL;
    AUTO_BUFFER struct buffer index = buffer_with_limit(INDEX_BYTES_MAX);
    AUTO_BUFFER struct buffer content = buffer_with_limit(TRACKED_BYTES_MAX);
    if (!directory || repository_read(directory, "index", &index) < 0)
        return EXAMINER_NO;
    const char *inner = &path[strlen(top) + (top[1] != '\0')];
    struct slice id;
    /* With the wrong length of id, the entries make no sense. */
    if (!git_index_find(buffer_slice(&index), GIT_SHA1_BYTES, inner, &id) &&
        !git_index_find(buffer_slice(&index), GIT_SHA256_BYTES, inner, &id))
        return EXAMINER_NO;
    buffer_append(output, id.ptr, id.len);
    return file_read_all(FIRST_FILE, &content) >= 0 && git_id_matches(id, buffer_slice(&content))
               ? EXAMINER_YES
               : EXAMINER_NO;
}

static enum examiner_status answer_mask(char **words, struct buffer *output)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(EXAMINED_BYTES_MAX);
    if (file_read_all(FIRST_FILE, &text) < 0)
        return EXAMINER_FAILED;
    if (text_equal(words[0], "values"))
        return mask_values(buffer_slice(&text), output) ? EXAMINER_YES : EXAMINER_FAILED;
    int count = tokens_mask(text_equal(words[0], "git") ? TOKENS_OF_GIT : TOKENS_OF_NPM,
                            buffer_slice(&text), output);
    return count < 0 ? EXAMINER_FAILED : count > 0 ? EXAMINER_YES : EXAMINER_NO;
}

static enum examiner_status answer_review(char **words, struct buffer *output)
{
    AUTO_BUFFER struct buffer before = buffer_with_limit(EXAMINED_BYTES_MAX);
    AUTO_BUFFER struct buffer edited = buffer_with_limit(EXAMINED_BYTES_MAX);
    AUTO_BUFFER struct buffer after = buffer_with_limit(EXAMINED_BYTES_MAX);
    struct error err;
    int r = file_read_all(FIRST_FILE, &before) ?: file_read_all(FIRST_FILE + 1, &edited);
    if (r < 0)
        error_system(&err, r, "it may have at most %zu bytes", (size_t)EXAMINED_BYTES_MAX);
    else if (!tokens_restore(buffer_slice(&before), buffer_slice(&edited), &after))
        r = error_set(&err, -EACCES, "a setting that holds a token would be lost");
    else
        r = git_change_check(buffer_slice(&before), buffer_slice(&after),
                             text_equal(words[0], "new"), &err);
    if (r < 0) {
        buffer_append_string(output, err.text);
        return EXAMINER_NO;
    }
    bool adds_address = git_change_adds_address(buffer_slice(&before), buffer_slice(&after));
    buffer_append_byte(output, adds_address ? REVIEW_ADDS_ADDRESS : REVIEW_PLAIN);
    buffer_append(output, after.data, after.len);
    return EXAMINER_YES;
}

static enum examiner_status answer_leftovers(char **words, struct buffer *output)
{
    const char *name = rebase_find_commands(words[0]);
    buffer_append_string(output, name ?: "");
    return name ? EXAMINER_YES : EXAMINER_NO;
}

static const struct examination {
    const char *name;
    int word_count;
    int tree_count; /* so many of the first words are trees that it may read */
    bool reads_anywhere;
    enum examiner_status (*answer)(char **words, struct buffer *output);
} examinations[] = {
    /* Git's settings can include files, and name hooks, in any place. */
    { "survey", 3, 0, true, answer_survey },    { "new", 3, 0, true, answer_new },
    { "tracked", 3, 2, false, answer_tracked }, { "mask", 1, 0, false, answer_mask },
    { "review", 1, 0, false, answer_review },   { "leftovers", 1, 1, false, answer_leftovers },
};

static const char *readable_trees[2];

static void allow_files(int ruleset)
{
    for (size_t i = 0; i < ARRAY_LEN(readable_trees) && readable_trees[i]; i++)
        confine_allow_reading(ruleset, AT_FDCWD, readable_trees[i], true);
}

static enum examiner_status examine(const struct examination *examination, char **words)
{
    for (int i = 0; i < examination->tree_count; i++)
        readable_trees[i] = words[i];
    if (examination->reads_anywhere)
        readable_trees[0] = "/";
    /* If the supervisor has died already, the answer is all that is left to do. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct error err;
    if (confine_process("box-examiner", allow_files, filter_program(0), &err) < 0)
        return EXAMINER_FAILED;
    AUTO_BUFFER struct buffer output = buffer_with_limit(EXAMINER_OUTPUT_BYTES_MAX);
    enum examiner_status status = examination->answer(words, &output);
    return output.overflowed || file_write_all(STDOUT_FILENO, buffer_slice(&output)) < 0
               ? EXAMINER_FAILED
               : status;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < ARRAY_LEN(examinations); i++)
        if (argc == 2 + examinations[i].word_count && text_equal(argv[1], examinations[i].name))
            /* The leak checker cannot run under the filter. */
            _exit((int)examine(&examinations[i], &argv[2]));
    log_notice("box-examiner is a part of `box run`, and does not run alone");
    return EXAMINER_FAILED;
}
