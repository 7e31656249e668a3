/* Looks every node up before any is translated, so that one error lists all that we lack. */
#include "import/onnx/converter.h"

enum { MAX_LISTED_ERRORS = 200 };

void rxj_onnx_record_error(rxj_importer *m, const char *message) {
    if (m->error_count++ < MAX_LISTED_ERRORS)
        rxj_appendf(m->c, &m->errors, "%s%s", m->errors.count ? "\n" : "", message);
    else if (m->error_count == MAX_LISTED_ERRORS + 1)
        rxj_appendf(m->c, &m->errors, "\nnote: only the first %d errors are listed",
                    MAX_LISTED_ERRORS);
}

const char *rxj_onnx_title(rxj_context *c, const rxj_onnx_node *node) {
    if (*node->name)
        return rxj_format(c, "node %s", rxj_onnx_shown(c, node->name));
    const char *output = "nothing";
    for (size_t i = node->output.count; i-- > 0;)
        output = *node->output.at[i] ? node->output.at[i] : output;
    return rxj_format(c, "the %s node that gives %s", rxj_onnx_shown(c, node->op_type),
                      rxj_onnx_shown(c, output));
}

static const char *domain_named(const char *domain) {
    return rxj_is(domain, "ai.onnx") ? "" : domain;
}

static const char *full_name(rxj_context *c, const char *domain, const char *name,
                             const char *overload) {
    domain = domain_named(domain);
    return rxj_format(c, "%s%s%s%s%s", domain, *domain ? "." : "", name, *overload ? ":" : "",
                      overload);
}

/* 0 if it is not among them. */
static int64_t version_of(const rxj_onnx_opsets *opsets, const char *domain) {
    RXJ_EACH (opset, *opsets)
        if (rxj_is(domain_named(opset->domain), domain_named(domain)))
            return opset->version;
    return 0;
}

static bool takes_attribute(const rxj_onnx_meaning *meaning, const char *name) {
    if (meaning->row)
        return rxj_onnx_lists(meaning->row->attributes, name) ||
               rxj_onnx_lists(meaning->row->ignored, name);
    RXJ_EACH (own, meaning->function->attribute)
        if (rxj_is(own, name))
            return true;
    RXJ_EACH (own, meaning->function->attribute_proto)
        if (rxj_is(own->name, name))
            return true;
    return false;
}

/* Why the node is refused, or NULL. */
static const char *objection(rxj_context *c, const rxj_onnx_node *node, const char *name,
                             const rxj_onnx_meaning *meaning) {
    if (!meaning->row && !meaning->function)
        return rxj_format(c, "the operator %s is not supported", rxj_onnx_shown(c, name));
    int oldest = meaning->row && meaning->row->traits & RXJ_ONNX_FROM_7 ? 7 : 1;
    if (meaning->row && !*domain_named(node->domain) &&
        (meaning->opset < oldest || meaning->opset > RXJ_ONNX_NEWEST_OPSET))
        return rxj_format(c, "%s of opset %lld is not supported; opsets %d to %d are", name,
                          (long long)meaning->opset, oldest, RXJ_ONNX_NEWEST_OPSET);
    RXJ_EACH (attribute, node->attribute)
        if (!takes_attribute(meaning, attribute->name))
            return rxj_format(c, "the attribute %s of %s is not supported",
                              rxj_onnx_shown(c, attribute->name), rxj_onnx_shown(c, name));
    return NULL;
}

static void survey_nodes(rxj_importer *m, rxj_onnx_nodes nodes, const rxj_onnx_opsets *opsets,
                         size_t depth);

static void survey_graphs(rxj_importer *m, rxj_onnx_attributes attributes,
                          const rxj_onnx_opsets *opsets, size_t depth) {
    RXJ_EACH (attribute, attributes)
        if (attribute->g)
            survey_nodes(m, attribute->g->node, opsets, depth + 1);
}

static void survey_node(rxj_importer *m, const rxj_onnx_node *node, const rxj_onnx_opsets *opsets,
                        size_t depth) {
    rxj_context *c = m->c;
    const char *name = full_name(c, node->domain, node->op_type, node->overload);
    const rxj_onnx_function *function = rxj_find(&m->functions, name);
    rxj_onnx_row *row = rxj_onnx_find_row(name);
    int64_t opset = version_of(opsets, node->domain);
    rxj_onnx_meaning *meaning =
        RXJ_NEW(c, rxj_onnx_meaning, row, row ? NULL : function,
                opset ? opset : version_of(&m->model->opset_import, node->domain));
    rxj_put(c, &m->surveyed, node, meaning);
    const char *reason = depth > RXJ_ONNX_MAX_DEPTH ? "graphs and functions are nested too deeply"
                                                    : objection(c, node, name, meaning);
    if (reason) {
        rxj_loc place = rxj_name_place(c, rxj_onnx_title(c, node));
        rxj_onnx_record_error(m, rxj_diagnostic(c, place, "error", reason));
        *meaning = (rxj_onnx_meaning){0};
    }
    survey_graphs(m, node->attribute, opsets, depth);
    if (meaning->function && !rxj_get(&m->surveyed, function)) {
        rxj_put(c, &m->surveyed, function, function);
        survey_nodes(m, function->node, &function->opset_import, depth + 1);
        survey_graphs(m, function->attribute_proto, &function->opset_import, depth);
    }
}

static void survey_nodes(rxj_importer *m, rxj_onnx_nodes nodes, const rxj_onnx_opsets *opsets,
                         size_t depth) {
    rxj_onnx_sort_nodes(m->c, nodes);
    RXJ_EACH (node, nodes)
        survey_node(m, node, opsets, depth);
}

void rxj_onnx_survey(rxj_importer *m) {
    RXJ_EACH (function, m->model->functions)
        rxj_enter(m->c, &m->functions,
                  full_name(m->c, function->domain, function->name, function->overload), function);
    survey_nodes(m, m->model->graph->node, &m->model->opset_import, 0);
}
