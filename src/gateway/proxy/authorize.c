#include "gateway/proxy/authorize.h"

#include "gateway/proxy/refuse.h"
#include "gateway/proxy/upstream.h"
#include "gateway/settings.h"
#include "lib/url/percent.h"

#define BLOCKED "blocked by egress control"

static void replace_path(struct proxy_request *request, struct buffer path)
{
    if (request->traffic.path == buffer_string(&request->target.path))
        request->traffic.path = buffer_string(&path);
    buffer_done(&request->target.path);
    request->target.path = path;
}

static void reroute(struct proxy_request *request, const struct rerouting *backend)
{
    struct secret_place place = backend->placeholder_place;
    if (*place.name || place.placement == PLACEMENT_BASIC_AUTH)
        secret_place_clear(place, &request->head, &request->target);
    request->traffic.path = http_head_keep(&request->head, buffer_slice(&request->target.path));
    struct buffer path = buffer_with_limit(SETUP_MAX);
    buffer_printf(&path, "%s%s",
                  request->traffic.path[0] == '/' ? buffer_string(&backend->prefix) : "",
                  request->traffic.path);
    replace_path(request, path);
}

/* AWS refuses a request with two signatures. One that an SDK in the box made with the example keys
 * gives way to ours. Returns whether the URL is somebody else's, and so complete as it is. */
static bool settle_presigned_url(struct request_target *target)
{
    static const char *const parameters[] = {
        "X-Amz-Algorithm",
        "X-Amz-Credential",
        "X-Amz-Date",
        "X-Amz-Expires",
        "X-Amz-SignedHeaders",
        "X-Amz-Signature",
        "X-Amz-Security-Token",
        "X-Amz-Content-Sha256",
        "AWSAccessKeyId",
        "Expires",
        "Signature",
        NULL,
    };
    static const char *const key_names[] = { "X-Amz-Credential", "AWSAccessKeyId" };
    bool is_presigned = false;
    for (size_t i = 0; i < ARRAY_LEN(key_names); i++) {
        if (request_target_has(target, key_names[i], AWS_EXAMPLE_KEY_ID, true))
            request_target_drop(target, parameters);
        is_presigned |= request_target_has(target, key_names[i], "", true);
    }
    return is_presigned;
}

static int prepare_signature(struct proxy_request *request, struct error *err)
{
    if (settle_presigned_url(&request->target)) {
        request->credential = NULL;
        return 0;
    }
    struct sigv4_request *signature = &request->signature;
    signature->scope = request->credential->scope;
    if (!*signature->scope.service &&
        !aws_scope_of(request->traffic.host, request->traffic.path, &signature->scope))
        return error_set(err, -EINVAL, "%s names no AWS service and region to sign for",
                         request->traffic.host);
    signature->signs_path_as_it_is = signature->sends_body_digest =
        aws_scope_is_s3(&signature->scope);
    /* S3 escapes a key's reserved characters before it checks the signature, and stores that
     * imitate it may not. Both agree on a path in which they are escaped already. */
    if (signature->signs_path_as_it_is) {
        struct buffer escaped = buffer_with_limit(request->target.path.max_len);
        percent_encode(&escaped, buffer_slice(&request->target.path), "/%");
        replace_path(request, escaped);
    }
    return credential_fetch_keys(request->credential, &request->aws_keys, err);
}

bool request_authorize(struct proxy_request *request)
{
    const struct session *session = request->session;
    if (session->upstream.backend)
        reroute(request, session->upstream.backend);
    if (!request->credential)
        return true;
    if (!upstream_uses_tls(session) &&
        !settings_names_host_port(&session->destination, request->traffic.path))
        return refuse_by_check(request, NULL, "credential not permitted on a plaintext request");
    struct error err;
    int r = credential_signs(request->credential)
                ? prepare_signature(request, &err)
                : credential_attach(request->credential, &request->head, &request->target,
                                    &request->secret, &err);
    return r == 0 || refuse_by_check(request, BLOCKED, err.text);
}

bool request_sign(struct proxy_request *request)
{
    if (!request->credential || !credential_signs(request->credential))
        return true;
    request->signature.time = time(NULL);
    request->signature.path = buffer_slice(&request->target.path);
    request->signature.query = buffer_slice(&request->target.query);
    return sigv4_sign(&request->head, &request->signature, &request->aws_keys) ||
           refuse_by_check(request, BLOCKED, "the request cannot be signed");
}

bool request_renew_secret(struct proxy_request *request)
{
    if (!request->credential || !request->credential->is_renewed_on_401 ||
        request->has_renewed_secret)
        return false;
    request->has_renewed_secret = true;
    return credential_renew(request->credential, &request->head, &request->target,
                            &request->secret);
}
