#include "policy/check/names.h"

/* Names are checked even in a branch that can never run. */
static void check_names(const struct validation *validation, const struct node *node)
{
    if (node->kind == NODE_LITERAL && node->value.kind == VALUE_ENTITY)
        check_entity(validation, node, false);
    if (node->kind == NODE_IS)
        check_entity_type(validation, node->name, node->offset, false);
    for (size_t i = 0; i < node->count && node->kind != NODE_TEMPORAL; i++)
        check_names(validation, node->children[i]);
}

/* Returns whether the constraint admits an entity of `type`. */
static bool check_constraint(const struct validation *validation,
                             const struct constraint *constraint, const struct type *type)
{
    if (constraint->type.len > 0)
        check_entity_type(validation, constraint->type, constraint->offset, false);
    if (constraint->count > 0)
        check_names(validation, constraint->entities[0]);
    return (constraint->type.len == 0 || slice_is(constraint->type, type->name)) &&
           (constraint->count == 0 ||
            slice_is(entity_type(constraint->entities[0]->value), type->name));
}

static void check_cedar(const struct validation *validation)
{
    const struct rule *rule = validation->rule;
    bool admits_principal = check_constraint(validation, &rule->principal, &schema_principal_type);
    bool admits_resource = check_constraint(validation, &rule->resource, &schema_resource_type);
    bool awaits_action = false;
    for (size_t i = 0; i < rule->action.count; i++) {
        const struct node *action = rule->action.entities[i];
        check_names(validation, action);
        awaits_action |= type_is_awaited(validation->policy, entity_type(action->value));
    }
    for (size_t i = 0; i < rule->condition_count; i++)
        check_names(validation, rule->conditions[i]);

    struct action_list actions = actions_in_scope(validation);
    if (!admits_principal || !admits_resource || (actions.count == 0 && !awaits_action)) {
        validation_refuse(validation,
                          !admits_principal        ? rule->principal.offset
                          : !admits_resource       ? rule->resource.offset
                          : rule->action.count > 0 ? rule->action.entities[0]->offset
                                                   : rule->action.offset,
                          "unable to find an applicable action given the policy scope constraints");
        return;
    }
    for (size_t i = 0; i < actions.count; i++)
        check_conditions(validation, actions.items[i]);
}

int check_against_schema(const struct policy *policy, struct rule_list rules, struct error *err)
{
    struct report report = { 0 };
    AUTO_ARENA struct arena arena = { 0 };
    struct validation validation = { .policy = policy, .report = &report, .arena = &arena };
    for (size_t i = 0; i < rules.count && report.omitted == 0; i++) {
        validation.rule = rules.rules[i];
        check_cedar(&validation);
        arena_reset(&arena);
    }
    for (size_t i = 0; i < rules.count && report.omitted == 0; i++) {
        validation.rule = rules.rules[i];
        for (size_t j = 0; j < validation.rule->block_count; j++)
            check_block(&validation, validation.rule->blocks[j]);
        arena_reset(&arena);
    }
    if (report.count == 0)
        return 0;
    return policy_refuse(policy, &report,
                         strstr(report.text, "unrecognized action")
                             ? "policy references unknown action: "
                             : "policy fails schema validation: ",
                         "", err);
}
