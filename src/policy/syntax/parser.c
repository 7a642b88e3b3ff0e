#include "policy/syntax/parser.h"

#include "lib/base/text.h"
#include "policy/library.h"
#include "policy/map.h"
#include "policy/syntax/binding.h"

enum {
    MACRO_PARAMETERS_MAX = 64
};

struct node *parser_node(struct parser *parser, enum node_kind kind, uint32_t offset)
{
    return node_new(parser->lexer.arena, kind, offset);
}

struct node *parser_take_node(struct parser *parser, enum node_kind kind)
{
    struct token token = lexer_take(&parser->lexer);
    struct node *node = parser_node(parser, kind, token.offset);
    node->name = token.text;
    return node;
}

struct node *parser_literal(struct parser *parser, struct value value, uint32_t offset)
{
    struct node *node = parser_node(parser, NODE_LITERAL, offset);
    node->value = value;
    return node;
}

struct node *parser_attach(struct parser *parser, struct node *parent, struct node *child)
{
    node_add(parser->lexer.arena, parent, child);
    if (parent->height > TREE_HEIGHT_MAX)
        lexer_fail(&parser->lexer, parent->offset,
                   "a chain of operations is longer than the limit of %d", TREE_HEIGHT_MAX);
    return parent;
}

struct node *parser_unexpected(struct parser *parser, const char *expected)
{
    lexer_fail_unexpected(&parser->lexer, expected);
    return parser_literal(parser, value_of_bool(false), 0);
}

struct node *parser_chain(struct parser *parser, struct node *first, const char *op,
                          enum node_kind kind, struct node *(*operand)(struct parser *))
{
    if (!lexer_at(&parser->lexer, op))
        return first;
    struct node *chain = parser_attach(parser, parser_node(parser, kind, first->offset), first);
    while (lexer_accept(&parser->lexer, op))
        parser_attach(parser, chain, operand(parser));
    return chain;
}

enum node_kind parser_comparison(const struct parser *parser)
{
    static const char *const symbols[] = { "==", "!=", "<", "<=", ">", ">=" };
    for (unsigned i = 0; i < ARRAY_LEN(symbols); i++)
        if (lexer_at(&parser->lexer, symbols[i]))
            return NODE_EQUAL + i;
    return NODE_LITERAL;
}

static struct slice unless_blank(struct slice text)
{
    uint32_t character;
    for (struct slice rest = text; rest.len > 0;)
        if (!text_take_character(&rest, &character) || !character_is_space(character))
            return text;
    return slice_of_string("");
}

static void parse_annotations(struct lexer *lexer, struct rule *rule)
{
    AUTO_MAP struct map seen = { 0 };
    while (lexer_accept(lexer, "@")) {
        uint32_t offset = lexer->token.offset;
        struct slice name = lexer_name(lexer), text = slice_of_string("");
        if (!map_add_key(&seen, lexer->arena, name))
            lexer_fail(lexer, offset, "duplicate annotation: @%.*s", SLICE_FORMAT(name));
        if (lexer_accept(lexer, "(")) {
            text = unless_blank(arena_copy(lexer->arena, lexer_string(lexer)));
            lexer_expect(lexer, ")");
        }
        if (slice_is(name, "id"))
            rule->id = text;
        else if (slice_is(name, "description"))
            rule->description = text;
        else if (slice_is(name, "mask") && text.len == 0)
            rule->marks |= MARK_MASK;
        else if (slice_is(name, "unless_tracked") && text.len == 0)
            rule->marks |= MARK_UNLESS_TRACKED;
        else if (slice_is(name, "ask"))
            rule->marks |= MARK_ASK;
        else if (slice_is(name, "answers"))
            rule->answers = text;
        else if (slice_is(name, "enforcement") && !slice_is(text, "enforce"))
            lexer_fail(
                lexer, offset,
                "Box has no @enforcement for one rule; set `enforcement` in box.toml's [policy]");
    }
}

static void parse_scope_entity(struct parser *parser, struct constraint *constraint, bool is_action)
{
    struct lexer *lexer = &parser->lexer;
    if (!is_action && (lexer_at(lexer, "?principal") || lexer_at(lexer, "?resource"))) {
        struct node *slot = parser_take_node(parser, NODE_PARAMETER);
        if (!parser->document->template_slot)
            parser->document->template_slot = slot;
        return;
    }
    uint32_t offset = lexer->token.offset;
    if (lexer->token.kind != TOKEN_NAME)
        lexer_fail_unexpected(lexer, is_action ? "an action such as `Box::Action::\"fs:read\"`"
                                               : "an entity such as `Box::Agent::\"self\"`");
    struct slice type = lexer_path(lexer, "::");
    struct node *entity = parser_literal(parser, lexer_entity(lexer, type), offset);
    if (is_action && !type_is_action(type))
        lexer_fail(lexer, offset, "expected an entity uid with type `Action` but got `%.*s`",
                   SLICE_FORMAT(type));
    *ARENA_APPEND(lexer->arena, constraint->entities, constraint->count) = entity;
}

static void parse_constraint(struct parser *parser, struct constraint *constraint, bool is_action)
{
    struct lexer *lexer = &parser->lexer;
    if (!is_action && lexer_accept(lexer, "is"))
        constraint->type = lexer_path(lexer, "::");

    if (lexer_accept(lexer, "in"))
        constraint->op = SCOPE_IN;
    else if (constraint->type.len == 0 && lexer_accept(lexer, "=="))
        constraint->op = SCOPE_EQUAL;
    else if (parser_comparison(parser) != NODE_LITERAL || lexer_at(lexer, "is"))
        lexer_fail(lexer, lexer->token.offset, "scope only allows `==` or `in`, found `%.*s`",
                   SLICE_FORMAT(lexer->token.text));

    if (is_action && constraint->op == SCOPE_IN && lexer_accept(lexer, "[")) {
        for (bool more = !lexer_at(lexer, "]"); more; more = lexer_list_continues(lexer, "]"))
            parse_scope_entity(parser, constraint, true);
        lexer_expect(lexer, "]");
    } else if (constraint->op != SCOPE_ANY) {
        parse_scope_entity(parser, constraint, is_action);
    }
}

static void parse_scope(struct parser *parser, struct rule *rule)
{
    struct lexer *lexer = &parser->lexer;
    lexer_expect(lexer, "(");
    for (bool more = !lexer_at(lexer, ")"); more; more = lexer_list_continues(lexer, ")")) {
        struct constraint *constraint = lexer_at(lexer, "principal")  ? &rule->principal
                                        : lexer_at(lexer, "action")   ? &rule->action
                                        : lexer_at(lexer, "resource") ? &rule->resource
                                                                      : NULL;
        if (!constraint) {
            lexer_fail_unexpected(lexer, "`principal`, `action` or `resource`");
            return;
        }
        struct token variable = lexer_take(lexer);
        if (constraint->offset > 0)
            lexer_fail(lexer, variable.offset, "duplicate `%.*s` in scope",
                       SLICE_FORMAT(variable.text));
        constraint->offset = variable.offset;
        parse_constraint(parser, constraint, constraint == &rule->action);
    }
    lexer_expect(lexer, ")");
}

static struct node *parse_clause(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct token keyword = lexer_take(lexer);
    if (!token_is(keyword, "when") && !token_is(keyword, "unless")) {
        lexer_fail(lexer, keyword.offset,
                   "condition keyword must be `when` or `unless`, found `%.*s`",
                   SLICE_FORMAT(keyword.text));
        if (token_is(keyword, "permit") || token_is(keyword, "forbid"))
            report_hint(lexer->report, "the rule before this one lacks its `;`");
    }
    struct node *condition;
    if (lexer_at(lexer, "temporal")) {
        condition = parse_block(parser, lexer_take(lexer).offset);
    } else {
        lexer_accept(lexer, "guardrails");
        lexer_expect(lexer, "{");
        condition = parse_expression(parser);
        lexer_expect(lexer, "}");
    }
    if (token_is(keyword, "when"))
        return condition;
    return parser_attach(parser, parser_node(parser, NODE_NOT, keyword.offset), condition);
}

static void parse_rule(struct parser *parser, struct rule *rule)
{
    struct lexer *lexer = &parser->lexer;
    parse_annotations(lexer, rule);
    rule->name = rule->id.len ? (const char *)rule->id.ptr
                              : arena_take(lexer->arena, string_format("policy_%zu", rule->index));
    rule->offset = lexer->token.offset;
    rule->is_forbid = lexer_accept(lexer, "forbid");
    if (!rule->is_forbid && !lexer_accept(lexer, "permit")) {
        if (lexer->token.kind == TOKEN_NAME)
            lexer_fail(lexer, rule->offset,
                       "policy effect must be `permit` or `forbid`, found `%.*s`",
                       SLICE_FORMAT(lexer->token.text));
        lexer_fail_unexpected(lexer, "`permit` or `forbid`");
    }
    parse_scope(parser, rule);
    while (lexer->token.kind == TOKEN_NAME) {
        struct node *condition = parse_clause(parser);
        *ARENA_APPEND(lexer->arena, rule->conditions, rule->condition_count) = condition;
    }
    if (!lexer_accept(lexer, ";"))
        lexer_fail_unexpected(lexer,
                              "`;` to end the policy, or `when`/`unless` to add a condition");
}

static void parse_parameter(struct lexer *lexer, struct macro *macro)
{
    if (lexer->token.kind != TOKEN_PARAMETER)
        lexer_fail_unexpected(lexer, "parameter");
    struct token token = lexer_take(lexer);
    for (size_t i = 0; i < macro->parameter_count; i++)
        if (slice_equal(macro->parameters[i], token.text))
            lexer_fail(lexer, token.offset, "duplicate parameter `%.*s`", SLICE_FORMAT(token.text));
    if (macro->parameter_count == MACRO_PARAMETERS_MAX)
        lexer_fail(lexer, token.offset, "a macro takes at most %d parameters",
                   MACRO_PARAMETERS_MAX);
    *ARENA_APPEND(lexer->arena, macro->parameters, macro->parameter_count) = token.text;
}

static void parse_macro(struct parser *parser, struct macro *macro)
{
    struct lexer *lexer = &parser->lexer;
    macro->is_temporal = lexer_accept(lexer, "temporal");
    if (!macro->is_temporal && !lexer_accept(lexer, "cedar"))
        lexer_fail_unexpected(lexer, "'cedar' or 'temporal'");
    macro->offset = lexer->token.offset;
    macro->name = lexer_name(lexer);
    lexer_expect(lexer, "(");
    for (bool more = !lexer_at(lexer, ")"); more; more = lexer_accept(lexer, ","))
        parse_parameter(lexer, macro);
    lexer_expect(lexer, ")");
    lexer_expect(lexer, "{");
    macro->body = macro->is_temporal ? parse_temporal_body(parser) : parse_expression(parser);
    lexer_expect(lexer, "}");
    lexer_expect(lexer, ";");
}

static bool parse_text(struct slice source, struct arena *arena, struct document *document,
                       struct report *report)
{
    struct parser parser = { { .source = source, .arena = arena, .report = report }, document };
    for (lexer_start(&parser.lexer, 0); parser.lexer.token.kind != TOKEN_END;) {
        if (lexer_accept(&parser.lexer, "def")) {
            parse_macro(&parser, ARENA_APPEND(arena, document->macros, document->macro_count));
            continue;
        }
        struct rule *rule = ARENA_APPEND(arena, document->rules, document->rule_count);
        rule->index = document->rule_count - 1;
        parse_rule(&parser, rule);
    }
    return !parser.lexer.failed;
}

bool document_parse(struct slice source, struct arena *arena, struct document *document,
                    struct report *report)
{
    struct document library = { 0 };
    if (!parse_text(source, arena, document, report) ||
        !parse_text(slice_of_string(policy_library), arena, &library, report) ||
        !macros_expand(document, &library, arena, report))
        return false;
    for (size_t i = 0; i < document->rule_count; i++)
        for (size_t j = 0; j < document->rules[i].block_count; j++)
            if (!block_bind(document->rules[i].blocks[j], report))
                return false;
    return true;
}
