#include "gateway/credentials/aws_scope.h"

#include <stdio.h>

#include "lib/base/memory.h"
#include "lib/base/string_list.h"
#include "lib/base/text.h"

#define REGION "[a-z][a-z]-*[a-z]-[0-9]"

static const struct partition {
    const char *domain;
    const char *global_region; /* for a host that names none */
} partitions[] = {
    { ".amazonaws.com", "us-east-1" },
    { ".api.aws", "us-east-1" },
    { ".on.aws", "us-east-1" },
    { ".amazonaws.com.cn", "cn-northwest-1" },
    { ".api.amazonwebservices.com.cn", "cn-northwest-1" },
};

/* The services whose signing name is not their last label. The first pattern that fits the last
 * labels wins. */
static const char *const signing_names[][2] = {
    { "s3-@(accesspoint|control|external-1)", "s3" },
    { "s3express-*", "s3express" },
    { "bedrock-agentcore-control", "bedrock-agentcore" },
    { "bedrock-@(agent|data-automation)?(-runtime)|bedrock-runtime", "bedrock" },
    { "*[.-]marketplace", "aws-marketplace" },
    { "*-chime", "chime" },
    { "*-lakeformation", "lakeformation" },
    { "*-lex", "lex" },
    { "*-omics", "omics" },
    { "agent-registry-control", "agent-registry" },
    { "aos", "es" },
    { "appconfigdata", "appconfig" },
    { "appstream2", "appstream" },
    { "arc-recovery-control-config", "route53-recovery-control-config" },
    { "cassandra-streams", "cassandra" },
    { "cloudhsmv2", "cloudhsm" },
    { "cloudsearchdomain", "cloudsearch" },
    { "cloudwatch-omni", "cloudwatch" },
    { "contact-lens", "connect" },
    { "data-servicediscovery", "servicediscovery" },
    { "data-signer", "signer" },
    { "data.iotevents", "ioteventsdata" },
    { "efs", "elasticfilesystem" },
    { "email|mail-manager", "ses" },
    { "eventsv2", "events" },
    { "forecastquery", "forecast" },
    { "iam-toolbox", "iam" },
    { "iot-tunneling|tunneling.iot", "IoTSecuredTunneling" },
    { "jobs.iot", "iot-jobs-data" },
    { "@(data|ats|*-ats).iot", "iotdata" },
    { "ivsrealtime", "ivs" },
    { "kafka-api", "kafka" },
    { "lambda-url", "lambda" },
    { "memory-db", "memorydb" },
    { "migrationhub-config", "mgh" },
    { "oidc", "sso-oauth" },
    { "participant.connect", "execute-api" },
    { "partnercentral-prm", "partnercentral" },
    { "personalize-*", "personalize" },
    { "runtime-medical-imaging", "medical-imaging" },
    { "servicecatalog-appregistry", "servicecatalog" },
    { "sms-voice.pinpoint", "sms-voice" },
    { "pinpoint", "mobiletargeting" },
    { "stream-logs", "logs" },
    { "streams-dynamodb", "dynamodb" },
    { "sync-states", "states" },
    { "timestream-@(ingest|query)", "timestream" },
};

static bool fits(const char *pattern, const char *text)
{
    AUTO_FREE char *alternatives = string_format("@(%s)", pattern);
    return text_matches(alternatives, text);
}

bool aws_scope_set(struct aws_scope *scope, const char *service, const char *region)
{
    snprintf(scope->service, sizeof(scope->service), "%s", service);
    snprintf(scope->region, sizeof(scope->region), "%s", region);
    return *service && text_equal(scope->service, service) && text_equal(scope->region, region);
}

static const char *strip_fips(char *label)
{
    size_t len = strlen(label);
    if (fits("?*-fips", label))
        label[len - strlen("-fips")] = '\0';
    return label + (text_starts_with(label, "fips-") ? strlen("fips-") : 0);
}

static bool name_service(const char *outer, const char *label, const char *path, const char *region,
                         struct aws_scope *ret)
{
    AUTO_FREE char *both = string_format("%s.%s", outer, label);
    /* Amazon Location's second version has other names than its first, on the same hosts. */
    if (fits("@(maps|places|routes).geo", both) && text_starts_with(path, "/v2/")) {
        AUTO_FREE char *service = string_format("geo-%s", outer);
        return aws_scope_set(ret, service, region);
    }
    for (size_t i = 0; i < ARRAY_LEN(signing_names); i++) {
        const char *pattern = signing_names[i][0];
        if (fits(pattern, label) || (strchr(pattern, '.') && fits(pattern, both)))
            return aws_scope_set(ret, signing_names[i][1], region);
    }
    return aws_scope_set(ret, label, region);
}

/* The labels on the left, such as a bucket's, are a customer's to choose. So read from the right.
 */
static bool read_labels(char **labels, size_t count, const char *path, const char *global_region,
                        struct aws_scope *ret)
{
    const char *region = NULL;
    if (count > 2 && text_equal(labels[count - 1], "vpce"))
        count--;
    char *last = labels[count - 1];
    if (fits("s3-" REGION, last) && !text_starts_with(last, "s3-website"))
        return aws_scope_set(ret, "s3", last + strlen("s3-"));
    if (count > 2 && fits("es|aoss|neptune-graph", last) && fits(REGION, labels[count - 2]))
        return aws_scope_set(ret, last, labels[count - 2]);
    for (; count > 1 && fits(REGION "|us-gov|global|dualstack|fips", labels[count - 1]); count--) {
        const char *label = labels[count - 1];
        if (!region && !fits("dualstack|fips", label))
            region = text_equal(label, "global")   ? global_region
                     : text_equal(label, "us-gov") ? "us-gov-west-1"
                                                   : label;
    }
    if (!region && count > 1 && !fits("s3|s3-external-1", labels[count - 1]))
        return false;
    return name_service(count > 1 ? strip_fips(labels[count - 2]) : "",
                        strip_fips(labels[count - 1]), path, region ?: global_region, ret);
}

bool aws_scope_of(const char *host, const char *path, struct aws_scope *ret)
{
    if (fits("iam?(-fips).@(global.api.amazonwebservices|amazonaws).com.cn", host))
        return aws_scope_set(ret, "iam", "cn-north-1");
    AUTO_FREE char *first = string_copy_n(host, strcspn(host, "."));
    if (fits(".@(oauth.signin.aws|signin.amazonaws.cn|signin.amazonaws-us-gov.com)",
             host + strlen(first)))
        return aws_scope_set(ret, "signin", first);
    size_t len = strlen(host);
    for (const struct partition *each = partitions; each < partitions + ARRAY_LEN(partitions);
         each++) {
        size_t domain_len = strlen(each->domain);
        if (len <= domain_len || !text_equal(host + len - domain_len, each->domain))
            continue;
        AUTO_FREE char *name = string_copy_n(host, len - domain_len);
        AUTO_STRINGS struct strings labels = { 0 };
        strings_split(&labels, name, '.');
        return read_labels(labels.items, labels.count, path, each->global_region, ret);
    }
    return false;
}

bool aws_scope_is_s3(const struct aws_scope *scope)
{
    return fits("s3|s3-*|s3express", scope->service);
}
