/* The plan's page, from plans that are made by hand. */
#include "planner/plan_html.h"
#include "tests/support/test.h"

static const char source[] = "def main():\n    x = make(1 < 2)\n    return x\n";
static const rxj_loc place_of_x = 17;

static rxj_context context, *const c = &context;

static rxj_planned buffer_of(const char *name, int64_t bytes, int64_t offset, size_t first,
                             size_t last) {
    rxj_type *type = rxj_tensor_type(c, RXJ_UINT8, RXJ_EXPRS(rxj_int(c, bytes)));
    return (rxj_planned){.var = rxj_new_value(c, name, type, place_of_x),
                         .placement = RXJ_IN_ARENA,
                         .bytes = bytes,
                         .offset = offset,
                         .first = first,
                         .last = last};
}

/* `name` is that of both the file and its one function. */
static const char *page_of(rxj_plan plan, const char *name, rxj_planned *buffers, size_t count) {
    rxj_set_source(c, name, source, strlen(source));
    rxj_func_plan func = {.func = &(struct rxj_func){.name = name}, .buffers = {buffers, count}};
    RXJ_PUSH(c, plan.funcs, func);
    plan.peak_func = plan.peak.count ? func.func : NULL;
    return rxj_plan_html(c, &plan).at;
}

static size_t occurrences(const char *text, const char *words) {
    size_t count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}

#define EXPECT_ONCE(page, words) ck_assert_uint_eq(occurrences(page, words), 1)

static const char *page_of_three(int64_t arena_bytes) {
    rxj_planned buffers[] = {buffer_of("a", 1024, 0, 0, 1), buffer_of("b", 2000, 2048, 1, 3),
                             buffer_of("s", 1024, 0, 3, 4)};
    buffers[2].placement = RXJ_SCRATCH_IN_ARENA;
    buffers[1].offset = arena_bytes - 2048;
    return page_of((rxj_plan){.arena_bytes = arena_bytes, .lower_bound_bytes = 3072}, "m.py",
                   buffers, RXJ_COUNT(buffers));
}

START_TEST(time_runs_across_and_offsets_run_up) {
    const char *page = page_of_three(4096);
    EXPECT_ONCE(page, "'buffer' tabindex=0 style='"
                      "left:0.00000%;width:40.00000%;bottom:0.00000%;height:25.00000%");
    EXPECT_ONCE(page, "left:20.00000%;width:60.00000%;bottom:50.00000%;height:48.82813%");
    EXPECT_ONCE(page, "'buffer scratch' tabindex=0 style='left:60.00000%;width:40.00000%");
    EXPECT_ONCE(page, "class=bound style='bottom:75.00000%'");
    ck_assert_uint_eq(occurrences(page_of_three(3072), "class=bound"), 0);
}
END_TEST

START_TEST(the_curve_follows_the_aligned_bytes_alive) {
    const char *page = page_of_three(4096);
    EXPECT_ONCE(page, "viewBox='0 0 5 100'");
    EXPECT_ONCE(page, "'M0 100H0V66.66667H1V0.00000H2V33.33333H3V0.00000H4V66.66667H5V100.00000'");
    EXPECT_ONCE(page, "3 buffers, with 3.00 KiB alive at the peak (step 1,");
}
END_TEST

START_TEST(the_figures_are_set_against_the_arena) {
    rxj_plan plan = {.arena_bytes = 4096, .tvm_bytes = 5 << 20, .weight_bytes = 12};
    const char *page = page_of(plan, "m.py", NULL, 0);
    EXPECT_ONCE(page, "<dt>arena<dd>4.00 KiB<small>4,096 bytes</small></div>");
    EXPECT_ONCE(page, "plan<dd>5.00 MiB<small>5,242,880 bytes</small><small>128000.0% of the");
    EXPECT_ONCE(page, "<dt>weights<dd>12 B");
}
END_TEST

START_TEST(a_card_says_what_a_buffer_is_and_where_it_is_from) {
    rxj_planned x = buffer_of("x", 1000064, 64, 2, 7);
    x.kernel = "make";
    RXJ_PUSH(c, x.overlays, buffer_of("y", 64, 0, 0, 0).var);
    const char *page = page_of((rxj_plan){0}, "m.py", &x, 1);
    EXPECT_ONCE(page, "<b>x</b> or y<dl><dt>shape<dd>R.Tensor((1000064,), dtype=&#34;uint8&#34;)");
    EXPECT_ONCE(page, "<dt>kernel<dd>make");
    EXPECT_ONCE(page, "<dd>1,000,064 bytes<dt>offset<dd>64<dt>steps<dd>2 to 7");
    EXPECT_ONCE(page, "<dd>m.py:2:5<br><code>x = make(1 &#60; 2)</code>");
}
END_TEST

START_TEST(what_is_outside_the_arena_is_listed_with_its_reason) {
    rxj_planned buffers[] = {buffer_of("w", 3 << 20, 0, 0, 0), buffer_of("t", -1, 0, 0, 1),
                             buffer_of("out", 40, 0, 1, 2)};
    buffers[0].placement = RXJ_WEIGHT;
    buffers[1].placement = RXJ_DYNAMIC;
    buffers[1].why_dynamic = "n has no upper bound";
    buffers[1].dynamic_arena = &(rxj_dynamic_arena){.number = 2};
    buffers[2].placement = RXJ_RESULT;
    const char *page = page_of((rxj_plan){0}, "m.py", buffers, RXJ_COUNT(buffers));
    EXPECT_ONCE(page, "1 weight, 3.00 MiB");
    EXPECT_ONCE(page, "<td>unbounded<td>n has no upper bound, so it is in dynamic arena 2");
    EXPECT_ONCE(page, "<td>40 B<td>it is returned");
    EXPECT_ONCE(page, "Nothing of this function is in the arena");
    ck_assert_uint_eq(occurrences(page, "<figure"), 0);
}
END_TEST

static const char *page_with_name(const char *name) {
    rxj_planned buffers[] = {buffer_of(name, 64, 0, 0, 0), buffer_of(name, 64, 0, 0, 0)};
    buffers[1].placement = RXJ_DYNAMIC;
    buffers[0].kernel = buffers[1].why_dynamic = name;
    RXJ_PUSH(c, buffers[0].overlays, buffers[0].var);
    buffers[1].var = rxj_new_value(
        c, name,
        rxj_tensor_type(c, RXJ_UINT8, RXJ_EXPRS(rxj_use(c, rxj_new_var(c, name, RXJ_INT64)))), 0);
    rxj_live_buffer in_caller = {&(struct rxj_func){.name = name}, &buffers[0]};
    return page_of((rxj_plan){.peak = {&in_caller, 1}}, name, buffers, RXJ_COUNT(buffers));
}

START_TEST(names_stay_text) {
    const char *plain = page_with_name("x"),
               *odd = page_with_name("</title><i a='\"'>&lt;%s\n\033");
    EXPECT_ONCE(plain, "<td>64 B<td>x (in x)");
    for (const char *markup = "<>'\"\n\033"; *markup; markup++)
        ck_assert_uint_eq(occurrences(odd, (char[]){*markup, 0}),
                          occurrences(plain, (char[]){*markup, 0}));
    EXPECT_ONCE(odd,
                "<span>&#60;/title&#62;&#60;i a=&#39;&#34;&#39;&#62;&#38;lt;%s&#9226;&#9243;<");
}
END_TEST

START_TEST(an_empty_plan_is_a_whole_page) {
    rxj_set_source(c, "m.py", "", 0);
    const char *page = rxj_plan_html(c, &(rxj_plan){0}).at;
    EXPECT_ONCE(page, "<dt>arena<dd>0 B");
    EXPECT_ONCE(page, "</html>");
    rxj_planned empty = buffer_of("e", 0, 0, 0, 0);
    EXPECT_ONCE(page_of((rxj_plan){0}, "m.py", &empty, 1), "bottom:0.00000%;height:0.00000%");
}
END_TEST

START_TEST(the_page_loads_nothing) {
    static const char *const ways[] = {"src=", "href=", "url(", "@import", "://"};
    for (size_t i = 0; i < RXJ_COUNT(ways); i++)
        ck_assert_uint_eq(occurrences(page_of_three(4096), ways[i]), 0);
}
END_TEST

static void clear(void) {
    rxj_context_clear(c);
}

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, clear);
    tcase_add_test(tests, time_runs_across_and_offsets_run_up);
    tcase_add_test(tests, the_curve_follows_the_aligned_bytes_alive);
    tcase_add_test(tests, the_figures_are_set_against_the_arena);
    tcase_add_test(tests, a_card_says_what_a_buffer_is_and_where_it_is_from);
    tcase_add_test(tests, what_is_outside_the_arena_is_listed_with_its_reason);
    tcase_add_test(tests, names_stay_text);
    tcase_add_test(tests, an_empty_plan_is_a_whole_page);
    tcase_add_test(tests, the_page_loads_nothing);
}
