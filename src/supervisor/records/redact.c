#include "supervisor/records/redact.h"

#include <ctype.h>
#include <stdio.h>

enum {
    FLAG_NAME_MAX = 32
};

/* The length of the -x or --name that starts `argument`, or 0. */
static size_t flag_length(const char *argument)
{
    if (argument[0] != '-')
        return 0;
    if (isalpha((unsigned char)argument[1]))
        return 2;
    if (argument[1] != '-' || !islower((unsigned char)argument[2]))
        return 0;
    size_t name_len = strspn(&argument[2], "abcdefghijklmnopqrstuvwxyz-");
    return name_len <= FLAG_NAME_MAX ? 2 + name_len : 0;
}

const char *redact_argument(const char *argument, const char *command_text,
                            char room[static REDACTED_SIZE])
{
    if (command_text && strstr(command_text, argument))
        return argument;
    size_t len = flag_length(argument);
    if (len > 0 && argument[len] == '\0')
        return argument;
    if (len == 0 || argument[len] != '=')
        return "<redacted>";
    snprintf(room, REDACTED_SIZE, "%.*s=<redacted>", (int)len, argument);
    return room;
}
