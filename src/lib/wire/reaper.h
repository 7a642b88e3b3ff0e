/* What box-reaper writes, once, to the socket that is its input. */
#pragma once

struct reaper_report {
    int status;     /* the program's wait status, or a negative errno if it did not start */
    int is_staying; /* because the program has left something running */
};
