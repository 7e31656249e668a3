/* Finds the module in a Python file, with the imports and the constants around it. Nothing is run:
 * any other Python is passed over. */
#include "ir/script/reader.h"

static const struct {
    const char *name, *path;
} usual_imports[] = {{"relax", "tvm.relax"}, {"tir", "tvm.tir"}, {"tirx", "tvm.tirx"}};

/* A value is parsed only when the module uses it, since it may be any Python. */
typedef struct assignment {
    const rxj_token *start, *end;
    rxj_syntax *value;
} assignment;

typedef struct constant {
    assignment *assignment;
    size_t index, count; /* among the names that the value is unpacked into */
    rxj_loc assigned_again;
} constant;

/* What the dotted name here stands for, or "". Unlike an expression, it cannot fail to parse. */
static const char *parse_path(rxj_reader *r, rxj_parser *p) {
    rxj_syntax *name = NULL;
    for (int i = 0; i < RXJ_MAX_NESTING && p->at->kind == RXJ_TOKEN_NAME; i++) {
        name = RXJ_NEW(p->c, struct rxj_syntax, name ? RXJ_PY_MEMBER : RXJ_PY_NAME,
                       .text = rxj_expect_name(p), .head = name);
        if (!rxj_accept(p, "."))
            break;
    }
    return name ? rxj_path_of(r, name) : "";
}

static void skip_statement(rxj_parser *p) {
    while (!rxj_ends_line(p->at) && !rxj_sees(p, ";"))
        p->at++;
}

/* ---- Imports ---- */

/* The name after `word`, or NULL. Like all here it cannot fail, as a comment may only look like an
 * import. */
static const char *name_after(rxj_parser *p, const char *word) {
    return rxj_accept(p, word) && p->at->kind == RXJ_TOKEN_NAME ? rxj_expect_name(p) : NULL;
}

static const char *parse_dotted(rxj_parser *p) {
    rxj_string path = {0};
    for (const char *name = rxj_expect_name(p); name; name = name_after(p, "."))
        rxj_appendf(p->c, &path, "%s%s", path.count ? "." : "", name);
    return path.at;
}

/* import: ["from" dotted] "import" ["("] dotted ["as" NAME] ("," ...)*
 * One that comes after the module must not change it, but may be what the next module needs. */
static void read_import(rxj_reader *r, rxj_parser *p, bool is_late) {
    bool has_package = rxj_accept(p, "from");
    if (has_package && p->at->kind != RXJ_TOKEN_NAME)
        return;
    const char *package = has_package ? rxj_format(p->c, "%s.", parse_dotted(p)) : "";
    if (!rxj_accept(p, "import"))
        return;
    rxj_accept(p, "(");
    while (p->at->kind == RXJ_TOKEN_NAME) {
        const char *name = parse_dotted(p), *path = rxj_format(p->c, "%s%s", package, name);
        const char *alias = name_after(p, "as");
        if (!is_late || rxj_starts_with(path, "tvm"))
            rxj_enter(r->scratch, &r->file->imports, alias ? alias : name, path);
        r->file->is_modern |= rxj_is_one_of(path, "tvm.script.tirx tvm.script.parser.tirx");
        rxj_accept(p, ",");
    }
}

/* TVM prints its imports as comments. */
static void read_commented_imports(rxj_reader *r) {
    const char *text = r->c->source->text;
    for (const char *at = text; (at = strstr(at, "# from tvm.script import "));) {
        at += strlen("# ");
        size_t size = strspn(at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_., ");
        const char *line = rxj_copy_text(r->scratch, at, size);
        rxj_loc loc = (size_t)(at - text) + 1;
        if (strcspn(at, "\r\n") == size)
            read_import(r, &(rxj_parser){r->scratch, rxj_tokenize(r->scratch, line, size, loc)},
                        false);
    }
}

/* ---- Constants ---- */

static const char *text_of(rxj_reader *r, const rxj_token *token) {
    return rxj_copy_text(r->scratch, token->text, token->size);
}

static void assign(rxj_reader *r, const rxj_token *name, constant made) {
    const char *text = text_of(r, name);
    constant *earlier = rxj_find(&r->file->constants, text);
    if (earlier)
        earlier->assigned_again = name->loc;
    else
        rxj_enter(r->scratch, &r->file->constants, text, rxj_copy(r->scratch, &made, sizeof made));
}

/* targets: NAME ("," NAME)* [":" NAME] "=". Returns how many; or 0, and then it takes nothing. */
static size_t parse_targets(rxj_parser *p) {
    rxj_parser ahead = *p;
    size_t count = 0;
    for (bool more = true; more && ahead.at->kind == RXJ_TOKEN_NAME; count++) {
        ahead.at++;
        more = rxj_accept(&ahead, ",");
    }
    if (rxj_accept(&ahead, ":") && ahead.at->kind == RXJ_TOKEN_NAME)
        ahead.at++;
    if (!count || !rxj_accept(&ahead, "="))
        return 0;
    *p = ahead;
    return count;
}

/* assignment: targets+ expressions */
static void read_assignment(rxj_reader *r, rxj_parser *p) {
    if (rxj_is_augmented_assignment(p->at + 1) && rxj_find(&r->file->constants, text_of(r, p->at)))
        assign(r, p->at, (constant){0});
    assignment *shared = rxj_alloc(r->scratch, 1, sizeof *shared);
    const rxj_token *names = p->at;
    for (size_t count; (count = parse_targets(p)); names = p->at)
        for (size_t i = 0; i < count; i++)
            assign(r, &names[2 * i], (constant){shared, i, count});
    shared->start = p->at;
    skip_statement(p);
    shared->end = p->at;
}

static rxj_syntax *value_of(rxj_reader *r, assignment *given) {
    if (given->value)
        return given->value;
    rxj_parser p = {r->scratch, given->start, .is_outer = true};
    given->value = rxj_parse_expressions(&p, false);
    if (p.at != given->end)
        rxj_expect_newline(&p);
    return given->value;
}

rxj_syntax *rxj_outer_constant(rxj_reader *r, rxj_syntax *name) {
    const constant *found = rxj_find(&r->file->constants, name->text);
    if (!found)
        return NULL;
    if (found->assigned_again)
        rxj_fail(r->c, name->loc,
                 "%s is assigned more than once outside the module\nnote: the last time is at %s",
                 name->text, rxj_where(r->c, found->assigned_again));
    rxj_charge_steps(r, name->loc, (size_t)(found->assignment->end - found->assignment->start));
    rxj_syntax *value = value_of(r, found->assignment);
    if (found->count == 1)
        return value;
    rxj_syntaxes values = rxj_items_of(r, value);
    if (values.count != found->count)
        rxj_fail(r->c, value->loc, "expected %zu values, written out", found->count);
    return values.at[found->index];
}

/* ---- The module ---- */

/* What a pass over the file has come upon. Only what is chosen is parsed, since the rest may be any
 * Python. */
typedef struct findings {
    RXJ_VEC(const char *) modules;
    rxj_parser chosen;         /* at its decorator */
    RXJ_VEC(rxj_parser) alone; /* functions outside any module */
    rxj_parser metadata;       /* at its string */
} findings;

static bool sees_our_decorator(rxj_reader *r, rxj_parser p) {
    return rxj_accept(&p, "@") &&
           rxj_is_one_of(parse_path(r, &p), "I.ir_module R.function T.prim_func");
}

static rxj_parser past_decorators(rxj_parser p) {
    while (rxj_sees(&p, "@"))
        while ((p.at++)->kind != RXJ_TOKEN_NEWLINE)
            continue;
    if (!rxj_sees(&p, "class"))
        rxj_expect(&(rxj_parser){p.c, p.at}, "def");
    return p;
}

static void find_definition(rxj_reader *r, rxj_parser *p, const char *wanted, findings *found) {
    rxj_parser start = *p, header = past_decorators(*p);
    p->at = rxj_end_of_block(header.at);
    if (!rxj_accept(&header, "class")) {
        RXJ_PUSH(r->scratch, found->alone, start);
        return;
    }
    rxj_loc loc = header.at->loc;
    const char *name = rxj_expect_name(&header);
    RXJ_PUSH(r->scratch, found->modules, name);
    if (wanted ? !rxj_is(name, wanted) : found->chosen.at != NULL)
        return;
    if (found->chosen.at)
        rxj_fail(r->c, loc, "the file has two modules named %s\nnote: rename one", name);
    found->chosen = start;
}

/* Whether this is `metadata = tvm.ir.load_json("...")`. Each print brings its own, so the module's
 * is the last before it, or failing that the first after it. */
static bool find_metadata(rxj_reader *r, rxj_parser p, findings *found) {
    if (!rxj_accept(&p, "metadata") || !rxj_accept(&p, "="))
        return false;
    const char *callee = parse_path(r, &p);
    if (!rxj_is(callee, "tvm.ir.load_json") || !rxj_accept(&p, "(") ||
        p.at->kind != RXJ_TOKEN_STRING)
        return false;
    if (!found->chosen.at || !found->metadata.at)
        found->metadata = p;
    return true;
}

/* The names of a def or a class are its own, so they count only if the module is inside it. */
static void skip_unrelated_definition(rxj_reader *r, rxj_parser *p, const char *wanted) {
    rxj_parser ahead = *p;
    for (const rxj_token *end = rxj_end_of_block(p->at); ahead.at < end; ahead.at++) {
        rxj_parser header = ahead;
        if (wanted ? rxj_accept(&header, "class") && rxj_sees(&header, wanted)
                   : sees_our_decorator(r, ahead))
            return;
    }
    p->at = ahead.at - 1;
}

static void read_other_python(rxj_reader *r, rxj_parser *p, const char *wanted, findings *found) {
    if (rxj_sees(p, "import") || rxj_sees(p, "from"))
        read_import(r, p, found->chosen.at || found->alone.count);
    else if (rxj_sees(p, "def") || rxj_sees(p, "class"))
        skip_unrelated_definition(r, p, wanted);
    else if (p->at->kind == RXJ_TOKEN_NAME && !find_metadata(r, *p, found) && !found->chosen.at)
        read_assignment(r, p);
    skip_statement(p);
    p->at++;
}

static rxj_parser open_source(rxj_reader *r) {
    const rxj_source *source = r->c->source;
    size_t start = source->line_starts[0];
    for (size_t i = 0; i < RXJ_COUNT(usual_imports); i++)
        rxj_enter(r->scratch, &r->file->imports, usual_imports[i].name, usual_imports[i].path);
    read_commented_imports(r);
    return (rxj_parser){r->scratch, rxj_tokenize(r->scratch, source->text + start,
                                                 source->size - start, start + 1)};
}

static findings look_through(rxj_reader *r, rxj_parser p, const char *wanted) {
    findings found = {0};
    while (p.at->kind != RXJ_TOKEN_END)
        (sees_our_decorator(r, p) ? find_definition : read_other_python)(r, &p, wanted, &found);
    return found;
}

static const char *list_modules(rxj_reader *r, findings found) {
    rxj_string text = {0};
    RXJ_EACH (name, found.modules)
        rxj_appendf(r->scratch, &text, "%s%s", text.count ? ", " : "", name);
    return text.count ? text.at : "none";
}

rxj_syntaxes rxj_find_members(rxj_reader *r, const char *wanted) {
    rxj_parser start = open_source(r);
    findings found = look_through(r, start, wanted);
    if (wanted && !found.chosen.at)
        rxj_fail(r->c, 0, "no module is named %s; the file has: %s", wanted,
                 list_modules(r, look_through(r, start, NULL)));
    if (!wanted && found.modules.count > 1)
        rxj_fail(r->c, 0, "the file has several modules: %s\nnote: choose one, as with --module %s",
                 list_modules(r, found), found.modules.at[0]);
    if (!found.chosen.at && !found.alone.count)
        rxj_fail(r->c, 0,
                 "there is no module here\nnote: expected a class under @I.ir_module, as "
                 "mod.script(show_meta=True) prints it");
    if (found.metadata.at)
        rxj_read_metadata(r, rxj_parse_expression(&found.metadata));
    if (found.chosen.at) {
        rxj_syntax *module = rxj_parse_definition(&found.chosen);
        r->file->class_name = module->text;
        return module->body;
    }
    rxj_syntaxes alone = {0};
    RXJ_EACH (function, found.alone)
        RXJ_PUSH(r->scratch, alone, rxj_parse_definition(&function));
    return alone;
}
