/* The places where a rule compares a field of a request or an event with a constant. */
#pragma once

#include "policy/syntax/tree.h"

/* A value is one part. A pattern has a star between each two. */
struct field_test {
    struct slice field;           /* of `input` */
    const struct node *predicate; /* whose event has the field; NULL for the request */
    struct node *const *parts;
    size_t count;
    bool is_pattern;
};

typedef void field_test_visitor(void *context, const struct field_test *test);

/* Visits the tests that `node` itself makes: by `==`, `!=`, `like`, `contains`, or as a predicate.
 */
void field_tests_of(const struct node *node, field_test_visitor *visit, void *context);
/* Visits those of every node of the rule. */
void field_tests_in(const struct rule *rule, field_test_visitor *visit, void *context);

/* Visits those that lie beneath nothing but `&&` and `||`: under a negation, a test is an
 * exception to the rule. */
void field_tests_affirmed(const struct rule *rule, field_test_visitor *visit, void *context);

/* Whether some value can pass both tests. It may say so of patterns that share none. */
bool field_tests_overlap(const struct field_test *a, const struct field_test *b);
