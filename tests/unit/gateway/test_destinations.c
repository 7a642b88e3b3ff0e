#include "unit.h"

#include "lib/base/memory.h"
#include "lib/http/outer_proxy.h"
#include "lib/url/address.h"
#include "lib/url/request_target.h"

static void canonicalises_authorities(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "Example.COM..:0443", "example.com:443" }, { "a_b-c", "a_b-c:80" },
        { "192.0.2.1.:65535", "192.0.2.1:65535" },   { "[2001:DB8:0:0::01]:8", "[2001:db8::1]:8" },
        { "[::ffff:c000:201]", "192.0.2.1:80" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct authority authority;
        assert_true(authority_parse(slice_of_string(cases[i][0]), 80, &authority));
        AUTO_FREE char *text = authority_format(&authority, 0);
        assert_string_equal(text, cases[i][1]);
    }
}

static void refuses_malformed_authorities(void **state)
{
    (void)state;
    AUTO_FREE char *too_long = string_format("%0*d", HOST_MAX + 1, 0);
    const char *const cases[] = {
        "",         ".",     ":1",   "a:",     "a:0",  "a:65536", "a:4294967297",
        "a:+1",     "a:1:1", "u@a",  "a b",    "a%2e", "a~",      "a\\b",
        "\xc3\xa9", "::1",   "[::1", "[::1]x", "[]",   "[a.b]",   "[2001:db8::1%lo]",
        too_long,
    };
    struct authority authority;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (authority_parse(slice_of_string(cases[i]), 80, &authority))
            fail_msg("accepted: %s", cases[i]);
    assert_false(authority_parse(slice_of("a\0b", 3), 80, &authority));
    assert_false(authority_parse(slice_of("[::1\0]", 6), 80, &authority));
    assert_false(authority_parse(slice_of_string("a"), 0, &authority));
}

static void canonicalises_paths(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "", "/", "" },
        { "?a", "/", "a" },
        { "/x/../%61dmin", "/admin", "" },
        { "/x/%2e%2E/admin", "/admin", "" },
        { "/a%2fb/..%2f%7e", "/a%2Fb/..%2F~", "" },
        { "/a//b/./", "/a//b/", "" },
        { "/a//../b", "/a/b", "" },
        { "/a/b/..", "/a/", "" },
        { "/../../a/.", "/a/", "" },
        { "/.../..a/%252e", "/.../..a/%252e", "" },
        { "/caf\xc3\xa9:%00", "/caf%C3%A9:%00", "" },
        { "/a?b=/../%6%61?#c", "/a", "b=/../%6%61?" },
        { "/a#/../b?c", "/a", "" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_REQUEST_TARGET struct request_target target = { 0 };
        assert_true(request_target_parse(slice_of_string(cases[i][0]), &target));
        assert_string_equal(buffer_string(&target.path), cases[i][1]);
        assert_string_equal(buffer_string(&target.query), cases[i][2]);
    }
}

/* Otherwise a server that normalises once more would act on a path that policy never saw. */
static void a_canonical_path_is_its_own_canonical_form(void **state)
{
    (void)state;
    static const char *const parts[] = { "/",   ".",   "..",  "%",   "2",   "e",
                                         "%2e", "%2F", "%25", "%32", "\xff" };
    unsigned seed = 1, accepted = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer text = buffer_with_limit(KIB);
        buffer_append_byte(&text, '/');
        for (int i = rand_r(&seed) % 10; i > 0; i--)
            buffer_append_string(&text, parts[(size_t)rand_r(&seed) % ARRAY_LEN(parts)]);
        AUTO_REQUEST_TARGET struct request_target once = { 0 };
        AUTO_REQUEST_TARGET struct request_target twice = { 0 };
        if (!request_target_parse(buffer_slice(&text), &once))
            continue;
        accepted++;
        assert_true(request_target_parse(buffer_slice(&once.path), &twice));
        assert_string_equal(buffer_string(&once.path), buffer_string(&twice.path));
    }
    assert_in_range(accepted, 10000, 19999);
}

static void gives_an_address_one_spelling(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "192.0.2.1", "192.0.2.1" },
        { "3221225985", "192.0.2.1" },
        { "0xc0.0.513", "192.0.2.1" },
        { "::ffff:c000:201", "192.0.2.1" },
        { "::192.0.2.1", "192.0.2.1" },
        { "64:ff9b::c000:201", "192.0.2.1" },
        { "0", "127.0.0.1" },
        { "::", "::1" },
        { "::1", "::1" },
        { "2001:0DB8:0::1", "2001:db8::1" },
    };
    struct ip_address address;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_true(address_parse(cases[i][0], &address));
        assert_string_equal(address.text, cases[i][1]);
    }
    assert_false(address_parse("name.test", &address));
}

static void reads_proxy_urls(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "http://proxy.test:3128/", "proxy.test:3128", "" },
        { " Proxy.test\r", "proxy.test:80", "" },
        { "HTTP://me:p%40ss@w@[::1]:8", "[::1]:8", "me:p@ss@w" },
        { "me@proxy.test:8", "proxy.test:8", "me:" },
        { "socks5://proxy.test" },
        { "https://proxy.test" },
        { "http://" },
        { "http://me:1/2@proxy.test" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_OUTER_PROXY struct outer_proxy proxy = { 0 };
        struct error err;
        assert_int_equal(outer_proxy_parse(cases[i][0], &proxy, &err) == 0, cases[i][1] != NULL);
        if (!cases[i][1])
            continue;
        AUTO_FREE char *text = authority_format(&proxy.authority, 0);
        assert_string_equal(text, cases[i][1]);
        assert_string_equal(proxy.credentials ?: "", cases[i][2]);
    }
}

static void follows_no_proxy(void **state)
{
    (void)state;
    static const struct {
        const char *list, *destination;
        bool is_bypassed;
    } cases[] = {
        { "", "a.test", false },
        { "*", "a.test", true },
        { "x, A.test", "a.test", true },
        { "a.test", "b.a.test", true },
        { ".a.test", "b.a.test", true },
        { "*.a.test", "b.a.test", true },
        { "a.test", "ba.test", false },
        { "a.test:443", "a.test", true },
        { "a.test:80", "a.test", false },
        { "192.0.2.0/25", "192.0.2.127", true },
        { "192.0.2.0/25", "192.0.2.128", false },
        { "192.0.2.0/,192.0.2.0/33,2.1", "192.0.2.1", false },
        { "::1", "[::1]", true },
        { "2001:db8::/32", "[2001:db8::1]", true },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct authority destination;
        assert_true(authority_parse(slice_of_string(cases[i].destination), 443, &destination));
        if (outer_proxy_is_bypassed(cases[i].list, &destination) != cases[i].is_bypassed)
            fail_msg("%s against %s", cases[i].destination, cases[i].list);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(canonicalises_authorities),
        cmocka_unit_test(refuses_malformed_authorities),
        cmocka_unit_test(canonicalises_paths),
        cmocka_unit_test(a_canonical_path_is_its_own_canonical_form),
        cmocka_unit_test(gives_an_address_one_spelling),
        cmocka_unit_test(reads_proxy_urls),
        cmocka_unit_test(follows_no_proxy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
