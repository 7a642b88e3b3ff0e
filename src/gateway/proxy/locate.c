#include "gateway/proxy/locate.h"

#include "gateway/proxy/refuse.h"
#include "gateway/settings.h"
#include "lib/base/text.h"

static bool parse_target(struct proxy_request *request, struct slice text)
{
    if (!request_target_parse(text, &request->target))
        return refuse_as_malformed(request, "the path holds a % that starts no escape");
    request->traffic.path = buffer_string(&request->target.path);
    return true;
}

static bool locate_in_tunnel(struct proxy_request *request)
{
    const struct http_head *head = &request->head;
    bool is_whole_server = text_equal(head->target, "*") && text_equal(head->method, "OPTIONS");
    bool is_path = head->target[0] == '/';
    if (!parse_target(request, slice_of_string(is_path ? head->target : "")))
        return false;
    if (is_whole_server)
        request->target.path.data[0] = '*';

    /* The server gets a Host of ours. HTTP/1.0 needs none, and some clients leave its port out. */
    const char *host = http_head_single(head, "Host");
    struct authority claimed, asked = request->session->destination;
    asked.port = request->session->is_upgraded ? HTTP_PORT : asked.port;
    bool agrees = host ? authority_parse(slice_of_string(host), asked.port, &claimed) &&
                             authority_equal(&claimed, &asked)
                       : head->is_1_0 && http_head_count(head, "Host") == 0;
    return ((is_path || is_whole_server) && agrees) ||
           refuse_by_check(request, "request authority rejected",
                           "request authority rejected: it does not name the host and port that "
                           "the client connected to");
}

static bool locate_by_url(struct proxy_request *request)
{
    struct url url;
    const char *problem = url_parse(slice_of_string(request->head.target), &url);
    if (!url.has_scheme || (url.uses_tls && !request->session->is_supervisor))
        return refuse_as_malformed(request, "a proxy takes CONNECT, or a whole http:// URL");
    if (problem || url.has_user)
        return refuse_as_malformed(request, "the URL's host or port is not valid");
    request->session->destination = url.authority;
    request->session->uses_tls = url.uses_tls;
    request->session->is_upgraded = false;
    if (http_head_count(&request->head, "Host") > 1)
        return refuse_as_malformed(request, "Host is repeated");
    return parse_target(request, url.rest);
}

/* To S3 a dot segment is part of the key, so the canonical path would name another object. */
static bool check_path(const struct proxy_request *request)
{
    struct aws_scope scope;
    const char *problem = NULL;
    if (url_path_hides_dots(request->traffic.path))
        problem = "the path hides a `.` or `..` segment, which some servers would follow";
    else if (request->target.had_dot_segment &&
             aws_scope_of(request->traffic.host, request->traffic.path, &scope) &&
             aws_scope_is_s3(&scope))
        problem = "the path has a `.` or `..` segment, which to S3 is part of an object's name";
    return !problem || refuse_by_check(request, NULL, problem);
}

bool request_locate(struct proxy_request *request)
{
    struct session *session = request->session;
    struct traffic *traffic = &request->traffic;
    traffic->method = request->head.method;
    traffic->traceparent = http_head_single(&request->head, "traceparent");
    traffic->body_bytes = (int64_t)request->body.remaining;
    if (!(session->is_tunnel ? locate_in_tunnel(request) : locate_by_url(request)))
        return false;
    session_upgrade(session);
    traffic->intercepted = session->uses_tls && !session->is_upgraded;
    traffic->port = session->destination.port;
    request->is_mcp = settings_is_mcp_host(traffic->host);
    if (!session->is_upgraded)
        request->credential = settings_credential_for(&session->destination, traffic->path);
    return check_path(request);
}
