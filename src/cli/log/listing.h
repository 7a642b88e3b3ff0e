/* Prints decisions on standard output, one a line. The context of each handler is a listing. */
#pragma once

#include "cli/log/line.h"
#include "lib/base/buffer.h"

struct log_listing {
    bool is_coloured;
    size_t action_width, resource_width;
};

/* Widens the columns to fit, up to a limit. */
decision_handler listing_measure;
decision_handler listing_print_text;
decision_handler listing_print_json;

/* Appends escaped `text` and returns how many columns of a terminal it takes. */
size_t listing_append_cell(struct buffer *line, const char *text);

/* Whether standard output is a terminal, and NO_COLOR leaves it its colours. */
bool output_takes_colour(void);
