/* A shim's request to the broker, after one byte that says how many descriptors came with it. What
 * is accepted keeps the promises of shim_request.h, and its text has only one encoding. */
#include <limits.h>

#include "fuzz.h"
#include "supervisor/commands/shim_request.h"

static void check_descriptors(const struct inheritance *inheritance, size_t count)
{
    REQUIRE(inheritance->fd_count == count && inheritance->umask <= 0777);
    for (size_t i = 0; i < count; i++) {
        int number = inheritance->fd_numbers[i];
        REQUIRE(number >= 0 && number <= INHERITED_FD_NUMBER_MAX);
        REQUIRE(inheritance_find_fd(inheritance, number) == inheritance->fds[i]);
    }
}

static void check_text(const struct shim_request *request, struct slice body)
{
    REQUIRE(request->argv.count > 0 && !request->argv.items[request->argv.count]);
    REQUIRE(request->own_path[0] == '/' && request->directory[0] == '/');
    AUTO_OUTPUT(again);
    message_put_string(&again, request->own_path);
    message_put_string(&again, request->typed_path);
    message_put_strings(&again, &request->argv);
    message_put_strings(&again, &request->environment);
    message_put_string(&again, request->directory);
    struct slice start;
    REQUIRE(slice_take(&body, again.len, &start) && slice_equal(start, buffer_slice(&again)));
}

void fuzz(struct slice input)
{
    struct slice choice;
    if (!slice_take(&input, 1, &choice))
        return;
    size_t count = *choice.ptr % (MESSAGE_FDS_MAX + 1);
    AUTO_SHIM_REQUEST struct shim_request request = { .message.reader.rest = input };
    /* No process has such numbers open, so closing them is harmless. */
    for (; request.message.fd_count < count; request.message.fd_count++)
        request.message.fds[request.message.fd_count] = INT_MAX - (int)request.message.fd_count;
    if (!shim_request_parse(&request))
        return;
    check_descriptors(&request.inheritance, count);
    check_text(&request, input);
}
