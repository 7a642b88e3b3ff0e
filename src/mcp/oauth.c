#include "mcp/oauth.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "mcp/frame.h"

static bool is_form(struct slice body)
{
    for (size_t i = 0; i < body.len; i++)
        if (!isprint(body.ptr[i]) || strchr("{[\"", body.ptr[i]))
            return false;
    AUTO_FREE char *form = string_format("&%.*s", (int)body.len, body.ptr);
    return strstr(form, "&grant_type=") || strstr(form, "&token=");
}

static bool is_registration(struct slice body)
{
    AUTO_JSON json_t *json = NULL;
    struct error ignored;
    return json_text_check(body, &ignored) == 0 &&
           json_text_read(body, &(struct json_reading){ JSON_VALUES_MAX, false }, &json,
                          &ignored) == 0 &&
           (json_object_get(json, "redirect_uris") || json_object_get(json, "grant_types")) &&
           !frame_has_envelope_key(json);
}

/* The path counts too, so that the rest of the host's API stays closed. */
bool oauth_is_request(const char *path, struct slice body)
{
    return (text_matches("*@(token|revoke|revocation)?(/)", path) && is_form(body)) ||
           (text_matches("*@(register|registration|clients)?(/)", path) && is_registration(body));
}
