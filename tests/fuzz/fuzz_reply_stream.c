/* A secret on the first line, then a reply's body. Wherever the body is cut, the scrubber gives the
 * same bytes, without the secret; and the event reader finds the same data. */
#include "fuzz.h"
#include "gateway/credentials/scrub.h"
#include "lib/http/event_stream.h"

static struct slice take_step(struct slice *input, size_t step)
{
    struct slice piece = { 0 };
    slice_take(input, step < input->len ? step : input->len, &piece);
    return piece;
}

static void scrub(struct slice body, const struct strings *secrets, size_t step, struct buffer *out)
{
    AUTO_SCRUBBER struct scrubber scrubber = scrubber_for(secrets);
    do {
        struct slice piece = take_step(&body, step);
        enum scrub_moment moment = body.len == 0  ? SCRUB_ENDED
                                   : body.len % 2 ? SCRUB_PAUSED
                                                  : SCRUB_FLOWING;
        struct slice passed = scrubber_run(&scrubber, piece, moment);
        buffer_append(out, passed.ptr, passed.len);
    } while (body.len > 0);
}

static void check_scrubbing(const char *secret, struct slice body)
{
    AUTO_STRINGS struct strings secrets = { 0 };
    strings_add(&secrets, secret);
    AUTO_OUTPUT(whole);
    AUTO_OUTPUT(split);
    scrub(body, &secrets, SIZE_MAX, &whole);
    scrub(body, &secrets, 1 + body.len % 5, &split);
    REQUIRE(same_content(&whole, &split));
    /* The mark itself can spell part of a secret. */
    if (!strpbrk(secret, "[REDACTED]"))
        REQUIRE(!memmem(buffer_string(&whole), whole.len, secret, strlen(secret)));
}

static void take_event(struct buffer *event, struct buffer *all_data)
{
    size_t before = all_data->len;
    event_append_data(all_data, buffer_slice(event));
    if (all_data->len > before)
        buffer_append_byte(all_data, '\r');
    buffer_truncate(event, 0);
}

static void read_events(struct slice body, size_t step, struct buffer *all_data)
{
    struct event_reader reader = { .event = buffer_with_limit(body.len + 1) };
    while (body.len > 0)
        for (struct slice piece = take_step(&body, step); piece.len > 0;)
            if (event_reader_take(&reader, &piece))
                take_event(&reader.event, all_data);
    buffer_done(&reader.event);
}

void fuzz(struct slice input)
{
    AUTO_FREE char *secret = string_of(take_line(&input));
    if (*secret)
        check_scrubbing(secret, input);
    AUTO_OUTPUT(whole);
    AUTO_OUTPUT(split);
    read_events(input, SIZE_MAX, &whole);
    read_events(input, 1, &split);
    REQUIRE(same_content(&whole, &split));
}
