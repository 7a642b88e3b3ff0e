/* How requests spell each field, and so which literals no request can match. */
#pragma once

#include "policy/policy.h"
#include "policy/request.h"

/* Stands for a pattern's star. No literal holds this byte, since it is not UTF-8. */
#define WILDCARD "\xff"

enum misspelling_kind {
    MISSPELLED_OTHERWISE = 0,
    MISSPELLED_HOME,
    MISSPELLED_LAST_SLASH,
    MISSPELLED_AS_LINK, /* its last name is a link, which only some operations follow */
};

struct misspelling {
    const char *reason; /* the first of them; NULL if the literal can match */
    enum misspelling_kind kind;
    char *text; /* with every mistake corrected; NULL if there is no telling what was meant */
};

/* Judges `text` as a literal for a field of the action's input. The caller frees the result's. */
struct misspelling misspelling_find(const struct policy_source *source, enum action action,
                                    struct slice field, const char *text, bool is_pattern);

/* Whether `text` names the operator's home after a wildcard. */
bool spelling_hides_home(const struct policy_source *source, const char *text);
