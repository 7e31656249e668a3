/* Reads a block's header: its axes, its predicate, its regions and its attributes. */
#include "ir/script/kernel_reader.h"

static const char *const axis_names[] = {
    [RXJ_SPATIAL] = "T.axis.spatial T.axis.S S",
    [RXJ_REDUCE] = "T.axis.reduce T.axis.R R",
    [RXJ_SCAN] = "T.axis.scan",
    [RXJ_OPAQUE] = "T.axis.opaque",
};

static rxj_flavor flavor_named(rxj_kernel_reader *k, const char *name, rxj_loc loc) {
    for (rxj_flavor flavor = 0; flavor < RXJ_COUNT(axis_names); flavor++)
        if (axis_names[flavor] && rxj_is_one_of(name, axis_names[flavor]))
            return flavor;
    rxj_fail(k->r->c, loc, "this kind of axis is not known");
}

struct rxj_stmt *rxj_block_around(rxj_kernel_reader *k, rxj_syntax *node) {
    if (!k->block)
        rxj_fail(k->r->c, node->loc, "this belongs directly inside a block");
    return k->block;
}

static void add_axis(rxj_kernel_reader *k, struct rxj_stmt axis, rxj_syntax *name) {
    rxj_context *c = k->r->c;
    axis.value = rxj_cast(c, axis.extent->dtype, axis.value);
    axis.var = rxj_define_new(k->r, name, axis.extent->dtype);
    RXJ_PUSH(c, rxj_block_around(k, name)->other, rxj_copy(c, &axis, sizeof axis));
}

static void read_remap(rxj_kernel_reader *k, rxj_syntax *names_node, rxj_syntax *call) {
    rxj_syntax *args[3];
    rxj_sort_arguments(k->r, call, "kinds bindings dtype=", args);
    const char *kinds = rxj_read_string(k->r, args[0]);
    rxj_exprs values = rxj_read_value(k->r, args[1])->args, axes = {0};
    rxj_syntaxes names = rxj_name_each(k->r, names_node, values.count);
    if (names.count != values.count || names.count != strlen(kinds))
        rxj_fail(k->r->c, call->loc, "T.axis.remap needs one kind and one loop for each name");
    for (size_t i = 0; i < names.count; i++) {
        rxj_expr *value = values.at[i];
        rxj_stmt *loop = value->kind == RXJ_VAR ? rxj_get(&k->loops, value->var) : NULL;
        if (!loop)
            rxj_fail(k->r->c, args[1]->loc, "T.axis.remap takes loop variables");
        rxj_flavor flavor = flavor_named(k, (char[]){kinds[i], 0}, args[0]->loc);
        add_axis(k,
                 (struct rxj_stmt){RXJ_AXIS, flavor, call->loc, .value = value, .min = loop->min,
                                   .extent = loop->extent},
                 names.at[i]);
        RXJ_PUSH(k->r->scratch, axes, rxj_use(k->r->c, RXJ_LAST(k->block->other)->var));
    }
    rxj_gather(k->r, names_node, axes);
}

static void read_axis(rxj_kernel_reader *k, rxj_syntax *name, rxj_syntax *call,
                      const char *callee) {
    rxj_syntax *args[3];
    rxj_sort_arguments(k->r, call, "dom binding dtype=", args);
    struct rxj_stmt axis = {RXJ_AXIS, flavor_named(k, callee, call->loc), call->loc};
    rxj_syntaxes domain = rxj_items_of(k->r, args[0]);
    if (domain.count != 1 && domain.count != 2)
        rxj_fail(k->r->c, args[0]->loc, "expected an extent, or a start and a stop");
    rxj_read_domain(k, &axis, domain.count == 2 ? domain.at[0] : NULL, RXJ_LAST(domain));
    axis.value = rxj_read_dim(k->r, args[1]);
    add_axis(k, axis, name);
}

void rxj_read_axes(rxj_kernel_reader *k, rxj_syntax *names, rxj_syntax *call) {
    const char *callee = rxj_callee_of(k->r, call);
    if (rxj_is(callee, "T.axis.remap"))
        read_remap(k, names, call);
    else
        read_axis(k, names, call, callee);
}

/* Whether it indexes a buffer that has a name so far, but no data. */
static bool indexes_placeholder(rxj_reader *r, rxj_syntax *node) {
    if (!node)
        return false;
    const rxj_meaning *known = node->kind == RXJ_PY_INDEX ? rxj_lookup(r, node->head) : NULL;
    bool found = known && known->value && known->value->kind == RXJ_NULL;
    RXJ_EACH (item, node->items)
        found = found || indexes_placeholder(r, item);
    return found || indexes_placeholder(r, node->head) || indexes_placeholder(r, node->note) ||
           indexes_placeholder(r, node->value);
}

/* TVM may infer a region from a buffer that the block only goes on to allocate. That says nothing.
 */
static void read_regions(rxj_kernel_reader *k, rxj_syntax *call, size_t which) {
    rxj_context *c = k->r->c;
    if (indexes_placeholder(k->r, call))
        return;
    struct rxj_stmt *block = rxj_block_around(k, call);
    rxj_exprs regions = {0};
    k->r->in_region = true;
    RXJ_EACH (argument, call->items) {
        rxj_syntaxes items = rxj_items_of(k->r, argument);
        RXJ_EACH (item, items)
            RXJ_PUSH(c, regions, rxj_read_value(k->r, item));
    }
    k->r->in_region = false;
    RXJ_EACH (region, regions)
        if (region->kind != RXJ_LOAD)
            rxj_fail(c, region->loc, "expected a region of a buffer");
    rxj_expr *none = rxj_node(c, RXJ_NULL, RXJ_VOID, RXJ_NO_EXPRS);
    rxj_exprs both = rxj_copy_exprs(c, block->target ? block->target->args : RXJ_EXPRS(none, none));
    both.at[which] = rxj_tuple(c, regions);
    block->target = rxj_tuple(c, both);
}

bool rxj_read_block_header(rxj_kernel_reader *k, rxj_syntax *call) {
    const char *callee = rxj_callee_of(k->r, call);
    if (rxj_is_one_of(callee, "T.reads T.writes")) {
        if (k->block) /* the implicit root block's regions say nothing */
            read_regions(k, call, rxj_is(callee, "T.writes"));
    } else if (rxj_is_one_of(callee, "T.sblock_attr T.block_attr")) {
        rxj_block_around(k, call)->attrs =
            rxj_read_more_attrs(k->r, rxj_block_around(k, call)->attrs, call);
    } else if (rxj_is(callee, "T.where")) {
        rxj_syntax *predicate = NULL;
        rxj_sort_arguments(k->r, call, "predicate", &predicate);
        rxj_block_around(k, call)->value = rxj_read_condition(k, predicate);
    } else {
        return false;
    }
    return true;
}
