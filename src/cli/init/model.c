/* The agent's providers: where its model is, and which key the gateway adds. */
#include "cli/init/plan.h"
#include "cli/init/template.h"
#include "config/reader.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/wire/gateway.h"

/* What an agent holds in place of a key, where the gateway's own placeholder will not do. */
#define STAND_IN_KEY "held-by-the-box"

static bool is_turned_on(const char *variable)
{
    const char *value = operator_variable(variable);
    return value && !text_equal(value, "0") && strcasecmp(value, "false") != 0;
}

static bool applies(const struct toml_node *provider)
{
    FOR_EACH_CHILD(variable, table_get(provider, "when"))
        if (!is_turned_on(variable->string))
            return false;
    return true;
}

static struct model_key first_set(const struct toml_node *keys)
{
    FOR_EACH_CHILD(key, keys)
        if (operator_variable(key->key))
            return (struct model_key){ key->key, key->string };
    return (struct model_key){ 0 };
}

static void choose_keys(struct model *model, const struct strings *values)
{
    const struct toml_node *keys = table_get(model->provider, "keys");
    model->key = first_set(keys);
    if (!model->key.variable)
        model->aws_profile =
            template_expand_first(table_get(model->provider, "aws_profile"), values);
    if (!model->key.variable && !model->aws_profile && keys && keys->count > 0)
        model->key = (struct model_key){ keys->children[0].key, keys->children[0].string };
    struct model_key second = first_set(table_get(model->provider, "second_keys"));
    if (model->key.variable && second.variable && strcasecmp(second.header, model->key.header) != 0)
        model->second_key = second;
}

/* In the box, `localhost` is the box's own. Over TLS the name must stay, for the certificate. */
static void rename_loopback(struct endpoint *endpoint)
{
    if (!endpoint->is_local || endpoint->uses_tls)
        return;
    string_replace(&endpoint->url, string_format("http://" HOST_LOOPBACK_NAME ":%u%s",
                                                 endpoint->port, endpoint->path));
    string_replace(&endpoint->host, string_copy(HOST_LOOPBACK_NAME));
    endpoint->is_local = false;
}

static int read_url(const struct plan *plan, struct model *model, const struct strings *values,
                    struct error *err)
{
    FOR_EACH_CHILD(node, table_get(model->provider, "url")) {
        const char *template = node->string;
        AUTO_FREE char *url = template_expand(template, values);
        if (!url)
            continue;
        const char *variable = strstr(template, "${");
        AUTO_FREE char *origin = variable ? string_copy_n(&variable[2], strcspn(&variable[2], "}"))
                                          : string_format("the `url` in %s", plan->agent.file);
        int r = endpoint_parse(&model->endpoint, origin, url, err);
        if (r == 0)
            rename_loopback(&model->endpoint);
        return r;
    }
    return error_set(err, -EINVAL, "`[provider.%s]` in %s has no `url` whose variables are set",
                     model->provider->key, plan->agent.file);
}

/* The gateway could not tell which key is meant. */
static const struct model *find_overlap(const struct plan *plan, const struct model *model)
{
    const struct endpoint *a = &model->endpoint;
    for (const struct model *other = plan->models; other != model; other++) {
        const struct endpoint *b = &other->endpoint;
        if (text_equal(a->host, b->host) && a->port == b->port && path_overlaps(a->path, b->path))
            return other;
    }
    return NULL;
}

static int add_model(struct plan *plan, const struct toml_node *provider,
                     const struct strings *values, struct error *err)
{
    const char *refusal = table_string(provider, "refusal", NULL);
    if (refusal)
        return error_set(err, -ENOTSUP, "%s", refusal);
    struct model *model = ARRAY_APPEND(plan->models, plan->model_count);
    model->provider = provider;
    int r = read_url(plan, model, values, err);
    if (r < 0)
        return r;
    const struct model *other = find_overlap(plan, model);
    if (other) {
        plan_warn(plan, "%s shares its URL with %s, whose key is the one that is sent",
                  provider->key, other->provider->key);
        return 0;
    }
    choose_keys(model, values);
    bool has_key = model->key.variable && operator_variable(model->key.variable);
    /* A model on the user's own machine often needs none. */
    model->gets_key = model->endpoint.uses_tls
                          ? model->key.variable || model->aws_profile
                          : has_key && text_equal(model->endpoint.host, HOST_LOOPBACK_NAME);
    const char *variables[] = { model->key.variable, model->second_key.variable };
    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        if (variables[i] && (!model->gets_key || table_flag(provider, "stand_in")))
            strings_assign(&plan->env, variables[i], STAND_IN_KEY);
    if (!model->gets_key && (has_key || model->aws_profile))
        plan_warn(plan, "%s is plain HTTP, over which Box sends no key; use https if it needs one",
                  model->endpoint.url);
    return 0;
}

int plan_models(struct plan *plan, const struct strings *values, struct error *err)
{
    int r = 0;
    FOR_EACH_CHILD(provider, table_get(&plan->agent.root, "provider")) {
        bool may_join =
            table_flag(&plan->agent.root, "every_provider") && table_get(provider, "when");
        if (r == 0 && applies(provider) && (plan->model_count == 0 || may_join))
            r = add_model(plan, provider, values, err);
    }
    return r;
}

const struct model *plan_find_missing_key(const struct plan *plan)
{
    for (size_t i = 0; i < plan->model_count; i++) {
        const struct model *model = &plan->models[i];
        if (model->gets_key && model->key.variable && !operator_variable(model->key.variable))
            return model;
    }
    return NULL;
}
