/* Finds the module in a Python file, with the imports and the constants around it. */
#include "ir/script/reader.h"
#include "ir/script/script.h"

static const struct {
    const char *name, *path;
} usual_imports[] = {{"relax", "tvm.relax"}, {"tir", "tvm.tir"}, {"tirx", "tvm.tirx"}};

static void skip_line(rxj_parser *p) {
    while (p->at->kind != RXJ_TOKEN_END && (p->at++)->kind != RXJ_TOKEN_NEWLINE)
        continue;
}

static const char *parse_dotted(rxj_parser *p) {
    const char *path = rxj_expect_name(p);
    while (rxj_accept(p, "."))
        path = rxj_format(p->c, "%s.%s", path, rxj_expect_name(p));
    return path;
}

/* import: ["from" dotted] "import" ["("] dotted ["as" NAME] ("," ...)* */
static void read_import(rxj_reader *r, rxj_parser *p) {
    bool has_package = rxj_accept(p, "from");
    if (has_package && p->at->kind != RXJ_TOKEN_NAME)
        return;
    const char *package = has_package ? rxj_format(p->c, "%s.", parse_dotted(p)) : "";
    rxj_expect(p, "import");
    rxj_accept(p, "(");
    while (p->at->kind == RXJ_TOKEN_NAME) {
        const char *name = parse_dotted(p), *path = rxj_format(p->c, "%s%s", package, name);
        rxj_enter(r->scratch, &r->file->imports, rxj_accept(p, "as") ? rxj_expect_name(p) : name,
                  path);
        rxj_accept(p, ",");
    }
}

static void read_outer_assignment(rxj_reader *r, rxj_parser *p) {
    const char *name = rxj_expect_name(p);
    if (!rxj_accept(p, "="))
        return;
    if (!rxj_is(name, "metadata")) {
        rxj_enter(r->scratch, &r->file->constants, name, p->at);
        return;
    }
    rxj_syntax *call = rxj_parse_expression(p);
    if (rxj_is(rxj_callee_of(r, call), "tvm.ir.load_json") && call->items.count == 1 &&
        call->items.at[0]->kind == RXJ_PY_STRING)
        rxj_read_metadata(r, call->items.at[0]);
}

static const char *decorator_of(rxj_reader *r, rxj_syntax *def) {
    rxj_syntax *head = def->head;
    return !head ? "" : rxj_path_of(r, head->kind == RXJ_PY_CALL ? head->head : head);
}

static bool sees_our_decorator(rxj_reader *r, rxj_parser p) {
    if (!rxj_accept(&p, "@") || p.at->kind != RXJ_TOKEN_NAME)
        return false;
    struct rxj_syntax *name =
        RXJ_NEW(p.c, struct rxj_syntax, RXJ_PY_NAME, .text = rxj_expect_name(&p));
    for (int i = 0; i < RXJ_MAX_NESTING && rxj_accept(&p, "."); i++)
        name = RXJ_NEW(p.c, struct rxj_syntax, RXJ_PY_MEMBER, .text = rxj_expect_name(&p),
                       .head = name);
    return rxj_is_one_of(rxj_path_of(r, name), "I.ir_module R.function T.prim_func");
}

/* The statements of the module's class, or else the functions that stand alone. Any other Python is
 * passed over, a line at a time. */
static rxj_syntaxes find_module(rxj_reader *r, rxj_parser *p) {
    rxj_syntaxes alone = {0};
    rxj_syntax *module = NULL;
    while (p->at->kind != RXJ_TOKEN_END) {
        if (sees_our_decorator(r, *p)) {
            rxj_syntax *def = rxj_parse_definition(p);
            if (def->kind == RXJ_PY_CLASS && module)
                rxj_fail(r->c, def->loc, "the file has two modules, %s and %s\nnote: keep only one",
                         module->text, def->text);
            if (def->kind == RXJ_PY_CLASS)
                module = def;
            else
                RXJ_PUSH(r->scratch, alone, def);
            continue;
        }
        if (rxj_sees(p, "import") || rxj_sees(p, "from"))
            read_import(r, p);
        else if (p->at->kind == RXJ_TOKEN_NAME && !module)
            read_outer_assignment(r, p);
        skip_line(p);
    }
    if (!module && !alone.count)
        rxj_fail(r->c, 0,
                 "there is no module here\nnote: expected a class under @I.ir_module, as "
                 "mod.script(show_meta=True) prints it");
    r->file->class_name = module ? module->text : NULL;
    return module ? module->body : alone;
}

static void declare_member(rxj_reader *r, rxj_syntax *stmt) {
    rxj_program *program = r->file->program;
    const char *callee = stmt->kind == RXJ_PY_EVALUATE ? rxj_callee_of(r, stmt->value) : "";
    const char *decorator = stmt->kind == RXJ_PY_DEF ? decorator_of(r, stmt) : "";
    if (rxj_is(callee, "I.module_attrs")) {
        program->attrs = rxj_read_more_attrs(r, program->attrs, stmt->value);
    } else if (rxj_is(callee, "I.module_global_infos")) {
        program->infos = rxj_read_more_attrs(r, program->infos, stmt->value);
    } else if (rxj_is_one_of(decorator, "R.function T.prim_func")) {
        if (rxj_find(&r->file->globals, stmt->text))
            rxj_fail(r->c, stmt->loc, "the module has two functions named %s", stmt->text);
        rxj_enter(r->scratch, &r->file->globals, stmt->text,
                  RXJ_NEW(r->scratch, rxj_global, stmt, rxj_is(decorator, "T.prim_func")));
    } else {
        rxj_fail(r->c, stmt->loc, "expected a function under @T.prim_func or @R.function");
    }
}

/* The functions as they were written, whatever order they were needed in; local ones come last. */
static const rxj_program *in_written_order(rxj_reader *r, rxj_syntaxes members) {
    const rxj_program *read = r->file->program;
    rxj_program *ordered = rxj_new_program(r->c, read);
    RXJ_EACH (kernel, read->kernels)
        rxj_add_kernel(r->c, ordered, kernel);
    RXJ_EACH (member, members)
        if (member->kind == RXJ_PY_DEF && rxj_find(&read->funcs_by_name, member->text))
            rxj_add_func(r->c, ordered, rxj_find(&read->funcs_by_name, member->text));
    RXJ_EACH (func, read->funcs)
        if (!rxj_find(&ordered->funcs_by_name, func->name))
            rxj_add_func(r->c, ordered, func);
    return ordered;
}

const rxj_program *rxj_read_script(rxj_context *c, rxj_string *warnings) {
    const rxj_source *source = c->source;
    rxj_file file = {rxj_new_program(c, &(rxj_program){0}), warnings,
                     .is_modern = strstr(source->text, "import tirx") != NULL};
    rxj_reader r = {c, rxj_scratch(c), &file, .integer_dtype = RXJ_INT64};
    for (size_t i = 0; i < RXJ_COUNT(usual_imports); i++)
        rxj_enter(r.scratch, &file.imports, usual_imports[i].name, usual_imports[i].path);
    const char *start = source->text + (rxj_starts_with(source->text, "\xEF\xBB\xBF") ? 3 : 0);
    rxj_parser parser = {r.scratch, rxj_tokenize(r.scratch, start, source->text + source->size), 0};
    rxj_syntaxes members = find_module(&r, &parser);
    RXJ_VEC(rxj_global *) globals = {0};
    RXJ_EACH (member, members) {
        declare_member(&r, member);
        if (member->kind == RXJ_PY_DEF)
            RXJ_PUSH(r.scratch, globals, rxj_find(&file.globals, member->text));
    }
    RXJ_EACH (global, globals) {
        if (!global->is_kernel)
            continue;
        global->kernel = rxj_read_kernel(
            &(rxj_reader){c, r.scratch, &file, .integer_dtype = RXJ_INT32}, global->def);
        rxj_add_kernel(c, file.program, global->kernel);
    }
    RXJ_EACH (global, globals)
        if (!global->is_kernel)
            rxj_require_func(&r, global);
    RXJ_EACH (global, globals)
        if (global->is_kernel)
            rxj_move_scalars_first(&r, global);
    return in_written_order(&r, members);
}
