#include "mcp/awaited.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

static char *copy_optional(const char *text)
{
    return text ? string_copy(text) : NULL;
}

static const char *subject_of(const char *tool, const char *prompt, const char *uri)
{
    return tool ?: prompt ?: uri ?: "";
}

bool awaited_is_same_call(const struct awaited *request, const struct client_frame *client)
{
    return text_equal(request->method, client->frame.method) &&
           text_equal(subject_of(request->tool, request->prompt, request->uri),
                      subject_of(client->tool, client->prompt, client->uri.decided));
}

static struct awaited *make_room(struct awaited_list *list)
{
    if (list->count == AWAITED_MAX) {
        size_t index = 0;
        while (index < list->count && !list->items[index].is_cancelled)
            index++;
        struct awaited *oldest = &list->items[index < list->count ? index : 0];
        list->has_forgotten_a_call |= awaited_is_call(oldest);
        awaited_remove(list, oldest);
    }
    return ARRAY_APPEND(list->items, list->count);
}

struct awaited *awaited_add(struct awaited_list *list, const char *session,
                            const struct frame *request)
{
    struct awaited *awaited = make_room(list);
    *awaited = (struct awaited){
        .session = string_copy(session),
        .id = request->id_key ? slice_copy(request->id) : string_copy(""),
        .id_key = string_copy(request->id_key ?: ""),
        .method = string_copy(request->method),
    };
    return awaited;
}

struct awaited *awaited_add_from_client(struct awaited_list *list, const char *session,
                                        const struct client_frame *request)
{
    struct awaited *awaited = awaited_add(list, session, &request->frame);
    awaited->tool = copy_optional(request->tool);
    awaited->prompt = copy_optional(request->prompt);
    awaited->uri = copy_optional(request->uri.decided);
    awaited->cursor = copy_optional(request->cursor);
    if (request->arguments_text.len <= AWAITED_ARGUMENTS_MAX)
        awaited->arguments = slice_copy(request->arguments_text);
    return awaited;
}

struct awaited *awaited_move(struct awaited_list *from, struct awaited *request,
                             struct awaited_list *to)
{
    struct awaited *moved = make_room(to);
    *moved = *request;
    *request = (struct awaited){ 0 };
    awaited_remove(from, request);
    return moved;
}

struct awaited *awaited_find(const struct awaited_list *list, const char *session,
                             const char *id_key)
{
    for (size_t i = list->count; id_key && i-- > 0;)
        if (text_equal(list->items[i].id_key, id_key) &&
            text_equal(list->items[i].session, session))
            return &list->items[i];
    return NULL;
}

void awaited_remove(struct awaited_list *list, struct awaited *awaited)
{
    char *owned[] = { awaited->session,   awaited->id,     awaited->id_key, awaited->method,
                      awaited->tool,      awaited->prompt, awaited->uri,    awaited->cursor,
                      awaited->arguments, awaited->state };
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        free(owned[i]);
    strings_done(&awaited->inputs);
    size_t later = --list->count - (size_t)(awaited - list->items);
    memmove(awaited, awaited + 1, later * sizeof(*awaited));
}

bool awaited_has_open_call(const struct awaited_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (awaited_is_call(&list->items[i]))
            return true;
    return list->has_forgotten_a_call;
}

size_t awaited_count_uncancelled(const struct awaited_list *list)
{
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += !list->items[i].is_cancelled;
    return count;
}

void awaited_list_done(struct awaited_list *list)
{
    while (list->count > 0)
        awaited_remove(list, &list->items[list->count - 1]);
    free(take_ptr(&list->items));
}
