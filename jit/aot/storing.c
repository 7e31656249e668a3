#include "jit/aot/storing.h"

#include "ir/walk.h"
#include "jit/aot/packer.h"
#include "jit/cache_folder.h"
#include "jit/library.h"
#include "jit/pauses.h"
#include "runtime/formats/by_name.h"
#include "runtime/written.h"

#include <stdlib.h>

static size_t given_count(const rxj_build_options *options) {
    return options->weights ? rxj_tensors_count(options->weights) : 0;
}

static void release_writer(void *writer) {
    rxj_pack_writer_release(writer);
}

rxj_storing rxj_begin_storing(rxj_context *c, const rxj_build_options *options) {
    rxj_storing s = {c, options, .taken = rxj_alloc(c, given_count(options), sizeof *s.taken),
                     .is_empty = true};
    void **held = rxj_defer(c, release_writer);
    rxj_check(c, rxj_pack_writer_create(&s.writer));
    *held = s.writer;
    return s;
}

/* ---- Weights ---- */

static void release_bound(void *bound) {
    rxj_bound_release(bound);
}

/* A GPU's bind step cannot run here. Its weights are uploaded in any case, and packed there. */
static bool packs_weights(const rxj_storing *s, const rxj_level *level) {
    return s->options->form != RXJ_PLAIN_WEIGHTS && !level->p.config.for_cuda;
}

/* Whether `func` is left with weights in the pack, in the place of any that are attached. */
static bool store_weights(rxj_storing *s, const rxj_level *level, rxj_func *func,
                          const rxj_entry *entry) {
    rxj_context *c = s->c;
    const rxj_function *function = &entry->function;
    bool packs = packs_weights(s, level);
    void **values = rxj_defer(c, free);
    rxj_found_weights found;
    rxj_status status = rxj_find_weights(function, s->options->weights, s->taken, &found);
    *values = found.values;
    rxj_check(c, status);
    bool has_work = function->weight_count || rxj_bind_step_of(c, level->made.unit.program, func);
    if (!found.given && (found.lack || !packs || !has_work))
        return false;
    rxj_check(c, rxj_require_all_weights(function, &found));
    s->mixes |= found.given && found.defaulted;

    rxj_bound *bound = rxj_alloc(c, 1, sizeof *bound);
    *rxj_defer(c, release_bound) = bound;
    rxj_bind_here(level, func, entry, found.values, packs, bound);
    if (!packs)
        rxj_value_release(&bound->written);
    rxj_check(c, rxj_pack_add(s->writer, function->name, packs ? entry->fingerprint : RXJ_AS_GIVEN,
                              bound));
    rxj_bound_release(bound);
    rxj_enter(c, &s->stored, function->name, func);
    return true;
}

/* ---- Constants ---- */

typedef struct constant_set {
    rxj_context *c;
    rxj_map members;
} constant_set;

static bool include_constant(rxj_expr *e, void *data) {
    constant_set *set = data;
    if (e->kind == RXJ_CONSTANT)
        rxj_put(set->c, &set->members, e->constant, e);
    return true;
}

/* `spent` has the bind steps that will never run again. What only those read is left out. */
static void store_constants(const rxj_storing *s, const rxj_program *program, const rxj_map *spent,
                            rxj_library_contents *contents) {
    constant_set needed = {s->c}, packed = {s->c};
    RXJ_EACH (func, program->funcs) {
        rxj_walk(func->attrs, include_constant, &needed);
        rxj_walk_body(func->body, include_constant, rxj_get(spent, func->name) ? &packed : &needed);
    }
    RXJ_EACH (constant, contents->constants) {
        int64_t offset = -1;
        if (rxj_get(&needed.members, constant) || !rxj_get(&packed.members, constant))
            rxj_check(s->c, rxj_pack_place(s->writer, &(rxj_value){RXJ_TENSOR, .tensor = *constant},
                                           &offset));
        RXJ_PUSH(s->c, contents->constant_offsets, offset);
    }
    contents->constants = (rxj_tensor_list){0};
}

/* ---- The whole ---- */

/* `detached` has the names of the functions that are to lose their attached weights. */
static const rxj_program *without_attached(rxj_context *c, const rxj_program *program,
                                           const rxj_map *detached) {
    rxj_program *made = rxj_new_program(c, program);
    RXJ_EACH (kernel, program->kernels)
        rxj_add_kernel(c, made, kernel);
    RXJ_EACH (func, program->funcs) {
        struct rxj_func *copy = rxj_copy(c, func, sizeof *func);
        if (rxj_get(detached, func->name))
            copy->attrs = rxj_with_attr(c, func->attrs, "params", NULL);
        rxj_add_func(c, made, copy);
    }
    return made;
}

rxj_library_contents rxj_store_level(rxj_storing *s, const rxj_level *level,
                                     const rxj_executable *signatures, rxj_names imports) {
    rxj_context *c = s->c;
    const rxj_program *program = level->made.unit.program;
    const rxj_entry *entry = signatures->entries;
    rxj_map detached = {0}, spent = {0};
    RXJ_EACH (func, program->funcs) {
        if (func->is_private || rxj_is_helper(func) || !store_weights(s, level, func, entry++))
            continue;
        rxj_func *bind = rxj_bind_step_of(c, program, func);
        rxj_put(c, &detached, (bind ? bind : func)->name, func);
        if (bind && !bind->params.count)
            rxj_put(c, &spent, bind->name, func);
    }
    program = without_attached(c, program, &detached);
    rxj_library_contents contents = rxj_describe_level(level, program, imports);
    store_constants(s, program, &spent, &contents);
    s->is_empty &= !detached.count && !contents.constant_offsets.count;
    return contents;
}

/* Where attached weights fill in, a mistyped name leads to no error. */
static void check_leftovers(const rxj_storing *s, rxj_string *warnings) {
    size_t left = 0, first = 0, count = given_count(s->options);
    for (size_t i = count; i-- > 0;) {
        left += !s->taken[i];
        first = s->taken[i] ? first : i;
    }
    const char *name = left ? rxj_tensors_name(s->options->weights, first) : "";
    if (s->options->weights && left == count)
        rxj_throw(s->c, rxj_error(RXJ_ERROR_ARGUMENT,
                                  "no function has a weight that is among the given tensors%s%s\n"
                                  "note: a function's weights are its parameters after num_input",
                                  left ? ", such as " : "", name));
    if (left && s->mixes)
        rxj_appendf(s->c, warnings, "warning: no weight takes the tensor %s%s\n", name,
                    left > 1 ? rxj_format(s->c, ", nor %zu more", left - 1) : "");
}

static rxj_status add_digest(void *data, const void *bytes, size_t size) {
    rxj_storing *s = data;
    rxj_append(s->c, &s->digests, rxj_digest(s->c, bytes, size));
    return NULL;
}

static rxj_status copy_bytes(void *data, const void *bytes, size_t size) {
    char **to = (char **)data;
    *to = mempcpy(*to, bytes, size);
    return NULL;
}

static const char *add_identity(rxj_storing *s) {
    rxj_check(s->c, rxj_pack_stream(s->writer, NULL, add_digest, s));
    const char *identity = rxj_digest(s->c, s->digests.at, s->digests.count);
    rxj_check(s->c, rxj_pack_add(s->writer, "", identity, &(rxj_bound){0}));
    return identity;
}

const rxj_pack_site *rxj_end_storing(rxj_storing *s, rxj_string *warnings) {
    rxj_context *c = s->c;
    const rxj_build_options *options = s->options;
    check_leftovers(s, warnings);
    bool is_external = options->form == RXJ_EXTERNAL_WEIGHTS;
    if (s->is_empty && !is_external)
        return NULL;
    int64_t size = rxj_pack_bytes(s->writer);
    if (options->weights_file && (is_external || size > RXJ_MOST_INSIDE)) {
        if (!is_external)
            rxj_appendf(c, warnings,
                        "note: the weights are too large to be inside the library; keep %s beside "
                        "it\n",
                        options->weights_file);
        return RXJ_NEW(c, rxj_pack_site, options->weights_file, add_identity(s));
    }
    rxj_require_room(c, size);
    char *bytes = rxj_alloc(c, (size_t)size, 1), *end = bytes;
    rxj_check(c, rxj_pack_stream(s->writer, NULL, copy_bytes, (void *)&end));
    return RXJ_NEW(c, rxj_pack_site, .bytes = bytes, .size = size);
}

void rxj_hand_over_store(const rxj_storing *s) {
    unsigned paused = rxj_pause_compile();
    rxj_resume_or_throw(
        s->c, paused,
        rxj_pack_stream(s->writer, NULL, s->options->write_weights, s->options->write_data));
}
