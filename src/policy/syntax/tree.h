/* The syntax tree of a policy. Cedar expressions and temporal formulas share one kind of node, so
 * that expanding macros and naming rules are one walk each. */
#pragma once

#include "policy/function.h"
#include "policy/value.h"

enum {
    NESTING_MAX = 200,      /* of brackets and prefix operators, as written */
    TREE_HEIGHT_MAX = 1000, /* after expansion; bounds every recursive walk */
    BLOCK_VARIABLES_MAX = 64,
    BLOCK_NODES_MAX = 4096,
};

/* Each comment lists the node's children. */
enum node_kind {
    NODE_LITERAL,
    NODE_PRINCIPAL,
    NODE_ACTION,
    NODE_RESOURCE,
    NODE_CONTEXT,
    NODE_IF,
    NODE_AND, /* two or more */
    NODE_OR,
    NODE_NOT,
    NODE_NEGATE,
    NODE_EQUAL,
    NODE_NOT_EQUAL,
    NODE_LESS,
    NODE_LESS_EQUAL,
    NODE_GREATER,
    NODE_GREATER_EQUAL,
    NODE_ADD,
    NODE_SUBTRACT,
    NODE_MULTIPLY,
    NODE_IN,
    NODE_HAS,       /* the subject, then a literal for each name of the path */
    NODE_LIKE,      /* the subject, then the literals that the stars separate */
    NODE_IS,        /* the subject, and what it must be `in`, if given; `name` is the type */
    NODE_ATTRIBUTE, /* the subject */
    NODE_SET,
    NODE_RECORD,   /* fields */
    NODE_FIELD,    /* its value; in a predicate `name` is a dotted path */
    NODE_FUNCTION, /* arguments */
    NODE_TEMPORAL, /* the formula */

    NODE_PREDICATE,   /* fields; `value` is the action and `name` the kind of event */
    NODE_TIMEPOINT,   /* a variable */
    NODE_FORMERLY,    /* window, operand */
    NODE_PREVIOUS,    /* window, operand */
    NODE_SINCE,       /* window, right side, left side */
    NODE_EXISTS,      /* body, declaration */
    NODE_COUNT,       /* body, declarations */
    NODE_SUM,         /* body, declarations, the summed variable */
    NODE_DECLARATION, /* a variable; `name` is the type */
    NODE_VARIABLE,
    NODE_WILDCARD,
    NODE_WINDOW, /* `value` is in seconds and `name` as written */

    /* Expansion leaves none of these. */
    NODE_CALL, /* arguments */
    NODE_PARAMETER,
    NODE_FRESH,
    NODE_REFINEMENT, /* a parameter, then fields to add to its predicate */
};

struct node {
    enum node_kind kind;
    uint32_t offset; /* in the source */
    uint32_t height;
    uint32_t slot; /* of a variable in its block, or of a path in its policy */
    struct node **children;
    size_t count;
    struct slice name;
    struct value value; /* of a literal, or of a constant expression once compiled */
    union {
        const struct function *function;
        const struct step *plan; /* of a compiled NODE_TEMPORAL */
    };
};

enum scope_operator {
    SCOPE_ANY,
    SCOPE_EQUAL,
    SCOPE_IN
};

struct constraint {
    enum scope_operator op;
    struct node **entities; /* literals; only `action in [...]` has other than one */
    size_t count;
    struct slice type; /* of `is`, or empty */
    uint32_t offset;
};

/* Annotations that soften a forbid. */
enum rule_mark {
    MARK_MASK = 1,           /* a read may be answered with a copy that holds no secret */
    MARK_UNLESS_TRACKED = 2, /* it yields for a file whose content the workload could have anyway */
    MARK_ASK = 4,            /* the operator may lift it, or a permit that `answers` it */
};

struct rule {
    size_t index;
    uint32_t offset;
    bool is_forbid;
    unsigned marks;
    const char *name; /* the id, or else policy_<index> */
    struct slice id;  /* empty if absent or blank, as is `description`; a NUL follows each */
    struct slice description;
    struct slice answers; /* the id of a forbid */
    struct constraint principal, action, resource;
    struct node **conditions; /* `unless` is a NODE_NOT */
    size_t condition_count;
    struct node **blocks; /* every NODE_TEMPORAL, once macros are expanded */
    size_t block_count;
    bool names_server; /* some MCP server's action or type; set when it is compiled */
};

struct macro {
    struct slice name;
    uint32_t offset;
    bool is_temporal;
    struct slice *parameters;
    size_t parameter_count;
    struct node *body;
};

struct document {
    struct rule *rules;
    size_t rule_count;
    struct macro *macros;
    size_t macro_count;
    const struct node *provider_call; /* the first of each, which Box refuses */
    const struct node *template_slot;
};

struct node *node_new(struct arena *arena, enum node_kind kind, uint32_t offset);
void node_add(struct arena *arena, struct node *parent, struct node *child);

static inline bool node_is_comparison(const struct node *node)
{
    return node->kind >= NODE_EQUAL && node->kind <= NODE_GREATER_EQUAL;
}

/* For one of the four comparisons that order their sides. */
static inline bool ordering_holds(enum node_kind kind, int64_t a, int64_t b)
{
    return kind == NODE_LESS         ? a < b
           : kind == NODE_LESS_EQUAL ? a <= b
           : kind == NODE_GREATER    ? a > b
                                     : a >= b;
}

static inline bool node_is_aggregate(const struct node *node)
{
    return node->kind == NODE_COUNT || node->kind == NODE_SUM;
}

static inline bool node_is_past_operator(const struct node *node)
{
    return node->kind >= NODE_FORMERLY && node->kind <= NODE_SINCE;
}

/* `context.input` */
static inline bool node_is_input(const struct node *node)
{
    return node->kind == NODE_ATTRIBUTE && node->children[0]->kind == NODE_CONTEXT &&
           slice_is(node->name, "input");
}

/* `context.input.<name>` */
static inline bool node_is_input_field(const struct node *node)
{
    return node->kind == NODE_ATTRIBUTE && node_is_input(node->children[0]);
}

/* For a part of a temporal formula. A call or parameter is neither until it is expanded. */
bool node_is_condition(const struct node *node);
bool node_is_term(const struct node *node);

/* The declarations of an `exists` or an aggregate are its children 1 to this number. */
static inline size_t node_declaration_count(const struct node *node)
{
    return node->count - (node->kind == NODE_SUM ? 2 : 1);
}

/* Whether it reads `context.input.role`, tests for it or matches it in an event. */
bool node_is_of_role(const struct node *node);

/* Whether two trees say the same. */
bool node_equal(const struct node *a, const struct node *b);
/* Whether `test` accepts `node` or anything beneath it. */
bool node_contains(const struct node *node, bool (*test)(const struct node *));

bool nodes_contain(struct node *const *nodes, size_t count, bool (*test)(const struct node *));

/* Whether the rule's scope has that entity among its actions. */
bool rule_names_action(const struct rule *rule, struct value action);

/* Appends a text that is the same for two rules exactly when they differ only in layout, comments,
 * annotations, the order of their scope, or the names of macros and variables. The history stores
 * it, so changing its form resets every rule. */
void rule_append_canonical(const struct rule *rule, struct buffer *out);
/* `rule @id("x")`, or `the permit rule with no @id`. */
void rule_append_label(const struct rule *rule, struct buffer *out);
