/* FuseKernels: takes the kernels of a function apart into stages, optimises those as one graph, and
 * makes a scheduled kernel of each stage that is left.
 *
 *   t = R.call_tir(cls.transpose, (w,))
 *   y = R.call_tir(cls.matmul, (x, t))
 *   z = R.call_tir(cls.relu, (y,))
 * becomes
 *   w_packed = R.call_tir(cls.pack, (w,))
 *   z = R.call_tir(cls.matmul_relu, (x, w_packed))
 *
 * So a module runs the same whether or not TVM has fused it. Any other binding stays as it is. */
#include "ir/arith.h"
#include "ir/constant.h"
#include "ir/infer.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "planner/liveness.h"
#include "planner/rewriter.h"
#include "planner/weight_sizes.h"
#include "schedule/feed_kernel.h"
#include "schedule/kernel_maker.h"
#include "schedule/schedule.h"
#include "schedule/stage/read.h"
#include "schedule/stage_calls.h"

typedef struct state {
    rxj_analysis *analysis;
    rxj_stage_caller caller;
} state;

/* Fuses one body. */
typedef struct fuser {
    rxj_context *c;
    rxj_rewriter *w;
    const rxj_liveness *liveness;
    rxj_graph graph;
    rxj_map buffers;  /* variable or constant to its buffer */
    rxj_map outputs;  /* the variable of a binding that became stages to its rxj_buffers */
    rxj_map values;   /* buffer to the Relax value that holds it, and twin to its symbol */
    rxj_map twins;    /* symbol to one that knows its bound, for the stages to use */
    rxj_map owners;   /* buffer to the variable that must hold it */
    rxj_map reread;   /* the buffers that are pinned more than once */
    rxj_map fed;      /* a binding that stays to its `feed`, and that one's node to the binding */
    rxj_table shared; /* a hoisted call's key to its result */
} fuser;

static bool is_weight(const fuser *f, rxj_expr *e) {
    rxj_roots roots = rxj_roots_of(f->liveness, e);
    rxj_func *func = f->liveness->func;
    if (roots.count != 1 || !rxj_is_stable(f->liveness, e))
        return e->kind == RXJ_CONSTANT;
    const rxj_root *root = roots.at[0];
    if (root->binding)
        return root->binding->kind == RXJ_BIND && root->binding->value->kind == RXJ_CONSTANT;
    return root->least >= rxj_input_count(func);
}

static bool is_parameter(const fuser *f, rxj_expr *e) {
    rxj_roots roots = rxj_roots_of(f->liveness, e);
    return roots.count == 1 && !roots.at[0]->binding && roots.at[0]->var == e->var &&
           !roots.at[0]->is_bundled;
}

static rxj_expr *with_bounds(rxj_context *c, rxj_expr *e, void *data) {
    fuser *f = data;
    if (e->kind != RXJ_VAR)
        return rxj_rewrite_args(c, e, with_bounds, f);
    int64_t bound = rxj_upper_bound(f->w->old_func, e->var);
    if (bound > 0 && rxj_is_integer(e->dtype) && !rxj_get(&f->twins, e->var)) {
        struct rxj_var *twin = rxj_new_var(c, e->var->name, e->dtype);
        twin->is_size = e->var->is_size;
        twin->bound = bound;
        rxj_put(c, &f->twins, e->var, rxj_use(c, twin));
        rxj_put(c, &f->values, twin, e);
        if (rxj_get(&f->graph.weight_symbols, e->var))
            rxj_put(c, &f->graph.weight_symbols, twin, twin);
    }
    return rxj_substitute(c, e, &f->twins);
}

static struct rxj_buffer *buffer_for(fuser *f, const char *name, rxj_type *type, rxj_loc loc) {
    rxj_exprs dims = with_bounds(f->c, rxj_tuple(f->c, type->dims), f)->args;
    struct rxj_buffer *buffer = rxj_new_buffer(f->c, name, type->dtype, dims);
    buffer->loc = loc;
    return buffer;
}

static rxj_buffer *input_buffer(fuser *f, rxj_expr *e, size_t position) {
    rxj_context *c = f->c;
    const void *key = e->kind == RXJ_VAR ? (const void *)e->var : e->constant;
    rxj_buffer *buffer = rxj_get(&f->buffers, key);
    if (buffer)
        return buffer;
    rxj_type *type = rxj_type_of(c, NULL, e);
    buffer = buffer_for(f, e->kind == RXJ_VAR ? e->var->name : "constant", type, e->loc);
    rxj_put(c, &f->buffers, key, buffer);
    rxj_expr *count = rxj_product(c, type->dims);
    if (e->kind == RXJ_CONSTANT && rxj_is_int(count, 1)) {
        rxj_stage literal = rxj_new_stage(c, "constant", buffer);
        literal.value = rxj_get_element(c, e->constant, 0);
        rxj_add_node(&f->graph, literal, position, 0);
        return buffer;
    }
    rxj_put(c, &f->values, buffer, e);
    if (f->graph.has_bind_step && is_weight(f, e) &&
        rxj_bytes_at_bind_time(c, type, &f->graph.weight_symbols) >= 0)
        rxj_put(c, &f->graph.weights, buffer, buffer);
    if (e->kind == RXJ_CONSTANT || is_parameter(f, e))
        rxj_put(c, &f->graph.given, buffer, buffer);
    return buffer;
}

static void define(fuser *f, rxj_var *var, rxj_buffers outputs) {
    rxj_put(f->c, &f->outputs, var, rxj_copy(f->c, &outputs, sizeof outputs));
    if (var->type->kind == RXJ_TENSOR_TYPE)
        rxj_put(f->c, &f->buffers, var, outputs.at[0]);
}

/* Whether the stages write each output, and no input. */
static bool writes_just(rxj_stages stages, rxj_buffers inputs, rxj_buffers outputs) {
    size_t written = 0;
    RXJ_EACH (stage, stages) {
        RXJ_EACH (input, inputs)
            if (stage.out == input)
                return false;
        RXJ_EACH (output, outputs)
            written += stage.out == output;
    }
    return written == outputs.count;
}

/* Whether the variable's type is just what the call makes, so that its uses can be trusted. */
static bool is_plain_call(fuser *f, rxj_binding *binding) {
    rxj_expr *call = binding->value;
    if (binding->kind != RXJ_BIND || !rxj_is_op(call, RXJ_OP_CALL_TIR) ||
        call->args.at[1]->kind != RXJ_FIELDS)
        return false;
    rxj_type *made = rxj_type_of(f->c, NULL, call),
             *common = rxj_common_type(f->c, made, binding->var->type);
    return made->kind == common->kind && made->has_dims == common->has_dims;
}

static bool absorb_call(fuser *f, rxj_binding *binding, size_t position) {
    rxj_context *c = f->c;
    rxj_kernel *kernel = rxj_kernel_of(f->w->from, binding->value->args.at[0]);
    rxj_exprs args = binding->value->args.at[1]->args;
    rxj_types types = rxj_kernel_arg_types(c, binding->value);
    rxj_map values = {0};
    if (!rxj_match_kernel(c, kernel, types, &values))
        return false;
    rxj_var_set symbols = {.c = c};
    RXJ_EACH (param, kernel->params)
        rxj_walk(param.buffer ? rxj_tuple(c, param.buffer->shape) : rxj_use(c, param.scalar),
                 rxj_collect_var, &symbols);
    RXJ_EACH (symbol, symbols.vars)
        if (rxj_get(&values, symbol))
            rxj_put(c, &values, symbol, with_bounds(c, rxj_get(&values, symbol), f));
    rxj_buffers inputs = {0}, outputs = {0};
    bool is_stable = rxj_is_stable(f->liveness, rxj_use(c, binding->var));
    for (size_t i = 0; i < types.count; i++) {
        rxj_buffer *param = kernel->params.at[i].buffer;
        if (param && i < args.count) {
            RXJ_PUSH(c, inputs, input_buffer(f, args.at[i], position));
            is_stable &= rxj_is_stable(f->liveness, args.at[i]);
        } else if (param) {
            RXJ_PUSH(c, outputs, buffer_for(f, binding->var->name, types.at[i], binding->loc));
        }
        if (param)
            rxj_put(c, &values, param, i < args.count ? RXJ_LAST(inputs) : RXJ_LAST(outputs));
    }
    rxj_stage_reader r = {c, kernel->name, &values};
    if (!outputs.count || !rxj_read_kernel_stages(&r, kernel) ||
        !writes_just(r.stages, inputs, outputs))
        return false;
    RXJ_EACH (stage, r.stages) {
        stage.skips_zeros = stage.term && rxj_attr_is_true(kernel->attrs, RXJ_SKIP_ATTR);
        rxj_graph_node *node = rxj_add_node(&f->graph, stage, position, binding->loc);
        node->reads_mutable = !is_stable;
        node->may_quantize = stage.term && rxj_attr_is_true(kernel->attrs, RXJ_QUANTIZE_ATTR);
    }
    define(f, binding->var, outputs);
    return true;
}

/* A new name for a stage's buffer is a stage that copies it, which inlining then removes. */
static bool absorb_alias(fuser *f, rxj_binding *binding, size_t position) {
    rxj_context *c = f->c;
    rxj_expr *value = binding->value, *source = value->kind == RXJ_ITEM ? value->args.at[0] : value;
    const rxj_buffers *made = source->kind == RXJ_VAR ? rxj_get(&f->outputs, source->var) : NULL;
    rxj_type *type = binding->var->type;
    if (binding->kind != RXJ_BIND || !made ||
        !rxj_is_stable(f->liveness, rxj_use(c, binding->var)) ||
        !rxj_type_bytes(c, rxj_common_type(c, type, rxj_type_of(c, NULL, value))))
        return false;
    rxj_buffer *from = made->at[value->kind == RXJ_ITEM ? value->integer : 0];
    const rxj_graph_node *producer = rxj_get(&f->graph.producers, from);
    rxj_buffers outputs = {0};
    RXJ_PUSH(c, outputs, buffer_for(f, binding->var->name, type, binding->loc));
    rxj_stage copy = rxj_new_stage(c, producer->stage.name, outputs.at[0]);
    copy.value = rxj_simplify(c, rxj_load(c, from, rxj_uses(c, copy.axes)));
    rxj_add_node(&f->graph, copy, position, binding->loc);
    define(f, binding->var, outputs);
    return true;
}

/* Marks what a binding that stays, or the body's result, needs from the graph. */
static bool pin(rxj_expr *e, void *data) {
    fuser *f = data;
    const rxj_buffers *made = e->kind == RXJ_VAR ? rxj_get(&f->outputs, e->var) : NULL;
    for (size_t i = 0; made && i < made->count; i++) {
        rxj_graph_node *node = rxj_get(&f->graph.producers, made->at[i]);
        if (node->is_pinned)
            rxj_put(f->c, &f->reread, made->at[i], node);
        node->is_pinned = true;
        rxj_put(f->c, &f->owners, made->at[i], e->var);
    }
    return true;
}

/* The buffer that the stage merely gives another shape, or NULL. */
static rxj_buffer *reshaped_source(rxj_context *c, const rxj_graph_node *node) {
    const rxj_stage *stage = &node->stage;
    rxj_expr *load = stage->value;
    bool is_reshape =
        !stage->term && !node->reads_mutable && load->kind == RXJ_LOAD &&
        rxj_prove_equal(c, rxj_product(c, load->buffer->shape),
                        rxj_product(c, stage->out->shape)) &&
        rxj_prove_equal(c, rxj_flat_index(c, load), rxj_flat_index(c, rxj_stage_target(c, stage)));
    return is_reshape ? load->buffer : NULL;
}

/* Equal for calls of one kernel on the same tensors. */
static const char *key_of(rxj_context *c, rxj_expr *call) {
    rxj_string key = {0};
    rxj_append(c, &key, call->args.at[0]->text);
    RXJ_EACH (arg, call->args.at[1]->args)
        rxj_appendf(c, &key, " %p", arg->kind == RXJ_VAR ? (const void *)arg->var : arg->constant);
    return key.at;
}

static void emit_node(fuser *f, const rxj_graph_node *node) {
    rxj_context *c = f->c;
    rxj_buffer *out = node->stage.out, *source = reshaped_source(c, node);
    rxj_expr *value =
        source
            ? rxj_new_call(c, RXJ_OP_RESHAPE,
                           RXJ_EXPRS(rxj_get(&f->values, source),
                                     rxj_shape(c, rxj_substitute_all(c, out->shape, &f->values))),
                           NULL)
            : rxj_call_stage(&((state *)f->w->data)->caller, f->w, node, &f->values);
    /* Weights that several kernels use, as an unrolled loop's are, are prepared once. */
    const char *key = node->is_fixed && !source ? key_of(c, value) : NULL;
    rxj_expr *earlier = key ? rxj_find(&f->shared, key) : NULL;
    rxj_var *owner = rxj_get(&f->owners, out);
    if (owner && owner->type->kind == RXJ_TENSOR_TYPE) {
        rxj_keep(f->w, RXJ_NEW(c, struct rxj_binding, RXJ_BIND, f->w->current->loc, owner,
                               earlier ? earlier : value));
        value = rxj_use(c, owner);
    } else {
        value = earlier ? earlier : rxj_emit(f->w, out->name, value);
    }
    if (key)
        rxj_enter(c, &f->shared, key, value);
    rxj_put(c, &f->values, out, value);
}

/* A node that the kernel of a binding works out, in the place of an argument. */
typedef struct feed {
    const rxj_graph_node *node;
    size_t index;
} feed;

/* That saves a launch. On a CPU it would only keep the map from its vectors. */
static void choose_feed(fuser *f, rxj_binding *binding) {
    rxj_expr *call = binding->value;
    if (!f->graph.machine->is_gpu || binding->kind != RXJ_BIND ||
        rxj_get(&f->outputs, binding->var) ||
        (!rxj_is_op(call, RXJ_OP_CALL_TIR) && !rxj_is_op(call, RXJ_OP_CALL_TIR_INPLACE)) ||
        call->args.at[1]->kind != RXJ_FIELDS)
        return;
    rxj_exprs args = call->args.at[1]->args;
    for (size_t i = 0; i < args.count && !rxj_get(&f->fed, binding); i++) {
        rxj_buffer *buffer =
            args.at[i]->kind == RXJ_VAR ? rxj_get(&f->buffers, args.at[i]->var) : NULL;
        const rxj_graph_node *node = buffer ? rxj_get(&f->graph.producers, buffer) : NULL;
        if (node && !rxj_get(&f->reread, buffer) && rxj_can_feed_kernel(f->w, call, i, node)) {
            rxj_put(f->c, &f->fed, binding, RXJ_NEW(f->c, feed, node, i));
            rxj_put(f->c, &f->fed, node, binding);
        }
    }
}

static rxj_body rebuild(fuser *f, rxj_body body) {
    rxj_context *c = f->c;
    size_t next = 0;
    RXJ_EACH (binding, body.bindings)
        choose_feed(f, binding);
    for (size_t i = 0; i < body.bindings.count; i++) {
        rxj_binding *binding = f->w->current = body.bindings.at[i];
        for (; next < f->graph.nodes.count && f->graph.nodes.at[next]->position == i; next++)
            if (!rxj_get(&f->fed, f->graph.nodes.at[next]))
                emit_node(f, f->graph.nodes.at[next]);
        const rxj_buffers *made = rxj_get(&f->outputs, binding->var);
        const feed *fed = rxj_get(&f->fed, binding);
        if (fed) {
            rxj_rebind(f->w, binding,
                       rxj_feed_kernel(f->w, binding->value, fed->index, fed->node, &f->values));
        } else if (!made) {
            rxj_keep(f->w, binding);
        } else if (binding->var->type->kind == RXJ_TUPLE_TYPE && rxj_get(&f->owners, made->at[0])) {
            rxj_exprs fields = {0};
            RXJ_EACH (buffer, *made)
                RXJ_PUSH(c, fields, rxj_get(&f->values, buffer));
            rxj_rebind(f->w, binding, rxj_tuple(c, fields));
        }
    }
    return (rxj_body){f->w->out, body.result};
}

static bool may_write(const fuser *f, rxj_binding *binding) {
    rxj_expr *value = binding->value;
    if (binding->kind == RXJ_BRANCH || value->kind != RXJ_CALL)
        return binding->kind == RXJ_BRANCH;
    rxj_action action = rxj_action_of(f->c, value);
    RXJ_EACH (operand, action.operands)
        if (!rxj_is_number(operand->dtype) && !rxj_is_stable(f->liveness, operand))
            return true;
    return false;
}

static rxj_body fuse(rxj_rewriter *w, rxj_body body) {
    const state *pass = w->data;
    fuser f = {
        w->c, w, rxj_liveness_of(pass->analysis, w->old_func), {w->c, pass->caller.p->machine}};
    f.graph.has_bind_step =
        body.result == w->old_func->body.result && !w->func->is_private && !f.liveness->is_called;
    f.graph.weight_symbols = rxj_weight_symbols(w->c, w->old_func).members;
    for (size_t i = 0, epoch = 0, dated = 0; i < body.bindings.count; i++) {
        rxj_binding *binding = body.bindings.at[i];
        if (!(is_plain_call(&f, binding) ? absorb_call : absorb_alias)(&f, binding, i)) {
            rxj_walk_binding(binding, pin, &f);
            epoch += may_write(&f, binding);
        }
        while (dated < f.graph.nodes.count)
            f.graph.nodes.at[dated++]->epoch = epoch;
    }
    rxj_walk(body.result, pin, &f);
    rxj_optimise(&f.graph);
    return rebuild(&f, body);
}

const rxj_program *rxj_fuse_kernels(rxj_pass_context *p, const rxj_program *program) {
    program = rxj_to_non_dataflow(p, program);
    state pass = {rxj_analyse(p->c, program), {p}};
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.body = fuse}, &pass);
}
