/* The main graph becomes the function `main`. */
#include "import/onnx/import.h"

#include "import/onnx/importer.h"
#include "ir/infer.h"

/* Beyond the file's own nodes, for those that its functions and loops come to. */
enum { MAX_ADDED_NODES = 200000, MAX_TIMES_TRANSLATED = 8 };

typedef struct signature {
    rxj_importer *m;
    rxj_table names;   /* of parameters and of symbols */
    rxj_table symbols; /* by ONNX's names for them */
} signature;

/* Dims of one name are one symbol, and each without a name is its own. */
static rxj_expr *dim_of(signature *s, const char *input, const rxj_onnx_dimension *dim,
                        size_t axis) {
    rxj_context *c = s->m->c;
    if (dim->dim_value.count && RXJ_LAST(dim->dim_value) >= 0)
        return rxj_int(c, RXJ_LAST(dim->dim_value));
    bool is_named = *dim->dim_param && !rxj_is_one_of(dim->dim_param, "? -1 None");
    rxj_expr *earlier = is_named ? rxj_find(&s->symbols, dim->dim_param) : NULL;
    if (earlier)
        return earlier;
    const char *name = is_named ? dim->dim_param : rxj_format(c, "%s_dim%zu", input, axis);
    struct rxj_var *symbol = rxj_new_var(c, rxj_onnx_claim_name(c, &s->names, name), RXJ_INT64);
    symbol->is_size = true;
    rxj_enter(c, &s->symbols, dim->dim_param, rxj_use(c, symbol));
    return rxj_use(c, symbol);
}

static const rxj_input_shape *fixed_shape(const rxj_onnx_request *request, const char *name) {
    for (size_t i = 0; i < request->shape_count; i++)
        if (rxj_is(request->shapes[i].name, name))
            return &request->shapes[i];
    return NULL;
}

/* An optional input is one that must be given. */
static const rxj_onnx_tensor_type *tensor_type_of(const rxj_onnx_value_info *value) {
    const rxj_onnx_type *type = value->type;
    type = type && type->optional_type ? type->optional_type->elem_type : type;
    return type ? type->tensor_type : NULL;
}

static rxj_type *input_type(signature *s, const rxj_onnx_value_info *input) {
    rxj_importer *m = s->m;
    rxj_context *c = m->c;
    const rxj_onnx_tensor_type *type = tensor_type_of(input);
    const rxj_input_shape *fixed = fixed_shape(m->request, input->name);
    if (!type)
        rxj_onnx_fail(m, "only tensors are supported as inputs");
    if (!fixed && !type->shape)
        rxj_onnx_fail(m, "the model does not say its rank\nnote: give it a shape");
    size_t rank = fixed ? fixed->rank : type->shape->dim.count;
    if (rank > RXJ_MAX_RANK)
        rxj_onnx_fail(m, "%zu dimensions are more than the limit of %d", rank, RXJ_MAX_RANK);
    rxj_exprs dims = {0};
    for (size_t i = 0; i < rank; i++) {
        RXJ_PUSH(c, dims,
                 fixed ? rxj_int(c, fixed->dims[i])
                       : dim_of(s, input->name, type->shape->dim.at[i], i));
        rxj_expr *dim = RXJ_LAST(dims);
        if (dim->kind == RXJ_INT && (dim->integer < 0 || dim->integer > RXJ_MAX_BYTES))
            rxj_onnx_fail(m, "a dimension cannot be %lld", (long long)dim->integer);
    }
    return rxj_tensor_type(c, rxj_onnx_element_of(m, type->elem_type, false)->dtype, dims);
}

static void require_inputs_named(rxj_importer *m, rxj_onnx_value_infos inputs) {
    for (size_t i = 0; i < m->request->shape_count; i++) {
        const char *name = m->request->shapes[i].name;
        bool is_found = false;
        RXJ_EACH (input, inputs)
            is_found |= rxj_is(input->name, name);
        if (!is_found)
            rxj_throw(m->c, rxj_error(RXJ_ERROR_ARGUMENT, "the model has no input named %s", name));
    }
}

static void move_to(rxj_importer *m, const char *kind, const char *name) {
    m->writer.loc =
        rxj_name_place(m->c, rxj_format(m->c, "%s %s", kind, rxj_onnx_shown(m->c, name)));
}

static void declare_inputs(signature *s) {
    rxj_importer *m = s->m;
    rxj_context *c = m->c;
    rxj_onnx_value_infos inputs = rxj_onnx_true_inputs(c, m->model->graph);
    require_inputs_named(m, inputs);
    rxj_onnx_texts names = {0}; /* first, so that no symbol takes one */
    RXJ_EACH (input, inputs)
        RXJ_PUSH(c, names, rxj_onnx_claim_name(c, &s->names, input->name));
    for (size_t i = 0; i < names.count; i++) {
        move_to(m, "input", inputs.at[i]->name);
        RXJ_PUSH(c, m->writer.func->params,
                 rxj_new_value(c, names.at[i], input_type(s, inputs.at[i]), m->writer.loc));
    }
    m->writer.loc = 0;
}

/* A sequence is returned as a tuple. */
static rxj_expr *result_for(rxj_importer *m, const rxj_onnx_value_info *output, rxj_expr *value) {
    move_to(m, "output", output->name);
    const rxj_onnx_tensor_type *type = tensor_type_of(output);
    if (type && type->elem_type)
        rxj_onnx_element_of(m, type->elem_type, false);
    value = rxj_onnx_operand(m, value);
    if (value->kind == RXJ_LIST)
        return rxj_tuple(m->c, value->args);
    rxj_onnx_dtype(m, value);
    return value;
}

static void write_main(rxj_context *c, void *data) {
    signature s = {data};
    rxj_importer *m = s.m;
    struct rxj_func *main = m->writer.func;
    const rxj_onnx_graph *graph = m->model->graph;
    declare_inputs(&s);
    rxj_exprs results =
        rxj_onnx_run_graph(m, &(rxj_onnx_scope){0}, graph, rxj_uses(c, main->params));
    for (size_t i = 0; i < results.count; i++)
        results.at[i] = result_for(m, graph->output.at[i], results.at[i]);
    main->body.result = results.count == 1 ? results.at[0] : rxj_tuple(c, results);
    rxj_map symbols = {0}; /* those that a caller has too */
    RXJ_EACH (param, main->params)
        rxj_match_type(c, param->type, param->type, &symbols);
    main->result_type = rxj_resolve_type(c, rxj_type_of(c, NULL, main->body.result), &symbols);
    rxj_onnx_attach_weights(m, main, &s.names);
    rxj_add_func(c, m->writer.program, main);
}

const rxj_program *rxj_import_onnx(rxj_context *c, const rxj_onnx_request *request,
                                   rxj_onnx_files *files) {
    const rxj_onnx_model *model = rxj_onnx_decode(
        c, request->path ? rxj_onnx_map_model(c, files, request->path) : request->bytes);
    rxj_importer m = {c,
                      RXJ_NEW(c, rxj_definition, c),
                      request,
                      files,
                      model,
                      .name = "result",
                      .nodes_left = model->node_count * MAX_TIMES_TRANSLATED + MAX_ADDED_NODES};
    m.writer =
        (rxj_writer){c, rxj_alloc(c, 1, sizeof(rxj_program)), RXJ_NEW(c, struct rxj_func, "main")};
    rxj_onnx_declare_tensors(&m);
    rxj_onnx_survey(&m);
    const char *error = rxj_attempt(c, write_main, &m);
    if (error && !m.has_given_up)
        rxj_onnx_record_error(&m, error);
    if (m.error_count)
        rxj_throw(c, rxj_error(RXJ_ERROR_SOURCE, "%s", m.errors.at));
    return m.writer.program;
}
