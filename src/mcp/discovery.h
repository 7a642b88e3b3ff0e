/* What is known of the server's tools. Each whole tools/list becomes a catalog, which the
 * supervisor puts in force with the rules that name it. */
#pragma once

#include "mcp/listing.h"
#include "policy/catalog.h"

enum {
    DISCOVERY_UNFINISHED_MAX = 4, /* lists; the oldest is dropped */
    DISCOVERY_CHANGES_MAX = 16,   /* of the catalog */
};

struct unfinished_listing {
    char *session;
    struct listing listing;
};

/* Set the first two members, and zero the rest. */
struct discovery {
    const char *server;
    bool is_remote;
    struct catalog *catalog;                                        /* the one in force, or NULL */
    struct listing accepted;                                        /* from which it was made */
    struct unfinished_listing unfinished[DISCOVERY_UNFINISHED_MAX]; /* oldest first */
    size_t unfinished_count;
    int catalogs_installed;
    bool is_settled; /* no more is to be learnt by asking */
    bool was_denied; /* a listing, and the operator has been told */
    bool offers_no_tools;
    char *closure;        /* why a stdio server has failed for the rest of the run */
    struct error *report; /* if not NULL, gets a failure in place of the operator */
};

void discovery_done(struct discovery *discovery);

/* Takes the reply to a tools/list that carried `cursor`, which may be NULL. Returns the cursor of
 * the next page, which lasts until the next call; or NULL once the list is in force or has failed.
 */
const char *discovery_take_page(struct discovery *discovery, const char *session,
                                const char *cursor, const struct frame *reply);
void discovery_take_handshake(struct discovery *discovery, const struct frame *reply);
void discovery_note_denied_listing(struct discovery *discovery);
void discovery_fail(struct discovery *discovery, const char *step, const char *why);
