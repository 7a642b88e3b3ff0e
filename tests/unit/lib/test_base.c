#include <sys/socket.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/wire/message.h"
#include "unit.h"

static void buffer_refuses_everything_after_an_overflow(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer buffer = buffer_with_limit(4);
    assert_true(buffer_append_string(&buffer, "abc"));
    assert_false(buffer_append_string(&buffer, "de"));
    assert_false(buffer_append_byte(&buffer, 'd'));
    assert_string_equal(buffer_string(&buffer), "abc");
    buffer_truncate(&buffer, 1);
    assert_true(buffer_printf(&buffer, "%d", 123));
    assert_string_equal(buffer_string(&buffer), "a123");
}

static void paths_nest_by_whole_names(void **state)
{
    (void)state;
    assert_true(path_is_within("/a/b", "/a"));
    assert_true(path_is_within("/a", "/"));
    assert_false(path_is_within("/ab", "/a"));
    assert_false(path_is_beneath("/a", "/a"));
    AUTO_FREE char *inside = path_abbreviate("/home/me/x", "/home/me");
    AUTO_FREE char *beside = path_abbreviate("/home/mel", "/home/me");
    assert_string_equal(inside, "~/x");
    assert_string_equal(beside, "/home/mel");
}

static void escapes_what_could_disguise_a_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "caf\xc3\xa9 \xf0\x9f\x93\xa6", "caf\xc3\xa9 \xf0\x9f\x93\xa6" },
        { "a\nb\x1b[2J", "a\\nb\\u{1b}[2J" },
        { "\xc2\x9b", "\\u{9b}" },
        { "\xc0\xaf", "\\xc0\\xaf" },
        { "\xed\xa0\x80", "\\xed\\xa0\\x80" },
        { "\xe2\x82", "\\xe2\\x82" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_BUFFER struct buffer out = buffer_with_limit(KIB);
        text_append_escaped(&out, slice_of_string(cases[i][0]));
        assert_string_equal(buffer_string(&out), cases[i][1]);
    }
}

static void message_carries_fields_and_descriptors(void **state)
{
    (void)state;
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    AUTO_CLOSE int sender = pair[0];
    AUTO_CLOSE int receiver = pair[1];
    AUTO_BUFFER struct buffer body = buffer_with_limit(KIB);
    message_put_number(&body, -7);
    message_put_string(&body, "text");
    assert_int_equal(message_send(sender, 3, &body, &sender, 1), 0);
    assert_int_equal(message_send(sender, 3, &body, NULL, 0), 0);

    AUTO_MESSAGE struct message message = { 0 };
    assert_int_equal(message_receive(receiver, body.len, &message), 0);
    assert_int_equal(message.type, 3);
    assert_int_equal(message.fd_count, 1);
    assert_int_equal(message_get_number(&message.reader), -7);
    assert_string_equal(message_get_string(&message.reader), "text");
    assert_true(message_reader_finished(&message.reader));
    message_get_number(&message.reader);
    assert_false(message_reader_finished(&message.reader));
    assert_int_equal(message_receive(receiver, body.len - 1, &message), -E2BIG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffer_refuses_everything_after_an_overflow),
        cmocka_unit_test(paths_nest_by_whole_names),
        cmocka_unit_test(escapes_what_could_disguise_a_line),
        cmocka_unit_test(message_carries_fields_and_descriptors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
