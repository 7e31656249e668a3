/* Python's packing and unpacking: `for iters in T.grid(*A.shape)`, and then `A[*iters]`. */
#include "ir/script/reader.h"

static bool has_star(rxj_syntaxes items) {
    RXJ_EACH (item, items)
        if (item->kind == RXJ_PY_STARRED)
            return true;
    return false;
}

/* `list[index]` */
static rxj_syntax *element_of(rxj_reader *r, rxj_syntax *list, size_t index) {
    struct rxj_syntax *element =
        RXJ_NEW(r->scratch, struct rxj_syntax, RXJ_PY_INDEX, .loc = list->loc, .head = list);
    RXJ_PUSH(r->scratch, element->items,
             RXJ_NEW(r->scratch, struct rxj_syntax, RXJ_PY_NUMBER, .loc = list->loc,
                     .text = rxj_format(r->scratch, "%zu", index)));
    return element;
}

static void spread_into(rxj_reader *r, rxj_syntaxes items, rxj_syntaxes *out);

/* Each element reads `list` again, so that must be a name or a member, which binds nothing. */
static void push_elements(rxj_reader *r, rxj_syntax *list, rxj_syntaxes *out) {
    if (rxj_is_sequence(list)) {
        rxj_descend(r, list->loc);
        spread_into(r, list->items, out);
        rxj_ascend(r);
        return;
    }
    rxj_expr *value =
        list->kind == RXJ_PY_NAME || list->kind == RXJ_PY_MEMBER ? rxj_read_value(r, list) : NULL;
    if (!value || value->kind != RXJ_LIST)
        rxj_fail(r->c, list->loc, "* takes a list, a buffer's shape, or the variables of a T.grid");
    rxj_charge_steps(r, list->loc, value->args.count);
    for (size_t i = 0; i < value->args.count; i++)
        RXJ_PUSH(r->scratch, *out, element_of(r, list, i));
}

static void spread_into(rxj_reader *r, rxj_syntaxes items, rxj_syntaxes *out) {
    RXJ_EACH (item, items) {
        rxj_charge_steps(r, item->loc, 1);
        if (item->kind == RXJ_PY_STARRED)
            push_elements(r, rxj_expand(r, item->head), out);
        else
            RXJ_PUSH(r->scratch, *out, item);
    }
}

rxj_syntaxes rxj_spread(rxj_reader *r, rxj_syntaxes items) {
    if (!has_star(items))
        return items;
    rxj_syntaxes spread = {0};
    spread_into(r, items, &spread);
    return spread;
}

rxj_syntaxes rxj_elements_of(rxj_reader *r, rxj_syntax *list) {
    rxj_syntaxes elements = {0};
    push_elements(r, list, &elements);
    return elements;
}

bool rxj_names_a_list(rxj_reader *r, rxj_syntax *node) {
    const rxj_meaning *meaning = rxj_lookup(r, node);
    return meaning && meaning->value && meaning->value->kind == RXJ_LIST;
}

/* The name in `targets` that stands for a list, or NULL. It takes `*size` of the `count` variables,
 * from `*first` on. */
static rxj_syntax *find_gatherer(rxj_syntax *targets, size_t count, size_t *first, size_t *size) {
    *first = 0;
    *size = count;
    if (!rxj_is_sequence(targets))
        return count > 1 ? targets : NULL;
    while (*first < targets->items.count && targets->items.at[*first]->kind != RXJ_PY_STARRED)
        ++*first;
    if (*first == targets->items.count || count + 1 < targets->items.count)
        return NULL;
    *size = count + 1 - targets->items.count;
    return targets->items.at[*first]->head;
}

rxj_syntaxes rxj_name_each(rxj_reader *r, rxj_syntax *targets, size_t count) {
    size_t first = 0, size = 0;
    rxj_syntax *gatherer = find_gatherer(targets, count, &first, &size);
    if (!gatherer)
        return rxj_is_sequence(targets) ? targets->items : rxj_items_of(r, targets);
    rxj_syntaxes names = {0};
    for (size_t i = 0; i < count; i++) {
        if (i < first || i >= first + size) {
            RXJ_PUSH(r->scratch, names, targets->items.at[i < first ? i : i + 1 - size]);
            continue;
        }
        const char *text = rxj_format(r->scratch, "%s_%zu", rxj_name_of(r, gatherer), i - first);
        RXJ_PUSH(r->scratch, names,
                 RXJ_NEW(r->scratch, struct rxj_syntax, RXJ_PY_NAME, .loc = gatherer->loc,
                         .text = text));
    }
    return names;
}

/* The names that were made up go out of scope again, since the text may use them for other things.
 */
void rxj_gather(rxj_reader *r, rxj_syntax *targets, rxj_exprs values) {
    size_t first = 0, size = 0;
    rxj_syntax *gatherer = find_gatherer(targets, values.count, &first, &size);
    if (!gatherer)
        return;
    rxj_leave_scope(r, r->shadowed.count - values.count);
    for (size_t i = 0; i < values.count; i++)
        if (i < first || i >= first + size)
            rxj_define_var(r, values.at[i]->var);
    rxj_expr *list = rxj_node(r->c, RXJ_LIST, RXJ_VOID, (rxj_exprs){values.at + first, size, 0});
    rxj_define(r, rxj_name_of(r, gatherer), (rxj_meaning){.value = list});
}
