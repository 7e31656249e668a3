#include "jit/aot/header.h"

#include "jit/aot/typed_entry.h"

#include <inttypes.h>

typedef struct writer {
    rxj_context *c;
    const rxj_header_facts *facts;
    rxj_string out;
    rxj_table taken; /* the identifiers at the top level */
} writer;

/* Keeps only what an identifier may hold, and `marks`. Nothing is left that could end a comment,
 * begin one, or join two lines. */
static const char *as_comment(rxj_context *c, const char *text, const char *marks) {
    char *safe = rxj_format(c, "%s", text);
    for (char *at = safe; *at; at++) {
        bool touches_star = *at == '/' && (at[1] == '*' || (at > safe && at[-1] == '*'));
        bool is_trigraph = *at == '?' && at[1] == '?';
        if (touches_star || is_trigraph ||
            !(strchr(RXJ_IDENTIFIER_BYTES, *at) || strchr(marks, *at)))
            *at = '_';
    }
    return safe;
}

static const char in_names[] = " .-", in_types[] = " .-+*/%(),:;=[]?\"";

static const char *new_macro(writer *w, const char *name) {
    char *macro = rxj_format(w->c, "%s%s", w->facts->prefix, name);
    for (char *at = macro; *at; at++)
        *at = (char)(*at >= 'a' ? *at - 'a' + 'A' : *at);
    return rxj_unique_name(w->c, &w->taken, macro);
}

static void write_opening(writer *w) {
    rxj_context *c = w->c;
    const rxj_header_facts *facts = w->facts;
    const rxj_generated *first = &facts->levels.at[0]->made;
    int64_t arena_bytes = 0;
    rxj_appendf(c, &w->out, "/* Written by relaxjit, for %s", first->cpu.triple);
    RXJ_EACH (level, facts->levels) {
        rxj_appendf(c, &w->out, ", %s",
                    facts->levels.count > 1 ? level->p.config.cpu : level->made.cpu.name);
        arena_bytes = rxj_max(arena_bytes, level->made.unit.arena_bytes);
    }
    rxj_appendf(c, &w->out,
                "%s%s. */\n#pragma once\n\n#include <relaxjit/runtime.h>\n\n"
                "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
                "/* What each instance needs for its arena. */\n#define %s %" PRId64 "\n\n"
                "/* For rxj_instance_load or rxj_executable_load.",
                first->arch ? " and " : "", first->arch ? first->arch : "",
                new_macro(w, "arena_bytes"), arena_bytes);
    if (facts->weights_file)
        rxj_appendf(c, &w->out,
                    " They map the file %s,\n * which goes beside the binary that has this.",
                    as_comment(c, facts->weights_file, in_names));
    rxj_appendf(c, &w->out, " */\nextern const rxj_library %slibrary;\n", facts->prefix);
}

static bool has_all_attached(const rxj_function *function) {
    for (size_t i = 0; i < function->weight_count; i++)
        if (!function->parameters[function->input_count + i]->attached)
            return false;
    return true;
}

static void write_comment(writer *w, const rxj_function *function, const rxj_typed_entry *typed) {
    rxj_context *c = w->c;
    int width = 0;
    RXJ_EACH (parameter, typed->parameters)
        width = (int)rxj_min(rxj_max(width, (int64_t)strlen(parameter.name)), 32);
    rxj_appendf(c, &w->out, "\n/* The function \"%s\".", as_comment(c, function->name, in_names));
    if (function->weight_count)
        rxj_append(c, &w->out,
                   rxj_find(w->facts->stored, function->name) || has_all_attached(function)
                       ? " The library has its weights."
                       : " Bind its weights first, as with rxj_bind_file.");
    if (w->facts->levels.at[0]->made.arch)
        rxj_append(c, &w->out, " Tensors are on the GPU.");
    rxj_append(c, &w->out, typed->parameters.count ? "\n *\n" : "\n");
    RXJ_EACH (parameter, typed->parameters)
        rxj_appendf(c, &w->out, " *   %-*s  %s\n", width, parameter.name,
                    as_comment(c, parameter.about, in_types));
    rxj_append(c, &w->out, " */\n");
}

static void write_entry(writer *w, size_t index, rxj_func *func) {
    rxj_context *c = w->c;
    const char *prefix = w->facts->prefix, *name = w->facts->entries.at[index];
    const rxj_function *function = &w->facts->signatures->entries[index].function;
    rxj_typed_entry typed = rxj_type_entry(c, func, function);
    write_comment(w, function, &typed);
    rxj_appendf(c, &w->out, "static inline rxj_status %s(\n    rxj_instance *instance",
                rxj_unique_name(c, &w->taken, rxj_format(c, "%scall_%s", prefix, name)));
    RXJ_EACH (parameter, typed.parameters)
        rxj_appendf(c, &w->out, ",\n    %s", parameter.declaration);
    rxj_appendf(c, &w->out,
                ") {\n%s    return rxj_call_plain(instance, &%slibrary, %zu, values, %zu);\n}\n\n",
                typed.body.at, prefix, index, typed.value_count);
    size_t before = w->out.count;
    RXJ_EACH (parameter, typed.parameters)
        if (parameter.elements >= 0)
            rxj_appendf(c, &w->out, "#define %s %" PRId64 "\n",
                        new_macro(w, rxj_format(c, "%s_%s_count", name, parameter.name)),
                        parameter.elements);
    rxj_appendf(c, &w->out, "%s/* The same, as rxj_call. */\nrxj_entry_point %s%s;\n",
                w->out.count > before ? "\n" : "", prefix, name);
}

rxj_string rxj_write_header(rxj_context *c, const rxj_header_facts *facts) {
    writer w = {c, facts};
    RXJ_EACH (entry, facts->entries)
        rxj_unique_name(c, &w.taken, rxj_format(c, "%s%s", facts->prefix, entry));
    write_opening(&w);
    size_t index = 0;
    RXJ_EACH (func, facts->levels.at[0]->made.unit.program->funcs)
        if (!func->is_private && !rxj_is_helper(func))
            write_entry(&w, index++, func);
    rxj_append(c, &w.out, "\n#ifdef __cplusplus\n}\n#endif\n");
    return w.out;
}
