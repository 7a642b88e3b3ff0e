#include "unit.h"

#include "gateway/credentials/scrub.h"
#include "gateway/credentials/sigv4.h"
#include "lib/base/memory.h"

static void append_scrubbed(struct buffer *out, struct scrubber *scrubber, struct slice input,
                            enum scrub_moment moment)
{
    struct slice clean = scrubber_run(scrubber, input, moment);
    buffer_append(out, clean.ptr, clean.len);
}

static void scrubs_wherever_the_stream_is_cut(void **state)
{
    (void)state;
    static const char text[] = "ababcababc aba ababababc XYZ abab";
    AUTO_STRINGS struct strings spellings = { 0 };
    strings_split(&spellings, "ababc XYZ", ' ');
    for (enum scrub_moment moment = SCRUB_FLOWING; moment <= SCRUB_PAUSED; moment++) {
        for (size_t first = 0; first <= strlen(text); first++) {
            for (size_t second = first; second <= strlen(text); second++) {
                AUTO_SCRUBBER struct scrubber scrubber = scrubber_for(&spellings);
                AUTO_BUFFER struct buffer out = buffer_with_limit(KIB);
                append_scrubbed(&out, &scrubber, slice_of(text, first), moment);
                append_scrubbed(&out, &scrubber, slice_of(text + first, second - first), moment);
                append_scrubbed(&out, &scrubber, slice_of_string(text + second), SCRUB_ENDED);
                assert_string_equal(buffer_string(&out),
                                    "[REDACTED][REDACTED] aba abab[REDACTED] [REDACTED] abab");
            }
        }
    }
}

static void a_pause_holds_back_the_last_word_whether_or_not_it_matches(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "secret", "data: 1\n\n", "data: 1\n\n" },
        { "secret", "{\"a\":1}", "{\"a\":1}" },
        { "secret", "a sec", "a " },
        { "secret", "a sex", "a " },
        { "secret", "a longword", "a lon" },
        { "open sesame!", "1\nopen s", "1\n" },
        { "open sesame!", "1\nshut {", "1\n" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_STRINGS struct strings spellings = { 0 };
        strings_add(&spellings, cases[i][0]);
        AUTO_SCRUBBER struct scrubber scrubber = scrubber_for(&spellings);
        if (!slice_is(scrubber_run(&scrubber, slice_of_string(cases[i][1]), SCRUB_PAUSED),
                      cases[i][2]))
            fail_msg("case %zu", i);
    }
}

static void takes_the_scope_from_the_host(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "iam.amazonaws.com", "iam", "us-east-1" },
        { "lambda.eu-west-1.api.aws", "lambda", "eu-west-1" },
        { "bedrock-runtime.us-west-2.amazonaws.com", "bedrock", "us-west-2" },
        { "bedrock-agent-runtime.us-west-2.amazonaws.com", "bedrock", "us-west-2" },
        { "bedrock-mantle.us-west-2.api.aws", "bedrock-mantle", "us-west-2" },
        { "id.execute-api.us-west-2.amazonaws.com", "execute-api", "us-west-2" },
        { "s3.amazonaws.com", "s3", "us-east-1" },
        { "bucket.s3.amazonaws.com", "s3", "us-east-1" },
        { "s3.eu-west-1.amazonaws.com", "s3", "eu-west-1" },
        { "my.s3.bucket.s3.eu-west-1.amazonaws.com", "s3", "eu-west-1" },
        { "bucket.s3-eu-west-1.amazonaws.com", "s3", "eu-west-1" },
        { "bucket.s3-fips.dualstack.us-gov-east-1.amazonaws.com", "s3", "us-gov-east-1" },
        { "point-123.s3-accesspoint.eu-west-1.amazonaws.com", "s3", "eu-west-1" },
        { "bedrock-runtime-fips.us-east-1.amazonaws.com", "bedrock", "us-east-1" },
        { "bedrock-agent.us-east-1.amazonaws.com", "bedrock", "us-east-1" },
        { "api.ecr.eu-west-1.amazonaws.com", "ecr", "eu-west-1" },
        { "runtime.sagemaker.cn-north-1.amazonaws.com.cn", "sagemaker", "cn-north-1" },
        { "iam.us-gov.amazonaws.com", "iam", "us-gov-west-1" },
        { "vpce-0a-b1.bedrock-runtime.us-west-2.vpce.amazonaws.com", "bedrock", "us-west-2" },
        { "bucket.vpce-0a-b1.s3.eu-west-1.vpce.amazonaws.com", "s3", "eu-west-1" },
        { "search-notes-abc.eu-west-1.es.amazonaws.com", "es", "eu-west-1" },
        /* A customer's labels never choose the scope. */
        { "sts.us-east-1.s3.amazonaws.com", "s3", "us-east-1" },
        { "x-marketplace.s3.eu-west-1.amazonaws.com", "s3", "eu-west-1" },
        { "sts.us-east-1.elb.amazonaws.com" },
        { "bucket.s3-accelerate.amazonaws.com" },
        { "bucket.s3-website-us-east-1.amazonaws.com" },
        { "ec2-192-0-2-1.us-west-2.compute.amazonaws.com" },
        { "amazonaws.com" },
        { ".amazonaws.com" },
        { "s3.amazonaws.com.test" },
        { "s3.notamazonaws.com" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct aws_scope scope;
        if (aws_scope_of(cases[i][0], "/", &scope) != (cases[i][1] != NULL))
            fail_msg("wrong about %s", cases[i][0]);
        if (!cases[i][1])
            continue;
        assert_string_equal(scope.service, cases[i][1]);
        assert_string_equal(scope.region, cases[i][2]);
    }
}

#define KEYS "aws_access_key_id=ID\naws_secret_access_key=SECRET\n"

static void reads_profiles(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "", "[p]\n" KEYS, "ID SECRET -" },
        { "[p]\n" KEYS "aws_session_token=T", "", "ID SECRET T" },
        { "[p]\nrole_arn=x\n[profile p]\n" KEYS, "", "ID SECRET -" },
        { "[ profile\t\"p\" ]\n" KEYS, "[p]\naws_secret_access_key=a=b\n[q]\n" KEYS, "ID a=b -" },
        { "",
          "\xef\xbb\xbf[p] ; mine\r\n  AWS_Access_Key_Id\t= ID # old\r\n#role_arn = "
          "x\r\n;[q]\r\naws_secret_access_key = S\r\n",
          "ID S -" },
        { "[profilep]\n" KEYS, "[profile p]\n" KEYS, "AWS profile \"p\" is in neither" },
        { "[profile p]\ncredential_process = x", "[p]\n" KEYS,
          "AWS profile \"p\" uses credential_process" },
        { "", "[p]\n" KEYS "SSO_Session=x", "AWS profile \"p\" declares sso_session" },
        { "", "[p]\naws_access_key_id=ID", "AWS profile \"p\" has no aws_secret_access_key" },
        { "", "[p]\n" KEYS "aws_session_token=a\rb", "AWS profile \"p\" has a key with a space" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_AWS_KEYS struct aws_keys keys = { 0 };
        struct error err;
        if (aws_profile_parse("p", slice_of_string(cases[i][0]), slice_of_string(cases[i][1]),
                              &keys, &err) == 0)
            error_describe(&err, "%s %s %s", keys.id, keys.secret, keys.token ?: "-");
        err.text[strlen(cases[i][2])] = '\0';
        assert_string_equal(err.text, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scrubs_wherever_the_stream_is_cut),
        cmocka_unit_test(a_pause_holds_back_the_last_word_whether_or_not_it_matches),
        cmocka_unit_test(takes_the_scope_from_the_host),
        cmocka_unit_test(reads_profiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
