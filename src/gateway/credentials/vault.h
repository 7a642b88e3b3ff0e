/* Holds one secret that a variable, a program or credsd gave, and fetches it anew when it is due.
 * Any thread may call the functions that take no part in setting it up. */
#pragma once

#include <pthread.h>

#include "config/config.h"

/* Its strings, and the vault itself, last as long as the process. */
struct vault {
    enum secret_source source;
    const char *name;      /* the credential's, in credsd */
    const char *title;     /* for messages; it never holds a program's reference */
    int64_t route;         /* by whose number the supervisor knows the program */
    bool is_json;          /* the program prints one JSON string */
    int64_t refresh_ms;    /* zero for never */
    struct strings fields; /* of a JSON object, each for some route; "" for the whole secret */

    pthread_mutex_t lock;  /* zeroed at first; guards the rest, and is held during a fetch */
    struct strings values; /* by field */
    int64_t due_ms;        /* for the next fetch */
    int64_t next_renewal_ms;
};

/* Fetches the secret for the first time. */
int vault_fill(struct vault *vault, struct error *err) MUST_CHECK;
/* A copy of a field's value, fetched anew if that is due. `refused` is NULL, or a value that a
 * server has just turned down. If a fetch fails, it warns and keeps the old value. */
char *vault_read(struct vault *vault, size_t field, const char *refused) MUST_CHECK;
