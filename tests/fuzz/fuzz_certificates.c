/* A file of roots. What is kept of it is stable and never a key, and each store is well framed. */
#include "fuzz.h"
#include "supervisor/sandbox/trust_formats.h"

void fuzz(struct slice input)
{
    AUTO_OUTPUT(kept);
    AUTO_OUTPUT(again);
    trust_append_certificates(input, &kept);
    trust_append_certificates(buffer_slice(&kept), &again);
    REQUIRE(same_content(&kept, &again));
    REQUIRE(!memmem(buffer_string(&kept), kept.len, "\n-----BEGIN P", strlen("\n-----BEGIN P")));

    AUTO_OUTPUT(java);
    AUTO_OUTPUT(nss);
    trust_append_java_store(input, &java);
    REQUIRE(java.len >= 32 && memcmp(java.data, "\xfe\xed\xfe\xed", 4) == 0);
    bool has_certificate = java.len > 32;
    REQUIRE(trust_append_nss_database(input, &nss) == has_certificate);
    REQUIRE(!has_certificate || text_equal(buffer_string(&nss), "SQLite format 3"));
}
