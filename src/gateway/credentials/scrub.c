#include "gateway/credentials/scrub.h"

#include <assert.h>
#include <stdlib.h>

/* The caller bounds each input, and the output is at most a fixed multiple of it. */
#define FOLLOWS_INPUT (SIZE_MAX / 2)

/* Tokens are of class 0, so a stream that pauses after a blank or a bracket is not held up. */
static unsigned class_of(uint8_t byte)
{
    return byte < ' ' ? 2 : isalnum(byte) || strchr("-._~+/=%:", byte) ? 0 : 1;
}

static struct scrub_stage stage_for(const char *secret)
{
    struct scrub_stage stage = { .secret = slice_of_string(secret),
                                 .held = buffer_with_limit(FOLLOWS_INPUT),
                                 .output = buffer_with_limit(FOLLOWS_INPUT) };
    for (size_t i = 0; i < stage.secret.len; i++)
        if (class_of(stage.secret.ptr[i]) > stage.widest_class)
            stage.widest_class = class_of(stage.secret.ptr[i]);
    return stage;
}

/* A secret may hold another, such as its key's id, and would not be found once that is gone. */
static int compare_longest_first(const void *left, const void *right)
{
    const struct scrub_stage *a = left, *b = right;
    return (a->secret.len < b->secret.len) - (a->secret.len > b->secret.len);
}

struct scrubber scrubber_for(const struct strings *spellings)
{
    assert(spellings->count <= SCRUB_SPELLINGS_MAX);
    struct scrubber scrubber = { .stage_count = spellings->count };
    for (size_t i = 0; i < spellings->count; i++)
        scrubber.stages[i] = stage_for(spellings->items[i]);
    qsort(scrubber.stages, scrubber.stage_count, sizeof(*scrubber.stages), compare_longest_first);
    return scrubber;
}

void scrubber_done(struct scrubber *scrubber)
{
    for (size_t i = 0; i < scrubber->stage_count; i++) {
        buffer_done(&scrubber->stages[i].held);
        buffer_done(&scrubber->stages[i].output);
    }
}

static size_t len_to_hold(const struct scrub_stage *stage, struct slice text,
                          enum scrub_moment moment)
{
    size_t most = text.len < stage->secret.len ? text.len : stage->secret.len - 1, len = 0;
    if (moment == SCRUB_FLOWING)
        return most;
    while (moment == SCRUB_PAUSED && len < most &&
           class_of(text.ptr[text.len - len - 1]) <= stage->widest_class)
        len++;
    return len;
}

static struct slice run_stage(struct scrub_stage *stage, struct slice input,
                              enum scrub_moment moment)
{
    buffer_append(&stage->held, input.ptr, input.len);
    buffer_truncate(&stage->output, 0);
    struct slice rest = buffer_slice(&stage->held), taken = { 0 };
    const uint8_t *found;
    while ((found = memmem(rest.ptr, rest.len, stage->secret.ptr, stage->secret.len))) {
        slice_take(&rest, (size_t)(found - rest.ptr), &taken);
        buffer_append(&stage->output, taken.ptr, taken.len);
        buffer_append_string(&stage->output, "[REDACTED]");
        slice_take(&rest, stage->secret.len, &taken);
    }
    size_t held_len = len_to_hold(stage, rest, moment);
    buffer_append(&stage->output, rest.ptr, rest.len - held_len);
    buffer_drop_front(&stage->held, stage->held.len - held_len);
    return buffer_slice(&stage->output);
}

struct slice scrubber_run(struct scrubber *scrubber, struct slice input, enum scrub_moment moment)
{
    for (size_t i = 0; i < scrubber->stage_count; i++)
        input = run_stage(&scrubber->stages[i], input, moment);
    return input;
}
