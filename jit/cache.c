/* The key comes from the module as it was given, so that a hit runs no pass. An entry holds, in
 * size_ts and bytes:
 *
 *   list(position of a constant among the module's) list(object size, object)
 */
#include "jit/cache.h"

#include "ir/script/script.h"
#include "ir/walk.h"
#include "jit/module.h"
#include "jit/target.h"

#include <sys/stat.h>

/* ---- Keys ---- */

static void add_bytes(rxj_context *c, rxj_string *facts, const void *bytes, size_t size) {
    rxj_append(c, facts, rxj_digest(c, bytes, size));
}

static void add_text(rxj_context *c, rxj_string *facts, const char *text) {
    add_bytes(c, facts, text, strlen(text));
}

/* The source counts with its name and its layout, since the code's messages give positions. It does
 * not tell a module that was built, imported, linked or lowered. No code depends on attached
 * weights. */
static void add_module(rxj_context *c, rxj_string *facts, const rxj_module *module) {
    add_text(c, facts, c->source->name);
    add_text(c, facts, module->class_name ? module->class_name : "");
    add_bytes(c, facts, c->source->text, c->source->size);
    for (size_t i = 0; i < c->source->place_count; i++)
        add_text(c, facts, c->source->places[i]);
    if (module->parent || module->parts.count || !c->source->size)
        add_text(c, facts, rxj_print_script(c, rxj_without_params(c, module->program)).at);
}

static void add_cpu(rxj_context *c, rxj_string *facts, const rxj_cpu *cpu) {
    rxj_appendf(c, facts, " %s %s %s %s %lld %lld ", cpu->triple, cpu->name, cpu->features,
                cpu->tuning, (long long)cpu->machine.l1_bytes, (long long)cpu->machine.l2_bytes);
}

/* LLVM is a shared library, so it may not be the one that this was built with. */
static void add_compiler(rxj_context *c, rxj_string *facts) {
    unsigned major = 0, minor = 0, patch = 0;
    LLVMGetVersion(&major, &minor, &patch);
    rxj_appendf(c, facts, "%s %s %u.%u.%u ", rxj_version(), rxj_sources_digest, major, minor,
                patch);
}

static void add_libdevice(rxj_context *c, rxj_string *facts) {
    const char *path = rxj_find_libdevice(c);
    struct stat about;
    if (path && stat(path, &about) == 0)
        rxj_appendf(c, facts, " %s %lld %lld", path, (long long)about.st_size,
                    (long long)about.st_mtime);
}

static const char *key_of(const rxj_pass_context *p, const rxj_module *module) {
    rxj_context *c = p->c;
    rxj_string facts = {0};
    add_compiler(c, &facts);
    add_module(c, &facts, module);
    add_text(c, &facts, rxj_config_text(c, &p->config));
    add_cpu(c, &facts, p->cpu);
    if (p->config.for_cuda)
        add_libdevice(c, &facts);
    return rxj_digest(c, facts.at, facts.count);
}

typedef struct collector {
    rxj_context *c;
    rxj_tensor_list found;
} collector;

static bool collect_constant(rxj_expr *e, void *data) {
    collector *all = data;
    if (e->kind == RXJ_CONSTANT)
        RXJ_PUSH(all->c, all->found, e->constant);
    return true;
}

static rxj_tensor_list constants_of(rxj_context *c, const rxj_program *program) {
    collector all = {c};
    RXJ_EACH (func, program->funcs) {
        rxj_walk(func->attrs, collect_constant, &all);
        rxj_walk_body(func->body, collect_constant, &all);
    }
    return all.found;
}

/* Nothing tells what a host's own pass will do. */
rxj_cache_slot rxj_find_cache_slot(const rxj_pass_context *p, const rxj_module *module) {
    rxj_cache_folder folder = rxj_choose_cache_folder(p->c, &p->config);
    if (!folder.path || p->config.passes.count)
        return (rxj_cache_slot){0};
    return (rxj_cache_slot){folder, key_of(p, module), constants_of(p->c, module->program)};
}

/* ---- The folder, for hosts ---- */

typedef struct question {
    rxj_config config;
    rxj_text *out;
} question;

static void tell_folder(rxj_context *c, void *data) {
    const question *asked = data;
    const char *path = rxj_choose_cache_folder(c, &asked->config).path;
    rxj_string text = {0};
    rxj_append(c, &text, path ? path : "");
    *asked->out = rxj_export_text(c, text);
}

rxj_status rxj_config_cache_folder(const rxj_config *config, rxj_text *out) {
    rxj_context c = {0};
    rxj_status status =
        rxj_protect(&c, tell_folder, &(question){rxj_config_or_default(config), out});
    rxj_context_clear(&c);
    return status;
}

/* ---- Entries ---- */

static size_t take_size(char **at) {
    size_t size = 0;
    memcpy(&size, *at, sizeof size);
    *at += sizeof size;
    return size;
}

/* The folder vouches that these are the very bytes that were kept under this key. */
rxj_compiled rxj_fetch_compiled(rxj_context *c, const rxj_cache_slot *slot) {
    rxj_compiled compiled = {0};
    char *at = slot->key ? rxj_read_entry(c, slot->folder, slot->key).at : NULL;
    if (!at)
        return compiled;
    for (size_t left = take_size(&at); left; left--)
        RXJ_PUSH(c, compiled.constants, slot->constants.at[take_size(&at)]);
    for (size_t left = take_size(&at); left; left--) {
        size_t size = take_size(&at);
        RXJ_PUSH(c, compiled.objects, {at, size});
        at += size;
    }
    return compiled;
}

static void put_size(rxj_context *c, rxj_string *entry, size_t size) {
    rxj_append_bytes(c, entry, (const char *)&size, sizeof size);
}

void rxj_keep_compiled(rxj_context *c, const rxj_cache_slot *slot, rxj_compiled compiled) {
    if (!slot->key)
        return;
    rxj_map places = {0};
    for (size_t i = 0; i < slot->constants.count; i++)
        rxj_put(c, &places, slot->constants.at[i], (const void *)&slot->constants.at[i]);
    rxj_string entry = {0};
    put_size(c, &entry, compiled.constants.count);
    RXJ_EACH (constant, compiled.constants) {
        const DLTensor **place = (const DLTensor **)rxj_get(&places, constant);
        if (!place) /* a pass made it, so a hit would not have it */
            return;
        put_size(c, &entry, (size_t)(place - slot->constants.at));
    }
    put_size(c, &entry, compiled.objects.count);
    RXJ_EACH (object, compiled.objects) {
        put_size(c, &entry, object.count);
        rxj_append_bytes(c, &entry, object.at, object.count);
    }
    rxj_write_entry(c, slot->folder, slot->key, entry);
}
