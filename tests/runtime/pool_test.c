/* What a pool keeps. No block is touched, so the large ones cost only addresses. */
#include "runtime/pool.h"
#include "tests/support/test.h"

enum { LARGE = 200 << 20 };

static rxj_object *take(rxj_pool *pool, size_t bytes) {
    rxj_object *block = NULL;
    EXPECT_OK(rxj_pool_take(pool, bytes, &block));
    return block;
}

/* A mark survives only while the block does: a fresh one of this size is zeroed pages. */
static void mark_two(rxj_pool *pool) {
    rxj_object *blocks[] = {take(pool, LARGE), take(pool, LARGE)};
    for (size_t i = 0; i < 2; i++) {
        *(int64_t *)blocks[i]->payload = LARGE;
        rxj_pool_give_back(blocks[i]);
    }
}

static int count_marks(rxj_pool *pool) {
    rxj_object *blocks[] = {take(pool, LARGE), take(pool, LARGE)};
    int marks = 0;
    for (size_t i = 0; i < 2; i++) {
        marks += *(int64_t *)blocks[i]->payload == LARGE;
        rxj_pool_give_back(blocks[i]);
    }
    return marks;
}

START_TEST(the_latest_calls_blocks_stay_and_older_ones_go_down_to_the_cap) {
    rxj_pool *pool = rxj_pool_create(NULL, NULL, (rxj_allocator){0});
    mark_two(pool);
    EXPECT_OK(rxj_pool_trim(pool, false));
    rxj_pool_begin_call(pool);
    ck_assert_int_eq(count_marks(pool), 2);
    rxj_pool_begin_call(pool);
    EXPECT_OK(rxj_pool_trim(pool, false));
    ck_assert_int_eq(count_marks(pool), 1);
    EXPECT_OK(rxj_pool_trim(pool, true));
    ck_assert_int_eq(count_marks(pool), 0);
    rxj_pool_release(pool);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_latest_calls_blocks_stay_and_older_ones_go_down_to_the_cap);
}
