/* Prints types, Relax functions and the module around them. */
#include "ir/infer.h"
#include "ir/script/printer.h"
#include "ir/script/script.h"
#include "ir/walk.h"

/* In a signature, symbols are not declared yet, so they are written in strings. */
static void print_dim(rxj_printer *p, rxj_expr *dim) {
    if (!p->in_signature || dim->kind == RXJ_INT || dim->kind == RXJ_FLOAT) {
        rxj_print_expr(p, dim);
        return;
    }
    rxj_string *outer = p->out, inside = {0};
    p->out = &inside;
    rxj_print_expr(p, dim);
    p->out = outer;
    rxj_print_string(p, inside.at);
}

static void print_dims(rxj_printer *p, rxj_exprs dims) {
    for (size_t d = 0; d < dims.count; d++) {
        rxj_write(p, d ? ", " : "");
        print_dim(p, dims.at[d]);
    }
}

static void print_types(rxj_printer *p, rxj_types types) {
    for (size_t i = 0; i < types.count; i++) {
        rxj_write(p, i ? ", " : "");
        rxj_print_type(p, types.at[i]);
    }
}

static void print_type_tuple(rxj_printer *p, rxj_types types) {
    rxj_write(p, "(");
    print_types(p, types);
    rxj_write(p, types.count == 1 ? ",)" : ")");
}

static void print_shaped(rxj_printer *p, rxj_type *type) {
    rxj_context *c = p->c;
    bool is_tensor = type->kind == RXJ_TENSOR_TYPE;
    rxj_expr *keywords = NULL;
    if (rxj_is_number(type->dtype))
        keywords = rxj_with_attr(c, keywords, "dtype",
                                 rxj_text_node(c, RXJ_STRING, rxj_dtype_text(c, type->dtype)));
    if (!type->has_dims && type->rank >= 0)
        keywords = rxj_with_attr(c, keywords, "ndim", rxj_int(c, type->rank));
    if (type->device)
        keywords =
            rxj_with_attr(c, keywords, "vdevice", rxj_text_node(c, RXJ_STRING, type->device));
    rxj_write(p, is_tensor ? "R.Tensor" : "R.Shape");
    if (!type->has_dims && !keywords)
        return;
    rxj_write(p, "(");
    if (type->has_dims) {
        rxj_write(p, is_tensor ? "(" : "[");
        print_dims(p, type->dims);
        rxj_write(p, !is_tensor ? "]" : type->dims.count == 1 ? ",)" : ")");
    }
    rxj_print_keywords(p, keywords);
    rxj_write(p, ")");
}

static void print_callable(rxj_printer *p, rxj_type *type) {
    bool outer = p->in_signature;
    p->in_signature = true;
    rxj_write(p, type->has_dims ? "R.Callable(" : "R.Callable(None");
    if (type->has_dims)
        print_type_tuple(p, type->fields);
    rxj_write(p, ", ");
    rxj_print_type(p, type->result);
    rxj_write(p, type->is_impure ? ", False)" : ", True)");
    p->in_signature = outer;
}

void rxj_print_type(rxj_printer *p, rxj_type *type) {
    switch (type->kind) {
    case RXJ_ANY_TYPE: rxj_write(p, "R.Any"); break;
    case RXJ_FUNCTION_TYPE: print_callable(p, type); break;
    case RXJ_SCALAR_TYPE:
        if (!type->has_dims) {
            rxj_write(p, "T.%s", rxj_dtype_text(p->c, type->dtype));
            break;
        }
        rxj_write(p, "R.Prim(value=");
        print_dims(p, type->dims);
        rxj_write(p, ")");
        break;
    case RXJ_TUPLE_TYPE:
        rxj_write(p, type->fields.count ? "R.Tuple(" : "R.Tuple");
        print_types(p, type->fields);
        rxj_write(p, type->fields.count ? ")" : "");
        break;
    default: print_shaped(p, type);
    }
}

static void print_type_args(rxj_printer *p, rxj_expr *call) {
    rxj_op op = call->call->op;
    rxj_types types = call->call->type_args;
    if (!types.count)
        return;
    rxj_write(p, RXJ_LAST(*p->out) == '(' ? "" : ", ");
    if (op != RXJ_OP_CALL_TIR && op != RXJ_OP_CALL_TIR_INPLACE && op != RXJ_OP_CALL_DPS_PACKED) {
        rxj_write(p, "ty_args=");
        print_type_tuple(p, types);
        return;
    }
    bool is_list = types.at[0]->kind == RXJ_TUPLE_TYPE && types.at[0]->fields.count != 1;
    rxj_write(p, is_list ? "out_ty=[" : "out_ty=");
    print_types(p, is_list ? types.at[0]->fields : types);
    rxj_write(p, is_list ? "]" : "");
}

void rxj_print_call(rxj_printer *p, rxj_expr *call) {
    rxj_op op = call->call->op;
    rxj_exprs args = call->args;
    bool in_attr = p->in_attr;
    p->in_attr = false; /* a bare tuple or string could be read as a shape or a dtype */
    if (op == RXJ_OP_CALL) {
        rxj_print_expr(p, args.at[0]);
        args = rxj_exprs_from(args, 1);
    }
    rxj_write(p, "%s(", call->call->name);
    for (size_t i = 0; i < args.count; i++) {
        bool is_name = i == 0 && rxj_op_is(op, RXJ_NAMES_PACKED);
        rxj_write(p, i ? ", " : "");
        if (args.at[i]->kind == RXJ_STRING && (is_name || op == RXJ_OP_UNKNOWN))
            rxj_print_string(p, args.at[i]->text);
        else
            rxj_print_expr(p, args.at[i]);
    }
    print_type_args(p, call);
    rxj_print_keywords(p, call->call->attrs);
    rxj_write(p, ")");
    p->in_attr = in_attr;
}

typedef struct func_printer {
    rxj_printer *p;
    rxj_var_set used, shared; /* the latter more than once */
} func_printer;

static bool is_unit(rxj_type *type) {
    return type->kind == RXJ_TUPLE_TYPE && !type->fields.count;
}

static void print_target(rxj_printer *p, const char *name, rxj_type *type) {
    rxj_line(p, type ? "%s: " : "%s", name);
    if (type)
        rxj_print_type(p, type);
    rxj_write(p, " = ");
}

static void print_bindings(func_printer *f, rxj_bindings bindings);

static void print_branch(func_printer *f, rxj_binding *branch) {
    rxj_printer *p = f->p;
    const char *name = rxj_give_name(p, branch->var, branch->var->name);
    rxj_line(p, "if ");
    rxj_print_expr(p, branch->value);
    for (size_t i = 0; i < 2; i++) {
        if (i)
            rxj_line(p, "else");
        rxj_write(p, ":");
        p->indent++;
        print_bindings(f, branch->arms[i].bindings);
        print_target(p, name, branch->var->type);
        rxj_print_expr(p, branch->arms[i].result);
        p->indent--;
    }
}

/* `value` is the binding's own, or what is nested in it. */
static void print_binding(func_printer *f, rxj_binding *binding, rxj_expr *value) {
    rxj_printer *p = f->p;
    rxj_var *var = binding->var;
    if (binding->kind == RXJ_BRANCH) {
        print_branch(f, binding);
        return;
    }
    bool is_plain = binding->kind == RXJ_BIND && value->kind == RXJ_CALL;
    bool is_statement = is_plain && is_unit(var->type) && !rxj_get(&f->used.members, var) &&
                        !binding->is_output && is_unit(rxj_type_of(p->c, p->program, value));
    bool says_type =
        is_plain && rxj_is_op(value, RXJ_OP_CALL_TIR) && var->type == value->call->type_args.at[0];
    if (is_statement)
        rxj_line(p, "%s", "");
    else
        print_target(p, rxj_give_name(p, var, var->name), says_type ? NULL : var->type);
    rxj_write(p, binding->kind == RXJ_MATCH_CAST ? "R.match_cast(" : "");
    rxj_print_expr(p, value);
    if (binding->kind == RXJ_MATCH_CAST) {
        rxj_write(p, ", ");
        rxj_print_type(p, var->type);
        rxj_write(p, ")");
    }
}

static void print_bindings(func_printer *f, rxj_bindings bindings) {
    rxj_printer *p = f->p;
    rxj_exprs outputs = {0};
    for (size_t i = 0; i < bindings.count; i++) {
        rxj_binding *binding = bindings.at[i];
        if (binding->dataflow && (i == 0 || bindings.at[i - 1]->dataflow != binding->dataflow)) {
            rxj_line(p, "with R.dataflow():");
            p->indent++;
            outputs.count = 0;
        }
        rxj_expr *value = binding->value;
        if (rxj_is_nested(bindings, i) && !rxj_get(&f->shared.members, binding->var))
            binding = bindings.at[++i];
        print_binding(f, binding, value);
        if (binding->is_output)
            RXJ_PUSH(p->c, outputs, rxj_use(p->c, binding->var));
        if (binding->dataflow &&
            (i + 1 == bindings.count || bindings.at[i + 1]->dataflow != binding->dataflow)) {
            rxj_line(p, "R.output(");
            rxj_print_list(p, outputs);
            rxj_write(p, ")");
            p->indent--;
        }
    }
}

static void print_signature(rxj_printer *p, rxj_func *func) {
    rxj_line(p, "@R.function%s",
             func->is_private ? (func->is_impure ? "(pure=False, private=True)" : "(private=True)")
                              : (func->is_impure ? "(pure=False)" : ""));
    rxj_line(p, "def %s(", func->name);
    p->in_signature = true;
    for (size_t i = 0; i < func->params.count; i++) {
        rxj_write(p, "%s%s: ", i ? ", " : "", (const char *)rxj_get(&p->names, func->params.at[i]));
        rxj_print_type(p, func->params.at[i]->type);
    }
    rxj_write(p, ") -> ");
    rxj_print_type(p, func->result_type);
    rxj_write(p, ":");
    p->in_signature = false;
}

/* Bounds find their symbols by name, so they follow when a symbol has to be renamed. */
static rxj_expr *with_renamed_bounds(rxj_printer *p, rxj_expr *attrs, rxj_vars used) {
    rxj_expr *written = rxj_attr(attrs, "tir_var_upper_bound"), *bounds = written;
    RXJ_EACH (var, used) {
        const char *name = rxj_get(&p->names, var);
        if (written && name && !rxj_is(name, var->name))
            bounds = rxj_with_attr(p->c, bounds, name, rxj_attr(written, var->name));
    }
    return bounds == written ? attrs : rxj_with_attr(p->c, attrs, "tir_var_upper_bound", bounds);
}

static bool note_use(rxj_expr *e, void *data) {
    func_printer *f = data;
    if (e->kind == RXJ_VAR)
        rxj_include(rxj_get(&f->used.members, e->var) ? &f->shared : &f->used, e->var);
    return true;
}

static void print_func(rxj_printer *p, rxj_func *func) {
    func_printer f = {p, {.c = p->c}, {.c = p->c}};
    RXJ_EACH (param, func->params) {
        rxj_give_name(p, param, param->name);
        rxj_walk_type(param->type, rxj_collect_var, &f.used);
    }
    rxj_walk_body(func->body, note_use, &f);
    rxj_walk(func->attrs, rxj_collect_var, &f.used);
    RXJ_EACH (var, f.used.vars)
        if (!var->type)
            rxj_give_name(p, var, var->name);
    print_signature(p, func);
    p->indent++;
    RXJ_EACH (var, f.used.vars)
        if (!var->type)
            rxj_line(p, "%s = T.%s()", (const char *)rxj_get(&p->names, var),
                     rxj_dtype_text(p->c, var->dtype));
    rxj_print_attrs_line(p, "R.func_attr", with_renamed_bounds(p, func->attrs, f.used.vars));
    rxj_line(p, "cls = Module");
    p->has_cls = true;
    print_bindings(&f, func->body.bindings);
    rxj_line(p, "return ");
    rxj_print_expr(p, func->body.result);
}

static void print_module(const rxj_printer fresh) {
    const rxj_program *program = fresh.program;
    rxj_printer p = fresh;
    rxj_write(&p, "# from tvm.script import ir as I\n# from tvm.script import tirx as T\n"
                  "# from tvm.script import relax as R\n\n@I.ir_module\nclass Module:");
    rxj_print_attrs_line(&p, "I.module_attrs", program->attrs);
    rxj_print_attrs_line(&p, "I.module_global_infos", program->infos);
    RXJ_EACH (kernel, program->kernels) {
        p = fresh;
        rxj_print_kernel(&p, kernel);
        rxj_write(&p, "\n");
    }
    RXJ_EACH (func, program->funcs) {
        p = fresh;
        print_func(&p, func);
        rxj_write(&p, "\n");
    }
    if (!program->kernels.count && !program->funcs.count)
        rxj_write(&p, "\n    pass\n");
}

void rxj_print_essence(rxj_context *c, const rxj_program *program,
                       void (*add_tensor)(rxj_context *, const DLTensor *, rxj_string *),
                       rxj_string *out) {
    rxj_metadata metadata[2] = {0};
    print_module((rxj_printer){c, program, out, metadata, .indent = 1, .is_anonymous = true});
    for (size_t i = 0; i < RXJ_COUNT(metadata); i++)
        RXJ_EACH (tensor, metadata[i].tensors)
            add_tensor(c, tensor, out);
}

rxj_string rxj_print_script(rxj_context *c, const rxj_program *program) {
    rxj_string body = {0}, text = {0};
    rxj_metadata metadata[2] = {0};
    print_module((rxj_printer){c, program, &body, metadata, .indent = 1});
    rxj_print_metadata(c, metadata, &text);
    rxj_append_bytes(c, &text, body.at, body.count);
    return text;
}
