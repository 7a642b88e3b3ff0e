/* The requests of one direction that have no reply yet. No I/O. */
#pragma once

#include "lib/base/string_list.h"
#include "mcp/frame.h"

enum {
    AWAITED_MAX = 1024,
    AWAITED_ARGUMENTS_MAX = 256 * KIB,
};

struct awaited {
    char *session;
    char *id; /* as it was written */
    char *id_key;
    char *method;
    /* The rest is of a client's request, and each string may be NULL. */
    char *tool, *prompt, *uri, *cursor;
    char *arguments; /* as written, unless they are too long to keep */
    int64_t connection, deadline_ms;
    bool is_own;       /* Box sent it, and takes the reply */
    bool is_cancelled; /* a reply need not come */
    /* Of a call whose server wants input first: what the client is to send back, and the methods
     * that it is to answer. */
    char *state;
    struct strings inputs;
};

/* Zeroed, it is empty. Pointers into it last until it next changes. */
struct awaited_list {
    struct awaited *items; /* oldest first */
    size_t count;
    bool has_forgotten_a_call;
};

/* Whether its reply is an event in the history. */
static inline bool awaited_is_call(const struct awaited *request)
{
    return request->tool || request->prompt || request->uri;
}

/* Whether both have the same method, and name the same thing. */
bool awaited_is_same_call(const struct awaited *request, const struct client_frame *client);

/* A full list forgets its oldest cancelled request, or else its oldest. A request with no usable id
 * gets an empty one, which nothing finds. */
struct awaited *awaited_add(struct awaited_list *list, const char *session,
                            const struct frame *request);
struct awaited *awaited_add_from_client(struct awaited_list *list, const char *session,
                                        const struct client_frame *request);
struct awaited *awaited_move(struct awaited_list *from, struct awaited *request,
                             struct awaited_list *to);
/* The newest with that id, or NULL. `id_key` may be NULL. */
struct awaited *awaited_find(const struct awaited_list *list, const char *session,
                             const char *id_key);
void awaited_remove(struct awaited_list *list, struct awaited *awaited);
/* Whether some call, remembered or not, has had no reply. */
bool awaited_has_open_call(const struct awaited_list *list);
size_t awaited_count_uncancelled(const struct awaited_list *list);
void awaited_list_done(struct awaited_list *list);
