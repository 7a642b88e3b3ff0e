#include "lib/base/macros.h"
#include "lib/sys/script.h"
#include "unit.h"

static void splits_the_line_as_the_kernel_does(void **state)
{
    (void)state;
    static const struct {
        const char *head, *interpreter, *argument;
    } cases[] = {
        { "#!/bin/sh\necho a b", "/bin/sh", "" },
        { "#!/bin/sh", "/bin/sh", "" },
        { "#! \t/bin/env  -S a  b \t\nc", "/bin/env", "-S a  b" },
        { "#!/bin/sh\r\n", "/bin/sh\r", "" },
        { "#! \n/bin/sh", NULL, NULL },
        { "#!", NULL, NULL },
        { " #!/bin/sh\n", NULL, NULL },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct script_line line;
        assert_int_equal(script_parse_line(slice_of_string(cases[i].head), &line),
                         cases[i].interpreter != NULL);
        if (!cases[i].interpreter)
            continue;
        assert_string_equal(line.interpreter, cases[i].interpreter);
        assert_string_equal(line.argument, cases[i].argument);
    }
}

static void cuts_a_long_argument_but_never_an_interpreter(void **state)
{
    (void)state;
    char head[2 * SCRIPT_LINE_MAX] = "#!";
    memset(&head[2], 'a', sizeof(head) - 2);
    struct script_line line;
    assert_false(script_parse_line(slice_of(head, sizeof(head)), &line));
    head[3] = ' ';
    assert_true(script_parse_line(slice_of(head, sizeof(head)), &line));
    assert_int_equal(strlen(line.argument), SCRIPT_LINE_MAX - 1 - strlen("#!a "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(splits_the_line_as_the_kernel_does),
        cmocka_unit_test(cuts_a_long_argument_but_never_an_interpreter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
