#include "unit.h"

#include "mcp/tool_types.h"
#include "policy/catalog.h"
#include "quotes.h"

static int add_page(struct listing *listing, const char *result, struct error *err)
{
    AUTO_FREE char *text = requote(result);
    struct frame reply = { .text = slice_of_string(text), .result = slice_of_string(text) };
    return listing_add_page(listing, &reply, err);
}

static int build(const char *result, struct catalog **ret, struct error *err)
{
    AUTO_LISTING struct listing listing = { 0 };
    assert_int_equal(add_page(&listing, result, err), 0);
    AUTO_BUFFER struct buffer bytes = buffer_with_limit(MIB);
    int r = tool_types_build(&listing, &bytes, err);
    *ret = catalog_read("my-server", buffer_slice(&bytes));
    assert_null(catalog_read("my-server", slice_of(bytes.data, bytes.len - 1)));
    return r;
}

static const struct type *input_of(const struct catalog *catalog)
{
    return catalog->tools[0]->context->attributes[0].type;
}

static void maps_each_kind_of_schema(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "{'type':'string','enum':['a']}", "String" },
        { "{'type':'boolean'}", "Bool" },
        { "{'type':'number','maximum':1e999}", "Long" },
        { "{'type':['null','integer']}", "Long" },
        { "{'type':'string','format':'date-time'}", "datetime" },
        { "{'type':'string','format':'ipv6'}", "ipaddr" },
        { "{'type':'string','format':'uri'}", "String" },
        { "{'type':'array','items':{'type':'string'}}", "Set<String>" },
        { "{'type':'array'}", "Set<my_server::Unknown>" },
        { "{'type':'object'}", "{}" },
        { "{'type':'object','properties':{'b':true,'a':{'type':'float'}},'required':['a','c',1]}",
          "{ 'a': Long, 'b'?: my_server::Unknown }" },
        { "{'type':['string','integer']}", "{ 'typeChoice0'?: String, 'typeChoice1'?: Long }" },
        { "{'anyOf':[{'type':'null'},{'type':'string'}]}", "{ 'typeChoice1'?: String }" },
        { "{'oneOf':[{'$ref':'#/$defs/Own'}]}", "{ 'typeChoice0'?: Bool }" },
        { "{'$ref':'#/$defs/Shared'}", "Long" },
        { "{'$ref':'#/$defs/Tree'}", "Set<my_server::Unknown>" },
        { "{'$ref':'#/$defs/Missing'}", "my_server::Unknown" },
        { "{'$ref':'#/properties/x'}", "my_server::Unknown" },
        { "{'enum':['a']}", "my_server::Unknown" },
        { "{'type':7}", "my_server::Unknown" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *result = string_format(
            "{'$defs':{'Own':{'type':'string'},'Shared':{'type':'integer'}},'tools':[{'name':'t',"
            "'inputSchema':{'properties':{'x':%s},'$defs':{'Own':{'type':'boolean'},"
            "'Tree':{'type':'array','items':{'$ref':'#/$defs/Tree'}}}}}]}",
            cases[i][0]);
        struct catalog *catalog;
        struct error err;
        assert_int_equal(build(result, &catalog, &err), 0);
        AUTO_BUFFER struct buffer text = buffer_with_limit(KIB);
        type_append(&text, input_of(catalog)->attributes[0].type);
        AUTO_FREE char *expected = requote(cases[i][1]);
        assert_string_equal(buffer_string(&text), expected);
        catalog_free(catalog);
    }
}

static int height_of(const struct type *type)
{
    const struct type *inner =
        type->attribute_count ? type->attributes[type->attribute_count - 1].type : type->element;
    return 1 + (inner ? height_of(inner) : 0);
}

/* Unfolded, this has 2^30 parts; and its last member uses the definitions from far down. */
static void shares_definitions_and_bounds_depth(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer result = buffer_with_limit(MIB);
    buffer_append_string(&result, "{'$defs':{");
    for (int i = 0; i < 100; i++)
        buffer_printf(&result,
                      "%s'D%d':{'type':'object','properties':{'a':{'$ref':'#/$defs/D%d'},"
                      "'b':{'$ref':'#/$defs/D%d'}}}",
                      i ? "," : "", i, i + 1, i + 1);
    buffer_append_string(&result, "},'tools':[{'name':'t','inputSchema':{'properties':{"
                                  "'a':{'$ref':'#/$defs/D0'},'z':");
    for (int i = 0; i < 50; i++)
        buffer_append_string(&result, "{'type':'array','items':");
    buffer_append_string(&result, "{'$ref':'#/$defs/D0'}");
    for (int i = 0; i < 50; i++)
        buffer_append_string(&result, "}");
    buffer_append_string(&result, "}}}]}");
    struct catalog *catalog;
    struct error err;
    assert_int_equal(build(buffer_string(&result), &catalog, &err), 0);
    assert_in_range(height_of(input_of(catalog)->attributes[0].type), 30, TYPE_DEPTH_MAX - 1);
    assert_in_range(height_of(input_of(catalog)), 50, TYPE_DEPTH_MAX);
    catalog_free(catalog);
}

static void refuses_bad_pages(void **state)
{
    (void)state;
    static const char first[] = "{'tools':[{'name':'a'}],'$defs':{'D':true},'nextCursor':'1'}";
    static const char *const cases[][2] = {
        { "{'tools':[{'name':'b','description':'\\ud83d'}],'$defs':{'D':true},'nextCursor':null}",
          "" },
        { "{}", "no `result.tools`" },
        { "{'tools':[{'name':''}]}", "no name" },
        { "{'tools':[{'name':'a'}]}", "listed twice" },
        { "{'tools':[{'name':'b','name':'c'}]}", "duplicate key" },
        { "{'tools':[],'nextCursor':'1'}", "repeated" },
        { "{'tools':[],'nextCursor':2}", "not a string" },
        { "{'tools':[],'$defs':{'D':false}}", "differently" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_LISTING struct listing listing = { 0 };
        struct error err = { 0 };
        assert_int_equal(add_page(&listing, first, &err), 0);
        assert_int_equal(add_page(&listing, cases[i][0], &err), i == 0 ? 0 : -EBADMSG);
        assert_non_null(strstr(err.text, cases[i][1]));
    }
}

static void limits_pages_and_bytes(void **state)
{
    (void)state;
    AUTO_LISTING struct listing many = { 0 }, large = { 0 };
    struct error err;
    for (int page = 1; page <= LISTING_PAGES_MAX; page++) {
        AUTO_FREE char *result = string_format("{'tools':[],'nextCursor':'%d'}", page);
        assert_int_equal(add_page(&many, result, &err), page < LISTING_PAGES_MAX ? 0 : -E2BIG);
    }
    for (int page = 1; page <= 2; page++) {
        AUTO_FREE char *result =
            string_format("{'tools':[],%*s'nextCursor':'%d'}", LISTING_BYTES_MAX / 2, "", page);
        assert_int_equal(add_page(&large, result, &err), page == 1 ? 0 : -E2BIG);
    }
}

static void refuses_names_that_cedar_cannot_tell_apart(void **state)
{
    (void)state;
    static const char *const lists[] = { "a-b a.c box", "a-b a.b", "1a _1a", "Box", "if" };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        AUTO_STRINGS struct strings names = { 0 };
        strings_split(&names, lists[i], ' ');
        struct error err;
        assert_int_equal(catalog_check_namespaces(&names, &err) == 0, i == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_each_kind_of_schema),
        cmocka_unit_test(shares_definitions_and_bounds_depth),
        cmocka_unit_test(refuses_bad_pages),
        cmocka_unit_test(limits_pages_and_bytes),
        cmocka_unit_test(refuses_names_that_cedar_cannot_tell_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
