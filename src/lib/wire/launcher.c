#include "lib/wire/launcher.h"

MESSAGE_CODEC(region, FIELD(path), FIELD(source), FIELD(kind), FIELD(is_directory), FIELD(device),
              FIELD(inode), FIELD(access), FIELD(decided), FIELD(floor))

void wire_put_view(struct buffer *body, const struct view *view)
{
    message_put_number(body, view->profile);
    message_put_number(body, view->mediates_paths);
    message_put_number(body, view->mediates_connect);
    message_put_number(body, view->mediates_terminal);
    for (size_t i = 0; i < view->count; i++)
        region_put(body, &view->regions[i]);
}

void wire_get_view(struct message_reader *reader, struct view *view)
{
    view->profile = (enum sandbox_profile)message_get_number(reader);
    view->mediates_paths = message_get_number(reader);
    view->mediates_connect = message_get_number(reader);
    view->mediates_terminal = message_get_number(reader);
    for (struct region region = { 0 }; reader->rest.len > 0 && !reader->failed;
         view_add(view, region))
        region_get(reader, &region);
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
    return message_send(socket, type, MESSAGE_NUMBERS(number), NULL, 0);
}
