#include <stdio.h>
#include <string.h>

#include "lib/base/path.h"
#include "lib/view/view.h"
#include "unit.h"

enum {
    READ = ACCESS_STAT | ACCESS_LIST | ACCESS_READ,
    WRITE = ACCESS_STAT | ACCESS_WRITE,
};

static struct region *add(struct view *view, const char *path, enum region_kind kind,
                          unsigned access)
{
    view_add(view,
             (struct region){
                 .path = (char *)path, .kind = kind, .is_directory = true, .access = access });
    return &view->regions[view->count - 1];
}

static unsigned next_random(unsigned *state)
{
    *state = *state * 1103515245 + 12345;
    return *state >> 16;
}

/* The names sort on both sides of '/', and some start with others. */
static void random_path(unsigned *state, char path[static 32])
{
    static const char *const names[] = { "a", "a-", "a.b", "ab", "b" };
    size_t len = 0;
    for (unsigned depth = 1 + next_random(state) % 4; depth > 0; depth--)
        len += (size_t)snprintf(path + len, 32 - len, "/%s",
                                names[next_random(state) % ARRAY_LEN(names)]);
}

static void lookups_agree_with_a_plain_scan(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= 200; seed++) {
        AUTO_VIEW struct view view = { 0 };
        unsigned random = seed;
        char path[32];
        for (unsigned i = 0; i < seed % 40; i++) {
            random_path(&random, path);
            add(&view, path, REGION_EMPTY, ACCESS_STAT);
        }
        view_finish(&view, LANDLOCK_ABI_UNIX);
        for (int i = 0; i < 100; i++) {
            random_path(&random, path);
            const struct region *innermost = NULL;
            bool has_beneath = false;
            for (const struct region *each = view.regions; each != view.regions + view.count;
                 each++) {
                if (path_is_within(path, each->path) &&
                    (!innermost || strlen(each->path) > strlen(innermost->path)))
                    innermost = each;
                has_beneath |= path_is_beneath(each->path, path);
            }
            assert_ptr_equal(view_find(&view, path), innermost);
            assert_int_equal(view_has_region_beneath(&view, path), has_beneath);
        }
    }
}

static void nested_grants_add_up_and_need_no_mediator(void **state)
{
    (void)state;
    AUTO_VIEW struct view view = { 0 };
    add(&view, "/p/out", REGION_HOST, WRITE);
    add(&view, "/p", REGION_HOST, READ);
    view_finish(&view, LANDLOCK_ABI_UNIX);
    assert_int_equal(view_find(&view, "/p/out/x")->access, READ | WRITE);
    assert_int_equal(view_find(&view, "/p/x")->access, READ);
    assert_false(view.mediates_paths);
    assert_false(view.mediates_connect);
}

static void old_kernels_mediate_connect(void **state)
{
    (void)state;
    AUTO_VIEW struct view view = { 0 };
    view_finish(&view, LANDLOCK_ABI_UNIX - 1);
    assert_true(view.mediates_connect);
}

static void deny_removes_grants_beneath_it_and_is_mediated(void **state)
{
    (void)state;
    AUTO_VIEW struct view view = { 0 };
    add(&view, "/p", REGION_HOST, READ);
    add(&view, "/p/secret", REGION_DENIED, 0);
    add(&view, "/p/secret/out", REGION_HOST, WRITE);
    view_finish(&view, LANDLOCK_ABI_UNIX);
    assert_int_equal(view_find(&view, "/p/secret/out/x")->kind, REGION_DENIED);
    assert_true(view.mediates_paths);
    assert_false(view.floor_holds_opens);
}

static void grant_beneath_tmp_takes_the_kernels_rights_from_tmp(void **state)
{
    (void)state;
    AUTO_VIEW struct view view = { 0 };
    add(&view, "/tmp", REGION_SHARED, READ | WRITE | ACCESS_CONNECT);
    add(&view, "/tmp/a/b", REGION_HOST, WRITE);
    view_finish(&view, LANDLOCK_ABI_UNIX);
    assert_int_equal(view_find(&view, "/tmp/x")->floor, ACCESS_STAT | ACCESS_CONNECT);
    assert_int_equal(view_find(&view, "/tmp/a")->kind, REGION_EMPTY);
    assert_int_equal(view_find(&view, "/tmp/a/b")->access, WRITE);
    assert_true(view.mediates_paths && view.mediates_connect && view.floor_holds_opens);
}

static void grant_beneath_usr_inherits_only_from_grants(void **state)
{
    (void)state;
    AUTO_VIEW struct view view = { 0 };
    add(&view, "/usr", REGION_HOST, READ);
    add(&view, "/usr/src/a", REGION_HOST, WRITE)->is_granted = true;
    add(&view, "/usr/src/b", REGION_HOST, READ)->is_granted = true;
    add(&view, "/usr/src/b/out", REGION_HOST, WRITE)->is_granted = true;
    view_finish(&view, LANDLOCK_ABI_UNIX);
    assert_int_equal(view_find(&view, "/usr/src/a/x")->access, WRITE);
    assert_int_equal(view_find(&view, "/usr/src/b/out/x")->access, READ | WRITE);
    assert_true(view.mediates_paths);
    assert_false(view.floor_holds_opens);
}

static void program_in_a_decided_tree_is_never_written_undecided(void **state)
{
    (void)state;
    AUTO_VIEW struct view view = { 0 };
    add(&view, "/p", REGION_HOST, READ | WRITE)->decided = true;
    add(&view, "/p/agent", REGION_HOST, ACCESS_READ | ACCESS_EXEC)->is_directory = false;
    view_finish(&view, LANDLOCK_ABI_UNIX);
    assert_false(view_find(&view, "/p/agent")->decided);
    assert_int_equal(view_find(&view, "/p/agent")->access, READ | ACCESS_EXEC);
    assert_int_equal(view_find(&view, "/p/x")->floor, ACCESS_STAT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lookups_agree_with_a_plain_scan),
        cmocka_unit_test(nested_grants_add_up_and_need_no_mediator),
        cmocka_unit_test(old_kernels_mediate_connect),
        cmocka_unit_test(deny_removes_grants_beneath_it_and_is_mediated),
        cmocka_unit_test(grant_beneath_tmp_takes_the_kernels_rights_from_tmp),
        cmocka_unit_test(grant_beneath_usr_inherits_only_from_grants),
        cmocka_unit_test(program_in_a_decided_tree_is_never_written_undecided),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
