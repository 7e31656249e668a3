/* Translates a graph's nodes in order. Functions are inlined. After an error it goes on with the
 * nodes that do not depend on the one that failed. */
#include "import/onnx/converter.h"

/* What a name stands for: one of these, or none if its node has failed or it is left out. */
typedef struct named {
    rxj_expr *value;
    const rxj_onnx_tensor *initializer;
    const rxj_onnx_sparse_tensor *sparse;
    bool has_failed;
} named;

static void define(rxj_importer *m, rxj_onnx_scope *scope, const char *name, named meaning) {
    if (*name)
        rxj_enter(m->c, &scope->values, name, rxj_copy(m->c, &meaning, sizeof meaning));
}

static const named *find(const rxj_onnx_scope *scope, const char *name) {
    const named *found = NULL;
    for (; scope && !found; scope = scope->outer)
        found = rxj_find(&scope->values, name);
    return found;
}

static bool has_failed(const rxj_onnx_scope *scope, rxj_onnx_texts names) {
    RXJ_EACH (name, names) {
        const named *found = find(scope, name);
        if (found && found->has_failed)
            return true;
    }
    return false;
}

static rxj_exprs values_of(rxj_importer *m, const rxj_onnx_scope *scope, rxj_onnx_texts names) {
    rxj_exprs values = {0};
    RXJ_EACH (name, names) {
        const named *found = *name ? find(scope, name) : &(named){0};
        if (!found)
            rxj_onnx_fail(m, "no input, initializer or earlier node gives %s",
                          rxj_onnx_shown(m->c, name));
        RXJ_PUSH(m->c, values,
                 found->initializer ? rxj_onnx_stored(m, found->initializer, name, true)
                 : found->sparse    ? rxj_onnx_stored_sparse(m, found->sparse)
                                    : found->value);
    }
    return values;
}

/* ---- Functions ---- */

static rxj_onnx_attribute *attribute_named(rxj_onnx_attributes attributes, const char *name) {
    RXJ_EACH (attribute, attributes)
        if (rxj_is(attribute->name, name))
            return attribute;
    return NULL;
}

/* With the caller's attributes in the place of the references to them. */
static rxj_onnx_attributes attributes_of(rxj_context *c, const rxj_onnx_scope *scope,
                                         const rxj_onnx_node *node) {
    rxj_onnx_attributes all = {0};
    RXJ_EACH (own, node->attribute) {
        const rxj_onnx_attribute *found =
            *own->ref_attr_name ? attribute_named(scope->given, own->ref_attr_name) : own;
        if (!found)
            continue;
        RXJ_PUSH(c, all, rxj_copy(c, found, sizeof *found));
        RXJ_LAST(all)->name = own->name;
    }
    return all;
}

static rxj_exprs run_nodes(rxj_importer *m, rxj_onnx_scope *scope, rxj_onnx_nodes nodes,
                           rxj_onnx_texts outputs);

static rxj_exprs call(rxj_importer *m, const rxj_onnx_function *function, rxj_exprs inputs,
                      rxj_onnx_attributes given) {
    if (inputs.count > function->input.count)
        rxj_onnx_fail(m, "the function takes %zu inputs, but is given %zu", function->input.count,
                      inputs.count);
    RXJ_EACH (fallback, function->attribute_proto)
        RXJ_PUSH(m->c, given, fallback);
    rxj_onnx_scope scope = {.given = given, .caller = rxj_place_name(m->c, m->writer.loc)};
    for (size_t i = 0; i < function->input.count; i++)
        define(m, &scope, function->input.at[i], (named){i < inputs.count ? inputs.at[i] : NULL});
    return run_nodes(m, &scope, function->node, function->output);
}

/* ---- Nodes ---- */

typedef struct step {
    rxj_importer *m;
    rxj_onnx_scope *scope;
    const rxj_onnx_node *node;
    const rxj_onnx_meaning *meaning;
} step;

static void translate(rxj_context *c, void *data) {
    const step *s = data;
    rxj_importer *m = s->m;
    const rxj_onnx_node *node = s->node;
    rxj_exprs inputs = values_of(m, s->scope, node->input);
    rxj_onnx_attributes attributes = attributes_of(c, s->scope, node);
    rxj_conversion n = {c, m->d, m, s->scope, node, s->meaning->row, s->meaning->opset};
    rxj_exprs outputs = n.row ? rxj_onnx_convert(&n, inputs, attributes)
                              : call(m, s->meaning->function, inputs, attributes);
    for (size_t i = 0; i < node->output.count; i++) {
        if (*node->output.at[i] && (i >= outputs.count || !outputs.at[i]))
            rxj_onnx_fail(m, "its output %s is not supported",
                          rxj_onnx_shown(c, node->output.at[i]));
        define(m, s->scope, node->output.at[i],
               (named){i < outputs.count ? rxj_onnx_with_short_dims(m, outputs.at[i]) : NULL});
    }
}

/* Calls of functions and loops that are unrolled can make a small file a vast one. */
static void count_node(rxj_importer *m) {
    if (!m->nodes_left--)
        rxj_throw(m->c,
                  rxj_error(RXJ_ERROR_FILE, "%s: its functions and loops come to too many nodes",
                            m->c->source->name));
}

/* A failure inside a subgraph has been recorded there, and is not told again for its owner. */
static bool attempt(step *s) {
    rxj_importer *m = s->m;
    rxj_context *c = m->c;
    const char *title = rxj_onnx_title(c, s->node);
    m->writer.loc = rxj_name_place(
        c, s->scope->caller ? rxj_format(c, "%s in %s", title, s->scope->caller) : title);
    m->name = rxj_onnx_identifier(c, s->node->output.count ? s->node->output.at[0] : "");
    const rxj_importer before = *m;
    const char *error = rxj_attempt(c, translate, s);
    if (!error)
        return true;
    if (!m->has_given_up)
        rxj_onnx_record_error(m, error);
    m->has_given_up = false;
    m->writer = before.writer;
    m->depth = before.depth;
    return false;
}

static rxj_exprs run_nodes(rxj_importer *m, rxj_onnx_scope *scope, rxj_onnx_nodes nodes,
                           rxj_onnx_texts outputs) {
    rxj_loc place = m->writer.loc;
    const char *name = m->name;
    if (++m->depth > RXJ_ONNX_MAX_DEPTH)
        rxj_onnx_fail(m, "graphs and functions are nested too deeply");
    bool is_sound = true;
    RXJ_EACH (node, nodes) {
        step s = {m, scope, node, rxj_get(&m->surveyed, node)};
        count_node(m);
        if ((s.meaning->row || s.meaning->function) && !has_failed(scope, node->input) &&
            attempt(&s))
            continue;
        is_sound = false;
        RXJ_EACH (output, node->output)
            define(m, scope, output, (named){.has_failed = true});
    }
    m->depth--;
    m->writer.loc = place;
    m->name = name;
    m->has_given_up = !is_sound || has_failed(scope, outputs);
    if (m->has_given_up)
        rxj_onnx_fail(m, "a node inside it has failed");
    return values_of(m, scope, outputs);
}

/* ---- Graphs ---- */

static void define_initializers(rxj_context *c, const rxj_onnx_graph *graph, rxj_table *values) {
    RXJ_EACH (tensor, graph->initializer)
        rxj_enter(c, values, tensor->name, RXJ_NEW(c, named, .initializer = tensor));
    RXJ_EACH (tensor, graph->sparse_initializer)
        if (tensor->values)
            rxj_enter(c, values, tensor->values->name, RXJ_NEW(c, named, .sparse = tensor));
}

rxj_onnx_value_infos rxj_onnx_true_inputs(rxj_context *c, const rxj_onnx_graph *graph) {
    rxj_table initializers = {0};
    define_initializers(c, graph, &initializers);
    rxj_onnx_value_infos inputs = {0};
    RXJ_EACH (input, graph->input)
        if (!rxj_find(&initializers, input->name))
            RXJ_PUSH(c, inputs, input);
    return inputs;
}

rxj_exprs rxj_onnx_run_graph(rxj_importer *m, const rxj_onnx_scope *outer,
                             const rxj_onnx_graph *graph, rxj_exprs inputs) {
    rxj_onnx_scope scope = {outer, .given = outer->given, .caller = outer->caller};
    rxj_onnx_value_infos own = rxj_onnx_true_inputs(m->c, graph);
    if (own.count != inputs.count)
        rxj_onnx_fail(m, "its graph takes %zu inputs, but is given %zu", own.count, inputs.count);
    define_initializers(m->c, graph, &scope.values);
    for (size_t i = 0; i < own.count; i++)
        define(m, &scope, own.at[i]->name, (named){inputs.at[i]});
    rxj_onnx_texts names = {0};
    RXJ_EACH (output, graph->output)
        RXJ_PUSH(m->c, names, output->name);
    rxj_exprs outputs = run_nodes(m, &scope, graph->node, names);
    RXJ_EACH (output, outputs)
        if (!output)
            rxj_onnx_fail(m, "an output of a graph has no value");
    return outputs;
}
