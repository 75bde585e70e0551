#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/containers.h"
#include "db/analysis/outline.h"
#include "db/analysis/search.h"
#include "tests/unit/seeded.h"

enum { ROUNDS = 200, FRAMES = 8, MOST_DEPTH = 64 };

/* Few names on two lines each, so that stacks recurse, merge, and end where others go on. */
static struct profile *random_profile(uint64_t *seed)
{
    struct profile *profile = profile_new();
    for (int i = 0; i < FRAMES; i++) {
        const char *name = profile_intern(profile, (char[]){(char)('a' + i / 2), '\0'});
        arrput(profile->frames,
               ((struct frame){.function = name, .name = name, .short_name = name, .line = i + 1}));
    }
    uint64_t links = 1 + seeded_below(seed, MOST_DEPTH - 1);
    for (uint64_t i = 1; i <= links; i++) {
        struct link link = {(uint32_t)seeded_below(seed, i),
                            1 + (uint32_t)seeded_below(seed, FRAMES)};
        arrput(profile->links, link);
    }
    for (uint64_t left = seeded_below(seed, 80); left > 0; left--) {
        struct site site = {.link = 1 + (uint32_t)seeded_below(seed, links)};
        for (enum metric metric = 0; metric < METRICS; metric++)
            site.figures.by_metric[metric] = (int64_t)seeded_below(seed, 20) - 4;
        site.figures.live_count = (int64_t)seeded_below(seed, 20) - 4;
        arrput(profile->sites, site);
    }
    profile_add_up(profile);
    return profile;
}

/* The site's frame at the node's depth, if its stack passes through the node. */
static const struct frame *frame_in(struct calltree_shape shape, const struct site *site,
                                    const struct call_node *node)
{
    const struct frame *frames[MOST_DEPTH] = {0}, *found = NULL;
    uint32_t length = 0;
    for (uint32_t link = site->link; link; link = shape.profile->links[link].caller)
        frames[length++] = profile_frame(shape.profile, link);
    for (; node->parent; node = node->parent) {
        if (node->depth > length)
            return NULL;
        const struct frame *frame =
            frames[shape.direction == TOP_DOWN ? length - node->depth : node->depth - 1];
        if (!grouping_same(frame, node->frame, shape.grouping))
            return NULL;
        found = found ? found : frame;
    }
    return found;
}

static void check_node(struct calltree *tree, const struct call_node *node)
{
    struct calltree_shape shape = calltree_shape(tree);
    const struct site *heaviest = calltree_heaviest_site(tree, node);
    struct figures sum = FIGURES_NONE;
    size_t count = 0;
    FOR_EACH (site, shape.profile->sites) {
        if (!frame_in(shape, site, node))
            continue;
        count++;
        figures_add(&sum, &site->figures, 1);
        assert_true(figures_compare(&heaviest->figures, &site->figures, shape.metric) <= 0);
    }
    assert_memory_equal(&sum, &node->figures, sizeof sum);
    assert_int_equal(count, calltree_site_count(node));
    assert_ptr_equal(frame_in(shape, heaviest, node), node->frame);
}

/* Every node but the root, in preorder. */
static struct call_node **all_nodes(struct calltree *tree)
{
    struct call_node **nodes = NULL, **pending = NULL;
    arrput(pending, calltree_root(tree));
    while (arrlen(pending)) {
        struct call_node *node = arrpop(pending), **children = calltree_children(tree, node);
        if (node->parent)
            arrput(nodes, node);
        for (ptrdiff_t i = arrlen(children) - 1; i >= 0; i--)
            arrput(pending, children[i]);
    }
    arrfree(pending);
    return nodes;
}

static struct calltree *tree_for_round(const struct profile *profile, int round)
{
    return calltree_new(profile, round % 2 ? TOP_DOWN : BOTTOM_UP,
                        round % 3 ? GROUP_FUNCTION : GROUP_LINE, METRIC_PEAK);
}

static void each_node_is_the_sum_of_its_stacks_in_every_order(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_PROFILE struct profile *profile = random_profile(&seed);
        struct calltree *tree = tree_for_round(profile, round);
        for (enum metric metric = 0; metric < METRICS; metric++) {
            calltree_sort(tree, metric);
            struct call_node **nodes = all_nodes(tree);
            size_t ending = 0;
            FOR_EACH (node, nodes) {
                check_node(tree, *node);
                ending += calltree_site_count(*node);
                struct call_node **children = calltree_children(tree, *node);
                FOR_EACH (child, children) {
                    ending -= calltree_site_count(*child);
                    assert_true(child == children ||
                                figures_compare(&child[-1]->figures, &child[0]->figures, metric) <=
                                    0);
                }
            }
            assert_int_equal(ending, arrlenu(profile->sites));
            arrfree(nodes);
        }
        calltree_free(tree);
    }
}

static void search_visits_every_match_in_order_and_back(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_PROFILE struct profile *profile = random_profile(&seed);
        struct calltree *searched = tree_for_round(profile, round);
        struct calltree *whole = tree_for_round(profile, round);
        struct call_node **nodes = all_nodes(whole), *at = calltree_root(searched);
        struct search_query query = {.text = "B", .forward = round % 4 < 2};
        for (ptrdiff_t i = 0; i < arrlen(nodes); i++) {
            const struct call_node *node = nodes[query.forward ? i : arrlen(nodes) - 1 - i];
            if (*node->frame->name != 'b')
                continue;
            at = search_tree(searched, at, &query);
            assert_ptr_equal(at, outline_counterpart(searched, node));
        }
        query.text = "z";
        assert_null(search_tree(searched, at, &query));
        arrfree(nodes);
        calltree_free(whole);
        calltree_free(searched);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_node_is_the_sum_of_its_stacks_in_every_order),
        cmocka_unit_test(search_visits_every_match_in_order_and_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
