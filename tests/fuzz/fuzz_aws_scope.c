/* A host's name. Whatever a customer puts before one of S3's, the scope stays S3's. */
#include "fuzz.h"
#include "gateway/credentials/aws_scope.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/url/url.h"

void fuzz(struct slice input)
{
    struct authority authority;
    if (!authority_parse(input, HTTPS_PORT, &authority))
        return;
    struct aws_scope scope;
    REQUIRE(!aws_scope_of(authority.host, "/", &scope) || *scope.service);
    AUTO_FREE char *bucket = string_format("%s.s3.eu-west-1.amazonaws.com", authority.host);
    REQUIRE(aws_scope_of(bucket, "/v2/", &scope) && text_equal(scope.service, "s3") &&
            text_equal(scope.region, "eu-west-1"));
}
