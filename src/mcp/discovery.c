#include "mcp/discovery.h"

#include "lib/base/text.h"
#include "mcp/supervisor.h"
#include "mcp/tool_types.h"

/* The caller owns the listing. */
static struct listing take_unfinished(struct discovery *discovery, size_t index)
{
    struct listing listing = discovery->unfinished[index].listing;
    free(discovery->unfinished[index].session);
    for (discovery->unfinished_count--; index < discovery->unfinished_count; index++)
        discovery->unfinished[index] = discovery->unfinished[index + 1];
    return listing;
}

static void drop_oldest_unfinished(struct discovery *discovery)
{
    struct listing listing = take_unfinished(discovery, 0);
    listing_done(&listing);
}

static void forget_catalog(struct discovery *discovery)
{
    listing_done(&discovery->accepted);
    catalog_free(take_ptr(&discovery->catalog));
}

void discovery_done(struct discovery *discovery)
{
    while (discovery->unfinished_count > 0)
        drop_oldest_unfinished(discovery);
    forget_catalog(discovery);
    free(discovery->closure);
}

static void withdraw(struct discovery *discovery)
{
    supervisor_withdraw(discovery->closure ?: "");
    forget_catalog(discovery);
    discovery->is_settled = true;
}

void discovery_fail(struct discovery *discovery, const char *step, const char *why)
{
    const char *server = discovery->server;
    if (discovery->report) {
        error_describe(discovery->report, "%s", why);
        return;
    }
    AUTO_FREE char *warning =
        discovery->is_remote
            ? string_format("staging remote MCP catalog for \"%s\" failed: %s", server, why)
            : string_format("MCP server \"%s\" %s failed: %s", server, step, why);
    supervisor_warn(true, warning);
    if (!discovery->is_remote && !discovery->catalog && !discovery->closure)
        discovery->closure = string_format("MCP server \"%s\" failed during %s", server, step);
    if (discovery->is_remote || !discovery->catalog)
        withdraw(discovery);
}

static void install(struct discovery *discovery, struct listing *listing)
{
    if (discovery->catalog && listing_equal(&discovery->accepted, listing))
        return;
    if (discovery->catalog && discovery->catalogs_installed > DISCOVERY_CHANGES_MAX) {
        AUTO_FREE char *warning = string_format(
            "MCP server \"%s\" has changed its tools %d times, so its catalog stays as it is",
            discovery->server, DISCOVERY_CHANGES_MAX);
        supervisor_warn(false, warning);
        return;
    }
    struct error err;
    AUTO_BUFFER struct buffer types = buffer_with_limit(MCP_WIRE_MAX / 2);
    AUTO_BUFFER struct buffer why = buffer_with_limit(ERROR_TEXT_MAX);
    if (tool_types_build(listing, &types, &err) < 0) {
        discovery_fail(discovery, "schema generation", err.text);
    } else if (!supervisor_install(buffer_slice(&types), &why)) {
        discovery_fail(discovery, "policy staging", buffer_string(&why));
    } else {
        forget_catalog(discovery);
        discovery->catalog = catalog_read(discovery->server, buffer_slice(&types));
        discovery->accepted = *listing;
        *listing = (struct listing){ 0 };
        discovery->catalogs_installed++;
    }
}

static bool resume(struct discovery *discovery, const char *session, const char *cursor,
                   struct listing *ret)
{
    for (size_t i = discovery->unfinished_count; i-- > 0;) {
        if (text_equal(discovery->unfinished[i].session, session) &&
            text_equal(listing_next_cursor(&discovery->unfinished[i].listing), cursor)) {
            *ret = take_unfinished(discovery, i);
            return true;
        }
    }
    return false;
}

static const char *set_aside(struct discovery *discovery, const char *session,
                             struct listing *listing)
{
    const char *cursor = listing_next_cursor(listing);
    if (discovery->unfinished_count == DISCOVERY_UNFINISHED_MAX)
        drop_oldest_unfinished(discovery);
    discovery->unfinished[discovery->unfinished_count++] =
        (struct unfinished_listing){ string_copy(session), *listing };
    *listing = (struct listing){ 0 };
    /* Many clients take an empty cursor for the end, and will not ask for the rest. */
    discovery->is_settled &= *cursor != '\0';
    return cursor;
}

const char *discovery_take_page(struct discovery *discovery, const char *session,
                                const char *cursor, const struct frame *reply)
{
    AUTO_LISTING struct listing listing = { 0 };
    struct error err;
    if (discovery->closure || (cursor && !resume(discovery, session, cursor, &listing) && *cursor))
        return NULL;
    bool has_no_tools = !discovery->catalog && !listing.tools && reply->error.len > 0 &&
                        (discovery->offers_no_tools || listing_is_unsupported(reply));
    if (has_no_tools)
        withdraw(discovery);
    else if (listing_add_page(&listing, reply, &err) < 0)
        discovery_fail(discovery, "catalog capture", err.text);
    else if (listing.is_whole)
        install(discovery, &listing);
    else
        return set_aside(discovery, session, &listing);
    discovery->is_settled = true;
    return NULL;
}

void discovery_take_handshake(struct discovery *discovery, const struct frame *reply)
{
    discovery->offers_no_tools = listing_is_unoffered(reply);
    if (discovery->offers_no_tools && !discovery->catalog)
        withdraw(discovery);
}

void discovery_note_denied_listing(struct discovery *discovery)
{
    if (discovery->is_settled || discovery->catalog || discovery->was_denied)
        return;
    AUTO_FREE char *warning =
        string_format("discovery denied tools/list for [\"%s\"]; none of its tools can be called",
                      discovery->server);
    supervisor_warn(false, warning);
    /* This settles nothing, since a reload or an answer may permit the next listing. */
    supervisor_withdraw("");
    discovery->was_denied = true;
}
