/* AWS's own test suite, from ../shared/conformance/sigv4. */
#include "unit.h"

#include <fcntl.h>
#include <glob.h>
#include <jansson.h>
#include <stdio.h>

#include "gateway/credentials/sigv4.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

enum {
    CASE_COUNT = 38,
    SKIPPED_STATUS = 77,
};

static glob_t cases;

static struct buffer read_part(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    struct buffer text = buffer_with_limit(MIB);
    assert_int_equal(file_read(AT_FDCWD, path, &text), 0);
    return text;
}

/* The suite's requests are not valid on the wire, so the real parser would refuse them. */
static void load_request(struct slice text, struct http_head *head, struct sigv4_request *request)
{
    struct slice line = text, part = text;
    assert_true(slice_take_until(&text, '\n', &line) && slice_take_until(&line, ' ', &part));
    head->method = http_head_keep(head, part);
    line.len -= strlen(" HTTP/1.1");
    request->path = line;
    if (slice_take_until(&line, '?', &request->path))
        request->query = line;

    struct http_header *last = NULL;
    while (slice_take_until(&text, '\n', &line) && line.len > 0) {
        if (last && line.ptr[0] == ' ') {
            AUTO_FREE char *joined = string_format("%s%.*s", last->value, (int)line.len, line.ptr);
            last->value = http_head_keep(head, slice_of_string(joined));
            continue;
        }
        assert_true(slice_take_until(&line, ':', &part));
        last = ARRAY_APPEND(head->headers, head->header_count);
        *last = (struct http_header){ http_head_keep(head, part), http_head_keep(head, line) };
    }
    assert_true(sigv4_set_body(request, text));
}

static void check_case(const char *folder)
{
    AUTO_BUFFER struct buffer context_text = read_part(folder, "context.json");
    json_auto_t *context = json_loads(buffer_string(&context_text), 0, NULL);
    struct aws_keys keys = { 0 };
    const char *region = "", *service = "", *timestamp = "";
    int normalises = 0, signs_body = 0, omits_token = 0;
    assert_int_equal(json_unpack(context, "{s:{s:s,s:s,s?s},s:s,s:s,s:s,s:b,s:b,s?b}",
                                 "credentials", "access_key_id", &keys.id, "secret_access_key",
                                 &keys.secret, "token", &keys.token, "region", &region, "service",
                                 &service, "timestamp", &timestamp, "normalize", &normalises,
                                 "sign_body", &signs_body, "omit_session_token", &omits_token),
                     0);
    if (omits_token)
        keys.token = NULL;
    struct tm parts = { 0 };
    assert_non_null(strptime(timestamp, "%Y-%m-%dT%H:%M:%SZ", &parts));
    struct sigv4_request request = { .time = timegm(&parts),
                                     .signs_path_as_it_is = !normalises,
                                     .sends_body_digest = signs_body };
    snprintf(request.scope.region, sizeof(request.scope.region), "%s", region);
    snprintf(request.scope.service, sizeof(request.scope.service), "%s", service);

    AUTO_BUFFER struct buffer text = read_part(folder, "request.txt");
    AUTO_HTTP_HEAD struct http_head head = { 0 };
    load_request(buffer_slice(&text), &head, &request);
    assert_true(sigv4_sign(&head, &request, &keys));

    AUTO_BUFFER struct buffer expected = read_part(folder, "header-signed-request.txt");
    AUTO_FREE char *line =
        string_format("\nAuthorization:%s\n", http_head_single(&head, "Authorization"));
    if (!strstr(buffer_string(&expected), line))
        fail_msg("%s got%s", folder, line);
}

static void signs_every_case_as_aws_does(void **state)
{
    (void)state;
    assert_int_equal(cases.gl_pathc, CASE_COUNT);
    for (size_t i = 0; i < cases.gl_pathc; i++)
        check_case(cases.gl_pathv[i]);
}

int main(void)
{
    AUTO_FREE char *pattern =
        path_join(getenv("BOX_SHARED") ?: SHARED_DIR, "conformance/sigv4/v4/*");
    if (glob(pattern, 0, NULL, &cases) != 0) {
        puts("skipped: needs ../shared/conformance/sigv4");
        return SKIPPED_STATUS;
    }
    const struct CMUnitTest tests[] = { cmocka_unit_test(signs_every_case_as_aws_does) };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    globfree(&cases);
    return failures;
}
