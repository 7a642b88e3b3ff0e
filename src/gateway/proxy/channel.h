/* The one socket on which every thread puts its questions to the supervisor. */
#pragma once

#include "lib/wire/gateway.h"

/* Adds an id to `question`, sends it and waits for its answer, which holds up no other thread. If
 * the supervisor has gone, the process ends. */
void channel_ask(enum question_type type, struct buffer *question, struct message *answer);
