/* ONNX wants each node after those that give its inputs. Tools that edit graphs often leave new
 * nodes at the end, and ONNX Runtime takes that, so such files are published. */
#include "import/onnx/importer.h"

typedef struct visit {
    rxj_onnx_node *node;
    rxj_onnx_texts needs; /* the names that are still to be looked at */
    bool is_begun;
} visit;

/* With all that its graphs use, since those see the names around them. */
static void list_needs(rxj_context *c, const rxj_onnx_node *node, rxj_onnx_texts *needs) {
    RXJ_EACH (name, node->input)
        RXJ_PUSH(c, *needs, name);
    RXJ_EACH (attribute, node->attribute) {
        if (!attribute->g)
            continue;
        RXJ_EACH (inner, attribute->g->node)
            list_needs(c, inner, needs);
        RXJ_EACH (output, attribute->g->output)
            RXJ_PUSH(c, *needs, output->name);
    }
}

static visit *list_visits(rxj_context *c, rxj_onnx_nodes nodes, rxj_table *givers) {
    visit *visits = rxj_alloc(c, nodes.count, sizeof *visits);
    for (size_t i = 0; i < nodes.count; i++) {
        visits[i].node = nodes.at[i];
        list_needs(c, nodes.at[i], &visits[i].needs);
        RXJ_EACH (name, nodes.at[i]->output)
            if (*name && !rxj_find(givers, name))
                rxj_enter(c, givers, name, &visits[i]);
    }
    return visits;
}

void rxj_onnx_sort_nodes(rxj_context *c, rxj_onnx_nodes nodes) {
    rxj_table givers = {0};
    visit *visits = list_visits(c, nodes, &givers);
    RXJ_VEC(visit *) path = {0};
    for (size_t first = 0, placed = 0; first < nodes.count; first++) {
        visit *next = &visits[first];
        do {
            if (next && !next->is_begun) {
                next->is_begun = true;
                RXJ_PUSH(c, path, next);
            }
            visit *last = path.count ? RXJ_LAST(path) : NULL;
            next = NULL;
            if (last && last->needs.count)
                next = rxj_find(&givers, last->needs.at[--last->needs.count]);
            else if (last)
                nodes.at[placed++] = path.at[--path.count]->node;
        } while (path.count);
    }
}
