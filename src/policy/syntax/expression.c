/* Cedar's expression grammar, from the tightest construct to the loosest. */
#include "policy/map.h"
#include "policy/syntax/parser.h"

enum {
    PREFIX_OPERATORS_MAX = 4 /* Cedar's own limit */
};

static struct node *binary(struct parser *parser, enum node_kind kind, struct node *left,
                           struct node *right)
{
    struct node *node = parser_node(parser, kind, left->offset);
    return parser_attach(parser, parser_attach(parser, node, left), right);
}

static struct slice parse_identifier(struct lexer *lexer)
{
    if (slice_is_one_of(lexer->token.text, "true false if then else in is like has __cedar"))
        lexer_fail(lexer, lexer->token.offset,
                   "this identifier is reserved and cannot be used: %.*s",
                   SLICE_FORMAT(lexer->token.text));
    return lexer_name(lexer);
}

static struct slice parse_key(struct lexer *lexer)
{
    return lexer->token.kind == TOKEN_STRING ? lexer_string(lexer) : parse_identifier(lexer);
}

/* The opening bracket has been taken. */
static struct node *parse_list(struct parser *parser, struct node *node, const char *closer)
{
    struct lexer *lexer = &parser->lexer;
    for (bool more = !lexer_at(lexer, closer); more; more = lexer_list_continues(lexer, closer))
        parser_attach(parser, node, parse_expression(parser));
    lexer_expect(lexer, closer);
    return node;
}

static struct node *parse_record(struct parser *parser, uint32_t offset)
{
    struct lexer *lexer = &parser->lexer;
    struct node *record = parser_node(parser, NODE_RECORD, offset);
    AUTO_MAP struct map keys = { 0 };
    for (bool more = !lexer_at(lexer, "}"); more; more = lexer_list_continues(lexer, "}")) {
        struct node *field = parser_node(parser, NODE_FIELD, lexer->token.offset);
        field->name = parse_key(lexer);
        if (!map_add_key(&keys, lexer->arena, field->name))
            lexer_fail(lexer, field->offset, "duplicate key `%.*s` in record literal",
                       SLICE_FORMAT(field->name));
        lexer_expect(lexer, ":");
        parser_attach(parser, record, parser_attach(parser, field, parse_expression(parser)));
    }
    lexer_expect(lexer, "}");
    return record;
}

static struct node *parse_arguments(struct parser *parser, struct node *call)
{
    const struct function *function = call->function;
    size_t receivers = call->count;
    parse_list(parser, call, ")");
    if (function && call->count != function->arity)
        lexer_fail(&parser->lexer, call->offset,
                   "call to `%s` requires exactly %zu argument(s), but got %zu", function->name,
                   function->arity - receivers, call->count - receivers);
    return call;
}

static struct node *parse_call(struct parser *parser, struct slice name, uint32_t offset)
{
    const struct function *function = function_find(name);
    bool is_provider = memchr(name.ptr, ':', name.len);
    bool is_constructor = function && !function->method;
    struct node *call =
        parser_node(parser, is_constructor || is_provider ? NODE_FUNCTION : NODE_CALL, offset);
    call->name = name;
    call->function = is_constructor ? function : NULL;
    if (is_provider && !parser->document->provider_call)
        parser->document->provider_call = call;
    return parse_arguments(parser, call);
}

static struct node *parse_named(struct parser *parser)
{
    static const char *const variables[] = { "principal", "action", "resource", "context" };
    struct lexer *lexer = &parser->lexer;
    uint32_t offset = lexer->token.offset;
    struct slice name = lexer_path(lexer, "::");
    if (lexer_at(lexer, "::"))
        return parser_literal(parser, lexer_entity(lexer, name), offset);
    if (slice_is(name, "true") || slice_is(name, "false"))
        return parser_literal(parser, value_of_bool(slice_is(name, "true")), offset);
    for (unsigned i = 0; i < ARRAY_LEN(variables); i++)
        if (slice_is(name, variables[i]))
            return parser_node(parser, NODE_PRINCIPAL + i, offset);
    if (slice_is(name, "temporal") && lexer_at(lexer, "{"))
        return parse_block(parser, offset);
    if (lexer_accept(lexer, "("))
        return parse_call(parser, name, offset);

    if (lexer_fail(lexer, offset, "`%.*s` is not a valid variable", SLICE_FORMAT(name))) {
        struct suggestion suggestion = { .given = name };
        for (size_t i = 0; i < ARRAY_LEN(variables); i++)
            suggestion_offer(&suggestion, slice_of_string(variables[i]));
        report_suggest(lexer->report, &suggestion);
    }
    return parser_node(parser, NODE_CONTEXT, offset);
}

static struct node *parse_primary(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t offset = lexer->token.offset;
    switch (lexer->token.kind) {
    case TOKEN_INTEGER:
        return parser_literal(parser, lexer_integer(lexer, false), offset);
    case TOKEN_STRING:
        return parser_literal(parser, value_of_bytes(VALUE_STRING, lexer_string(lexer)), offset);
    case TOKEN_PARAMETER:
        return parser_take_node(parser, NODE_PARAMETER);
    case TOKEN_NAME:
        return parse_named(parser);
    default:
        break;
    }
    if (lexer_accept(lexer, "["))
        return parse_list(parser, parser_node(parser, NODE_SET, offset), "]");
    if (lexer_accept(lexer, "{"))
        return parse_record(parser, offset);
    if (!lexer_accept(lexer, "("))
        return parser_unexpected(parser, "an expression");
    struct node *inner = parse_expression(parser);
    lexer_expect(lexer, ")");
    return inner;
}

static void parse_method(struct parser *parser, struct node *call)
{
    call->kind = NODE_FUNCTION;
    call->function = function_find(call->name);
    /* A provider's result has methods of its own, and is refused for being a provider's. */
    if (!(call->function && call->function->method) && !parser->document->provider_call &&
        lexer_fail(&parser->lexer, call->offset, "unknown method `%.*s`",
                   SLICE_FORMAT(call->name))) {
        struct suggestion suggestion = { .given = call->name };
        for (const struct function *known = functions; known->name; known++)
            if (known->method)
                suggestion_offer(&suggestion, slice_of_string(known->name));
        report_suggest(parser->lexer.report, &suggestion);
    }
    parse_arguments(parser, call);
}

static struct node *parse_accesses(struct parser *parser, struct node *subject)
{
    struct lexer *lexer = &parser->lexer;
    while (lexer_at(lexer, ".") || lexer_at(lexer, "[")) {
        bool is_index = token_is(lexer_take(lexer), "[");
        struct node *access = parser_node(parser, NODE_ATTRIBUTE, lexer->token.offset);
        access->name = is_index ? lexer_string(lexer) : parse_identifier(lexer);
        subject = parser_attach(parser, access, subject);
        if (is_index)
            lexer_expect(lexer, "]");
        else if (lexer_accept(lexer, "("))
            parse_method(parser, access);
    }
    return subject;
}

static bool at_lone_integer(const struct lexer *lexer)
{
    struct token next = lexer_after(lexer, lexer->token);
    return lexer->token.kind == TOKEN_INTEGER && !token_is(next, ".") && !token_is(next, "[");
}

static struct node *parse_unary(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t offset = lexer->token.offset;
    bool is_minus = lexer_at(lexer, "-");
    int count = 0;
    while (lexer_accept(lexer, is_minus ? "-" : "!"))
        if (++count > PREFIX_OPERATORS_MAX)
            lexer_fail(lexer, offset, "too many occurrences of `%s`", is_minus ? "-" : "!");

    /* The sign belongs to an integer, or the smallest one could not be written. */
    struct node *node;
    if (is_minus && at_lone_integer(lexer)) {
        node = parser_literal(parser, lexer_integer(lexer, true), offset);
        count--;
    } else {
        node = parse_primary(parser);
    }
    node = parse_accesses(parser, node);
    while (count-- > 0)
        node = parser_attach(parser, parser_node(parser, is_minus ? NODE_NEGATE : NODE_NOT, offset),
                             node);
    return node;
}

static struct node *parse_product(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct node *node = parse_unary(parser);
    while (lexer_accept(lexer, "*"))
        node = binary(parser, NODE_MULTIPLY, node, parse_unary(parser));
    if (lexer_at(lexer, "/") || lexer_at(lexer, "%"))
        lexer_fail(lexer, lexer->token.offset, "`%.*s` is not a supported operator",
                   SLICE_FORMAT(lexer->token.text));
    return node;
}

static struct node *parse_sum(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct node *node = parse_product(parser);
    while (lexer_at(lexer, "+") || lexer_at(lexer, "-")) {
        enum node_kind kind = token_is(lexer_take(lexer), "+") ? NODE_ADD : NODE_SUBTRACT;
        node = binary(parser, kind, node, parse_product(parser));
    }
    return node;
}

static void attach_string(struct parser *parser, struct node *node, struct slice text,
                          uint32_t offset)
{
    parser_attach(parser, node, parser_literal(parser, value_of_bytes(VALUE_STRING, text), offset));
}

static struct node *parse_has(struct parser *parser, struct node *node)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t offset = lexer->token.offset;
    bool is_path = lexer->token.kind != TOKEN_STRING;
    attach_string(parser, node, parse_key(lexer), offset);
    while (is_path && lexer_accept(lexer, ".")) {
        if (node->count > NESTING_MAX)
            lexer_fail(lexer, offset, "nesting is deeper than the limit of %d", NESTING_MAX);
        attach_string(parser, node, parse_identifier(lexer), offset);
    }
    return node;
}

static struct node *parse_like(struct parser *parser, struct node *node)
{
    uint32_t offset = parser->lexer.token.offset;
    struct slice *parts;
    size_t count = lexer_pattern(&parser->lexer, &parts);
    for (size_t i = 0; i < count; i++)
        attach_string(parser, node, parts[i], offset);
    return node;
}

static struct node *parse_is(struct parser *parser, struct node *node)
{
    node->name = lexer_path(&parser->lexer, "::");
    return lexer_accept(&parser->lexer, "in") ? parser_attach(parser, node, parse_sum(parser))
                                              : node;
}

static struct node *parse_relation(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct node *left = parse_sum(parser);
    enum node_kind kind = lexer_at(lexer, "in")     ? NODE_IN
                          : lexer_at(lexer, "has")  ? NODE_HAS
                          : lexer_at(lexer, "like") ? NODE_LIKE
                          : lexer_at(lexer, "is")   ? NODE_IS
                                                    : parser_comparison(parser);
    if (kind == NODE_LITERAL)
        return left;
    struct node *node =
        parser_attach(parser, parser_node(parser, kind, lexer_take(lexer).offset), left);
    node = kind == NODE_HAS    ? parse_has(parser, node)
           : kind == NODE_LIKE ? parse_like(parser, node)
           : kind == NODE_IS   ? parse_is(parser, node)
                               : parser_attach(parser, node, parse_sum(parser));
    if (parser_comparison(parser) != NODE_LITERAL)
        lexer_fail(lexer, lexer->token.offset,
                   "multiple relational operators (>, ==, in, etc.) must be used with parentheses "
                   "to make ordering explicit");
    return node;
}

static struct node *parse_conjunction(struct parser *parser)
{
    return parser_chain(parser, parse_relation(parser), "&&", NODE_AND, parse_relation);
}

static struct node *parse_if(struct parser *parser)
{
    struct node *node = parser_node(parser, NODE_IF, lexer_take(&parser->lexer).offset);
    parser_attach(parser, node, parse_expression(parser));
    lexer_expect(&parser->lexer, "then");
    parser_attach(parser, node, parse_expression(parser));
    lexer_expect(&parser->lexer, "else");
    return parser_attach(parser, node, parse_expression(parser));
}

struct node *parse_expression(struct parser *parser)
{
    if (!lexer_enter(&parser->lexer))
        return parser_unexpected(parser, "an expression");
    struct node *node =
        lexer_at(&parser->lexer, "if")
            ? parse_if(parser)
            : parser_chain(parser, parse_conjunction(parser), "||", NODE_OR, parse_conjunction);
    lexer_leave(&parser->lexer);
    return node;
}
