#include "policy/map.h"
#include "policy/syntax/parser.h"

enum {
    EXPANSION_NODES_MAX = 500000
};

/* What a node's parent needs it to be. */
enum position {
    POSITION_CEDAR,
    POSITION_CONDITION,
    POSITION_TERM,
    POSITION_WINDOW,
    POSITION_BINDER,
    POSITION_ARGUMENT, /* of a temporal macro: checked where it is used */
};

struct macro_definition {
    struct map_entry entry;
    const struct macro *macro;
};

struct expander {
    struct map definitions;
    struct document *document;
    const struct document *library;
    struct arena *arena;
    struct report *report;
    size_t nodes_made;
    size_t calls_made;
};

struct instance {
    const struct macro *macro;
    const struct node *call;
    size_t serial;
};

static enum position child_position(const struct node *parent, size_t index, enum position own)
{
    if (parent->kind == NODE_TEMPORAL)
        return POSITION_CONDITION;
    if (own == POSITION_CEDAR)
        return POSITION_CEDAR;
    if (node_is_past_operator(parent))
        return index == 0 ? POSITION_WINDOW : POSITION_CONDITION;
    switch (parent->kind) {
    case NODE_CALL:
        return POSITION_ARGUMENT;
    case NODE_AND:
    case NODE_NOT:
        return POSITION_CONDITION;
    case NODE_EXISTS:
    case NODE_COUNT:
    case NODE_SUM:
        return index == 0 ? POSITION_CONDITION : POSITION_BINDER;
    case NODE_DECLARATION:
    case NODE_TIMEPOINT:
        return POSITION_BINDER;
    case NODE_REFINEMENT:
        return index == 0 ? POSITION_CONDITION : POSITION_TERM;
    default:
        return POSITION_TERM;
    }
}

static bool suits(const struct node *node, enum position position)
{
    switch (position) {
    case POSITION_CONDITION:
        return node_is_condition(node);
    case POSITION_TERM:
        return node_is_term(node);
    case POSITION_WINDOW:
        return node->kind == NODE_WINDOW;
    case POSITION_BINDER:
        return node->kind == NODE_VARIABLE;
    default:
        return true;
    }
}

static size_t parameter_index(const struct macro *macro, struct slice name)
{
    size_t index = 0;
    while (index < macro->parameter_count && !slice_equal(macro->parameters[index], name))
        index++;
    return index;
}

static void check_body(const struct macro *macro, const struct node *node, struct report *report)
{
    const char *kind = macro->is_temporal ? "temporal" : "cedar";
    if (node->kind == NODE_CALL)
        report_add(report, node->offset, "in `def %s` body: macro-in-macro is not supported", kind);
    else if (node->kind == NODE_TEMPORAL)
        report_add(report, node->offset,
                   "in `def cedar` body: a temporal block is not allowed in a macro; lift the "
                   "block to the call site instead");
    else if (node->kind == NODE_PARAMETER &&
             parameter_index(macro, node->name) == macro->parameter_count)
        report_add(report, node->offset,
                   "in `def %s` body: `%.*s` does not name a declared parameter", kind,
                   SLICE_FORMAT(node->name));
    for (size_t i = 0; i < node->count && report->count == 0; i++)
        check_body(macro, node->children[i], report);
}

/* Returns false if the name is taken. */
static bool define(struct expander *expander, const struct macro *macro)
{
    if (map_find(&expander->definitions, macro->name))
        return false;
    struct macro_definition *definition = ARENA_NEW(expander->arena, struct macro_definition);
    definition->macro = macro;
    map_insert(&expander->definitions, &definition->entry, macro->name);
    return true;
}

static void collect_definitions(struct expander *expander)
{
    struct report *report = expander->report;
    for (size_t i = 0; i < expander->document->macro_count && report->count == 0; i++) {
        const struct macro *macro = &expander->document->macros[i];
        if (slice_is_one_of(macro->name, "decimal datetime duration ip let in where for sum count "
                                         "tp formerly previous since true false"))
            report_add(report, macro->offset,
                       "macro name `%.*s` is reserved (built-in or keyword); pick a different name",
                       SLICE_FORMAT(macro->name));
        else if (!define(expander, macro))
            report_add(report, macro->offset, "duplicate macro definition `%.*s`",
                       SLICE_FORMAT(macro->name));
        else
            check_body(macro, macro->body, report);
    }
    for (size_t i = 0; i < expander->library->macro_count; i++)
        define(expander, &expander->library->macros[i]);
}

static bool check_height(struct expander *expander, const struct node *node)
{
    if (node->height > TREE_HEIGHT_MAX)
        report_add(expander->report, node->offset,
                   "after macro expansion, nesting is deeper than the limit of %d",
                   TREE_HEIGHT_MAX);
    return node->height <= TREE_HEIGHT_MAX;
}

/* A childless copy, or NULL past the limit. */
static struct node *clone(struct expander *expander, const struct node *node, uint32_t offset)
{
    if (++expander->nodes_made > EXPANSION_NODES_MAX)
        return report_refusal(expander->report, offset,
                              "macros expand to more than the limit of %d nodes",
                              EXPANSION_NODES_MAX);
    struct node *copy = node_new(expander->arena, node->kind, offset);
    copy->name = node->name;
    copy->value = node->value;
    copy->function = node->function;
    return copy;
}

static struct node *copy_tree(struct expander *expander, const struct node *node)
{
    struct node *copy = clone(expander, node, node->offset);
    for (size_t i = 0; copy && i < node->count; i++) {
        struct node *child = copy_tree(expander, node->children[i]);
        if (!child)
            return NULL;
        node_add(expander->arena, copy, child);
    }
    return copy;
}

static struct node *substitute(struct expander *expander, const struct instance *instance,
                               struct slice name, enum position position)
{
    static const char *const needs[][2] = {
        [POSITION_CONDITION] = { "condition", "a temporal condition" },
        [POSITION_TERM] = { "term", "a term" },
        [POSITION_WINDOW] = { "window", "a duration such as `10m`" },
        [POSITION_BINDER] = { "binder", "a single identifier" },
    };
    const struct node *argument = instance->call->children[parameter_index(instance->macro, name)];
    if (suits(argument, position))
        return copy_tree(expander, argument);
    return report_refusal(
        expander->report, argument->offset,
        "parameter `%.*s` is used in a %s position, so the call-site argument must be %s",
        SLICE_FORMAT(name), needs[position][0], needs[position][1]);
}

static struct node *refine(struct expander *expander, const struct node *refinement)
{
    struct node *predicate = refinement->children[0];
    if (predicate->kind != NODE_PREDICATE)
        return report_refusal(expander->report, predicate->offset,
                              "field patterns can be added only to a single predicate");
    for (size_t i = 1; i < refinement->count; i++)
        node_add(expander->arena, predicate, refinement->children[i]);
    return predicate;
}

/* What comes from the body is placed at the call, since the library's text is in no file. */
static struct node *instantiate(struct expander *expander, const struct instance *instance,
                                const struct node *node, enum position position)
{
    if (node->kind == NODE_PARAMETER)
        return substitute(expander, instance, node->name, position);
    struct node *copy = clone(expander, node, instance->call->offset);
    if (!copy)
        return NULL;
    if (node->kind == NODE_FRESH) {
        copy->kind = NODE_VARIABLE;
        AUTO_FREE char *name =
            string_format("%.*s#%zu", SLICE_FORMAT(node->name), instance->serial);
        copy->name = arena_copy(expander->arena, slice_of_string(name));
    }
    for (size_t i = 0; i < node->count; i++) {
        struct node *child =
            instantiate(expander, instance, node->children[i], child_position(node, i, position));
        if (!child)
            return NULL;
        node_add(expander->arena, copy, child);
    }
    if (!check_height(expander, copy))
        return NULL;
    return node->kind == NODE_REFINEMENT ? refine(expander, copy) : copy;
}

static void report_unknown(struct expander *expander, const struct node *call, bool is_cedar)
{
    if (is_cedar)
        report_add(
            expander->report, call->offset,
            "unknown function or macro `%.*s` (not a Cedar built-in and not a declared macro)",
            SLICE_FORMAT(call->name));
    else
        report_add(expander->report, call->offset,
                   "unknown macro `%.*s` (no declared `def temporal`)", SLICE_FORMAT(call->name));
    struct suggestion suggestion = { .given = call->name };
    for (size_t i = 0; i < expander->document->macro_count; i++)
        suggestion_offer(&suggestion, expander->document->macros[i].name);
    for (size_t i = 0; !is_cedar && i < expander->library->macro_count; i++)
        suggestion_offer(&suggestion, expander->library->macros[i].name);
    report_suggest(expander->report, &suggestion);
}

static const struct macro *find_callee(struct expander *expander, const struct node *call,
                                       enum position position)
{
    const struct macro_definition *definition = map_find(&expander->definitions, call->name);
    bool is_cedar = position == POSITION_CEDAR;
    if (!definition) {
        report_unknown(expander, call, is_cedar);
        return NULL;
    }
    const struct macro *macro = definition->macro;
    if (macro->is_temporal == is_cedar)
        return report_refusal(expander->report, call->offset,
                              "macro `%.*s` is a %s macro and cannot be called in a %s position",
                              SLICE_FORMAT(call->name), is_cedar ? "temporal" : "cedar",
                              is_cedar ? "cedar expression" : "temporal condition");
    if (call->count != macro->parameter_count)
        return report_refusal(expander->report, call->offset,
                              "macro `%.*s` expects %zu argument(s), got %zu",
                              SLICE_FORMAT(call->name), macro->parameter_count, call->count);
    return macro;
}

static struct node *expand_call(struct expander *expander, const struct macro *macro,
                                const struct node *call, enum position position)
{
    struct instance instance = { macro, call, ++expander->calls_made };
    struct node *result = instantiate(expander, &instance, macro->body,
                                      macro->is_temporal ? POSITION_ARGUMENT : POSITION_CEDAR);
    if (!result || suits(result, position))
        return result;
    return report_refusal(
        expander->report, call->offset, "macro `%.*s` is %s", SLICE_FORMAT(call->name),
        position == POSITION_TERM
            ? "a condition macro and cannot be called as a side of a comparison"
            : "an aggregation macro and must be called as a side of a comparison");
}

/* Works in place, arguments first. Returns what replaces `node`, or NULL after a mistake. */
static struct node *expand(struct expander *expander, struct node *node, enum position position)
{
    if (node->kind == NODE_FRESH)
        return report_refusal(expander->report, node->offset, "stray macro binder reference `%.*s`",
                              SLICE_FORMAT(node->name));
    if (node->kind == NODE_PARAMETER)
        return report_refusal(expander->report, node->offset,
                              "stray macro parameter reference `%.*s` outside a macro body",
                              SLICE_FORMAT(node->name));
    const struct macro *macro = NULL;
    if (node->kind == NODE_CALL && !(macro = find_callee(expander, node, position)))
        return NULL;
    for (size_t i = 0; i < node->count; i++) {
        struct node *child = expand(expander, node->children[i], child_position(node, i, position));
        if (!child)
            return NULL;
        node->children[i] = child;
        if (child->height >= node->height)
            node->height = child->height + 1;
    }
    if (macro)
        return expand_call(expander, macro, node, position);
    return check_height(expander, node) ? node : NULL;
}

static void collect_blocks(struct arena *arena, struct rule *rule, struct node *node)
{
    if (node->kind == NODE_TEMPORAL) {
        *ARENA_APPEND(arena, rule->blocks, rule->block_count) = node;
        return;
    }
    for (size_t i = 0; i < node->count; i++)
        collect_blocks(arena, rule, node->children[i]);
}

bool macros_expand(struct document *document, const struct document *library, struct arena *arena,
                   struct report *report)
{
    struct expander expander = {
        .document = document, .library = library, .arena = arena, .report = report
    };
    collect_definitions(&expander);
    for (size_t i = 0; i < document->rule_count; i++) {
        struct rule *rule = &document->rules[i];
        for (size_t j = 0; j < rule->condition_count && report->count == 0; j++)
            if ((rule->conditions[j] = expand(&expander, rule->conditions[j], POSITION_CEDAR)))
                collect_blocks(arena, rule, rule->conditions[j]);
    }
    map_done(&expander.definitions);
    return report->count == 0;
}
