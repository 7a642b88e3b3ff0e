#include "lib/wire/launcher.h"

void wire_put_view(struct buffer *body, const struct view *view)
{
    message_put_number(body, view->profile);
    message_put_number(body, view->mediates_paths);
    message_put_number(body, view->mediates_connect);
    message_put_number(body, view->mediates_terminal);
    message_put_number(body, (int64_t)view->count);
    for (size_t i = 0; i < view->count; i++) {
        const struct region *region = &view->regions[i];
        message_put_string(body, region->path);
        message_put_string(body, region->source ? region->source : "");
        message_put_number(body, region->kind);
        message_put_number(body, region->is_directory);
        message_put_number(body, (int64_t)region->device);
        message_put_number(body, (int64_t)region->inode);
        message_put_number(body, region->access);
        message_put_number(body, region->decided);
        message_put_number(body, region->floor);
    }
}

void wire_get_view(struct message_reader *reader, struct view *view)
{
    view->profile = (enum sandbox_profile)message_get_number(reader);
    view->mediates_paths = message_get_number(reader);
    view->mediates_connect = message_get_number(reader);
    view->mediates_terminal = message_get_number(reader);
    for (int64_t left = message_get_number(reader); left > 0 && !reader->failed; left--) {
        struct region region = { .path = (char *)message_get_string(reader) };
        region.source = (char *)message_get_string(reader);
        region.kind = (enum region_kind)message_get_number(reader);
        region.is_directory = message_get_number(reader);
        region.device = (dev_t)message_get_number(reader);
        region.inode = (ino_t)message_get_number(reader);
        region.access = (unsigned)message_get_number(reader);
        region.decided = message_get_number(reader);
        region.floor = (unsigned)message_get_number(reader);
        view_add(view, region);
    }
}

void wire_put_program(struct buffer *body, const struct program *program)
{
    message_put_string(body, program->path);
    message_put_strings(body, program->argv);
    message_put_strings(body, program->environment);
    message_put_string(body, program->directory ? program->directory : "");
    message_put_number(body, program->session);
    inheritance_put(body, &program->inheritance);
}

bool wire_get_program(struct message *message, struct program *program, struct strings *argv,
                      struct strings *environment)
{
    struct message_reader *reader = &message->reader;
    *program = (struct program){ .argv = argv, .environment = environment };
    program->path = message_get_string(reader);
    message_get_strings(reader, argv);
    message_get_strings(reader, environment);
    program->directory = message_get_string(reader);
    program->session = (enum session_kind)message_get_number(reader);
    inheritance_get(message, &program->inheritance);
    return message_reader_finished(reader) && argv->count > 0 && environment->count > 0;
}

int wire_send_number(int socket, enum wire_type type, int64_t number)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(sizeof(number));
    message_put_number(&body, number);
    return message_send(socket, type, &body, NULL, 0);
}
