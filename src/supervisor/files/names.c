#include "supervisor/files/names.h"

static pthread_rwlock_t names = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void names_hold(struct caller *caller)
{
    if (!caller->holds_names)
        pthread_rwlock_rdlock(&names);
    caller->holds_names = true;
}

void names_hold_alone(struct caller *caller)
{
    if (!caller->holds_names)
        pthread_rwlock_wrlock(&names);
    caller->holds_names = true;
}

void names_release(struct caller *caller)
{
    if (caller->holds_names)
        pthread_rwlock_unlock(&names);
    caller->holds_names = false;
}
