#include "gateway/proxy/request_body.h"

#include <errno.h>
#include <openssl/evp.h>

#include "gateway/proxy/exchange.h"
#include "gateway/proxy/refuse.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/wire/mcp.h"

/* AWS's SDKs may wrap an upload in chunks of their own, tied to a signature or followed by a
 * checksum. Our signature covers the plain content, so the wrapping comes off. */
struct aws_chunks {
    struct http_body framing;
    struct buffer trailers;
};

struct gathering {
    struct proxy_request *request;
    EVP_MD_CTX *digest;
    bool has_aws_chunks;
    struct aws_chunks aws;
    struct buffer trailers;
};

static void gathering_done(struct gathering *gathering)
{
    EVP_MD_CTX_free(gathering->digest);
    buffer_done(&gathering->aws.trailers);
    buffer_done(&gathering->trailers);
    gathering->request->body.trailers = NULL;
}

bool request_body_invite(struct proxy_request *request)
{
    bool is_due = request->awaits_invitation;
    request->awaits_invitation = false;
    return !is_due || exchange_send_continue(request->session->client) == 0;
}

static int keep(struct gathering *gathering, struct slice content)
{
    struct proxy_request *request = gathering->request;
    if (request->is_mcp && content.len > MCP_MESSAGE_MAX - request->spool.len)
        return -EMSGSIZE;
    if (gathering->digest && !EVP_DigestUpdate(gathering->digest, content.ptr, content.len))
        return -EIO;
    return spool_append(&request->spool, content);
}

static int unwrap_and_keep(struct gathering *gathering, struct slice wrapped)
{
    int r = 0;
    while (r == 0 && wrapped.len > 0) {
        struct slice content;
        r = gathering->aws.framing.is_complete
                ? -EBADMSG
                : http_body_take(&gathering->aws.framing, &wrapped, &content);
        if (r == 0)
            r = keep(gathering, content);
    }
    return r;
}

/* The checksum moves from the trailer to a header of the same name, where S3 takes it too. */
static int finish_unwrapping(struct aws_chunks *aws, struct http_head *head)
{
    if (!aws->framing.is_complete)
        return -EBADMSG;
    struct slice trailers = buffer_slice(&aws->trailers), line, name;
    const char *announced = http_head_single(head, "X-Amz-Trailer");
    bool is_checksum = announced &&
                       strncasecmp(announced, "x-amz-checksum-", strlen("x-amz-checksum-")) == 0 &&
                       http_is_token(slice_of_string(announced));
    while (is_checksum && slice_take_until(&trailers, '\n', &line)) {
        if (slice_take_until(&line, ':', &name) && slice_is_in_any_case(name, announced)) {
            http_head_set(head, announced, http_head_keep(head, slice_trim(line)));
            break;
        }
    }
    http_head_remove(head, "X-Amz-Trailer");
    http_head_remove(head, "X-Amz-Decoded-Content-Length");

    AUTO_BUFFER struct buffer others = buffer_with_limit(HTTP_HEAD_MAX);
    struct http_elements codings = { .head = head, .name = "Content-Encoding" };
    for (struct slice coding; http_elements_next(&codings, &coding);)
        if (!slice_is_in_any_case(coding, "aws-chunked"))
            buffer_printf(&others, "%s%.*s", others.len ? "," : "", (int)coding.len, coding.ptr);
    if (others.len > 0)
        http_head_set(head, "Content-Encoding", buffer_string(&others));
    else
        http_head_remove(head, "Content-Encoding");
    return 0;
}

static int read_all(struct gathering *gathering)
{
    struct proxy_request *request = gathering->request;
    for (;;) {
        struct slice piece;
        int r = exchange_read_content(request->session->client, &request->body,
                                      clock_monotonic_ms() + IDLE_TIMEOUT_MS, &piece);
        if (r < 0)
            return r == -EBADMSG ? r : -ECONNABORTED;
        if (piece.len == 0)
            return gathering->has_aws_chunks ? finish_unwrapping(&gathering->aws, &request->head)
                                             : 0;
        r = gathering->has_aws_chunks ? unwrap_and_keep(gathering, piece) : keep(gathering, piece);
        if (r < 0)
            return r;
    }
}

static int gather(struct proxy_request *request, bool is_signed)
{
    if (request->body.remaining > (request->is_mcp ? MCP_MESSAGE_MAX : SPOOLS_TOTAL_MAX))
        return request->is_mcp ? -EMSGSIZE : -EFBIG;
    if (!request_body_invite(request))
        return -ECONNABORTED;

    AUTO(gathering_done) struct gathering gathering = { .request = request };
    gathering.trailers = buffer_with_limit(HTTP_TRAILERS_MAX);
    request->body.trailers = &gathering.trailers;
    if (is_signed) {
        gathering.digest = EVP_MD_CTX_new();
        if (!gathering.digest || !EVP_DigestInit(gathering.digest, EVP_sha256()))
            return -EIO;
        const char *claimed = http_head_single(&request->head, "X-Amz-Content-Sha256");
        gathering.has_aws_chunks = claimed && text_starts_with(claimed, "STREAMING-");
        gathering.aws.trailers = buffer_with_limit(HTTP_TRAILERS_MAX);
        gathering.aws.framing =
            (struct http_body){ .framing = HTTP_CHUNKED, .trailers = &gathering.aws.trailers };
    }
    int r = read_all(&gathering);
    /* The body goes on with a length, which leaves no place for them. */
    if (r == 0 && gathering.trailers.len > strlen("\r\n"))
        return -ENOPROTOOPT;
    if (r == 0 && is_signed &&
        !EVP_DigestFinal(gathering.digest, request->signature.body_digest, NULL))
        return -EIO;
    return r;
}

bool request_body_gather(struct proxy_request *request)
{
    bool is_signed = request->credential && credential_signs(request->credential);
    bool may_repeat = request->credential && request->credential->is_renewed_on_401;
    request->is_spooled =
        is_signed || may_repeat || request->is_mcp || request->body.framing == HTTP_CHUNKED;
    int r = request->is_spooled ? gather(request, is_signed) : 0;
    if (r == 0 && request->is_spooled)
        request->traffic.body_bytes = (int64_t)request->spool.len;
    if (r == 0 || r == -ECONNABORTED)
        return r == 0;
    if (r == -EBADMSG)
        return refuse_as_malformed(request, "the body has a malformed chunk");
    if (r == -ENOPROTOOPT)
        return refuse_by_check(request, NULL,
                               "a request cannot have trailers; send them as headers");
    if (r == -EMSGSIZE)
        return refuse_by_check(request, MCP_REFUSED, "the MCP message is larger than 16 MiB");
    if (r == -EFBIG)
        return refuse_with(request, "413 Content Too Large",
                           "the gateway holds at most 8 GiB of chunked or signed request bodies");
    AUTO_FREE char *why =
        string_format("cannot spool the request's body in box_dir: %s", strerror(-r));
    return refuse_as_unavailable(request, why);
}
