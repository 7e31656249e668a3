#include "model.h"

#include "progress.h"
#include "random.h"
#include "results.h"
#include "sizes.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static bool open_library(const options *asked, model *m) {
    if (asked->given & (COMPILING | FLAG(MODULE) | FLAG(PROFILE)))
        return fail("%s is compiled already, so it takes no compiler options", asked->modules[0]);
    return succeeded(rxj_executable_open(asked->modules[0], NULL, 0, &m->executable));
}

static bool compile_module(const options *asked, const rxj_module *module, model *m) {
    progress *line = begin_progress(asked->config);
    return succeeded(end_progress(line, rxj_compile(module, asked->config, &m->executable)));
}

static bool compile(const options *asked, model *m) {
    double start = now();
    rxj_module *module = NULL;
    bool ok = has_suffix(asked->modules[0], ".so")
                  ? open_library(asked, m)
                  : read_operand(asked, 0, &module) && compile_module(asked, module, m);
    m->compile_seconds = now() - start;
    if (ok && asked->given & FLAG(PROFILE))
        ok = succeeded(rxj_module_explain(module, "json", asked->config, &m->explanation));
    rxj_module_release(module);
    return ok;
}

static bool report_missing(const model *m, const rxj_parameter *parameter) {
    fail("%s: no value is given for %s", m->arguments.function->name, parameter->name);
    note_expected(parameter);
    note_contents(&m->files);
    if (m->files.count == 0)
        fputs("note: name a file with --inputs, or use --random-inputs\n", stderr);
    return false;
}

/* Returns whether there were any. */
static bool supply_attached(signature *arguments) {
    bool any = false;
    for (size_t i = 0; i < arguments->count; i++) {
        const DLTensor *attached = arguments->parameters[i]->attached;
        if (attached && arguments->values[i].kind == RXJ_NONE) {
            arguments->values[i] = (rxj_value){.kind = RXJ_TENSOR, .tensor = *attached};
            any = true;
        }
    }
    return any;
}

static size_t count_leaves(const rxj_value *values, size_t count, bool are_given) {
    size_t found = 0;
    for (const rxj_value *v = values; v < values + count; v++)
        found += v->kind == RXJ_TUPLE ? count_leaves(v->tuple.fields, v->tuple.count, are_given)
                                      : (v->kind != RXJ_NONE) == are_given;
    return found;
}

static void mark_as_supplied(const rxj_value *values, size_t count) {
    for (rxj_value *v = (rxj_value *)values; v < values + count; v++)
        if (v->kind == RXJ_TUPLE)
            mark_as_supplied(v->tuple.fields, v->tuple.count);
        else
            v->kind = RXJ_INTEGER;
}

/* A built library's weights may be packed into each other, so they cannot fill in for some. */
static bool supply_stored(model *m) {
    const rxj_function *function = m->arguments.function;
    const rxj_value *weights = m->arguments.values + function->input_count;
    if (!function->has_stored_weights)
        return true;
    m->uses_stored = !count_leaves(weights, function->weight_count, true);
    if (m->uses_stored)
        mark_as_supplied(weights, function->weight_count);
    size_t lacking = count_leaves(weights, function->weight_count, false);
    return !lacking || fail("%s: the files lack %zu of its weights; give all, or none to use the "
                            "library's own",
                            function->name, lacking);
}

/* Supplies what the files lack. A mistyped name then leads to no error, hence the warning. */
static bool supply_defaults(const options *asked, model *m) {
    signature *arguments = &m->arguments;
    bool any = supply_attached(arguments) || m->uses_stored;
    for (size_t i = 0; i < arguments->count; i++) {
        if (arguments->values[i].kind != RXJ_NONE)
            continue;
        if (!(asked->given & FLAG(RANDOM_INPUTS)))
            return report_missing(m, arguments->parameters[i]);
        if (!make_up(arguments, asked, arguments->parameters[i], &m->made_up[i]) ||
            !supply(arguments, i, &m->made_up[i]))
            return false;
        any = true;
    }
    if (any)
        warn_of_leftovers(&m->files);
    return true;
}

static bool find_arguments(const options *asked, model *m) {
    const rxj_function *function = NULL;
    if (!succeeded(rxj_executable_find(m->executable, asked->function, &function)))
        return false;
    m->arguments = open_signature(function);
    m->made_up = allocate(m->arguments.count, sizeof *m->made_up);
    return check_chosen_sizes(&m->arguments, asked) &&
           supply_from_files(&m->arguments, &m->files) && supply_stored(m) &&
           supply_defaults(asked, m);
}

static bool instantiate(const options *asked, model *m) {
    rxj_instance_options chosen = {
        .size = sizeof chosen, .threads = asked->threads, .world = m->world};
    if (!succeeded(rxj_instance_create(m->executable, &chosen, &m->instance)))
        return false;
    rxj_instance_seed(m->instance, (uint64_t)asked->seed);
    const rxj_function *function = m->arguments.function;
    const rxj_value *weights = m->arguments.values + function->input_count;
    double start = now();
    rxj_status status =
        rxj_bind(m->instance, function, weights, m->uses_stored ? 0 : function->weight_count);
    m->bind_seconds = now() - start;
    rxj_value inputs = {.kind = RXJ_TUPLE, .tuple = {m->arguments.values, function->input_count}};
    return succeeded(status) && succeeded(rxj_copy_in(m->instance, &inputs, &m->inputs));
}

bool load_model(const options *asked, model *out) {
    *out = (model){0};
    return (!asks_for_ranks(asked) || join_world(asked, &out->world)) &&
           read_files(asked, out->world, &out->files) && compile(asked, out) &&
           (!rxj_executable_uses_ranks(out->executable) || join_world(asked, &out->world)) &&
           find_arguments(asked, out) && instantiate(asked, out);
}

void release_model(model *loaded) {
    for (size_t i = 0; i < loaded->arguments.count; i++)
        release_made_up(&loaded->made_up[i]);
    free(loaded->made_up);
    rxj_text_release(&loaded->explanation);
    release_signature(&loaded->arguments);
    rxj_value_release(&loaded->inputs);
    rxj_instance_release(loaded->instance);
    rxj_executable_release(loaded->executable);
    release_files(&loaded->files);
    rxj_world_release(loaded->world);
}

bool call_model(const model *loaded, rxj_value *result) {
    return succeeded(rxj_call(loaded->instance, loaded->arguments.function,
                              loaded->inputs.tuple.fields, loaded->inputs.tuple.count, result));
}

bool fetch_result(const model *loaded, rxj_value *result) {
    rxj_value copy = {0};
    bool ok = succeeded(rxj_copy_out(loaded->instance, result, &copy));
    rxj_value_release(result);
    *result = copy;
    return ok;
}

bool write_result(const options *asked, const model *loaded, rxj_value *result) {
    if (!writes(loaded->world, asked->output))
        return true;
    char *path = path_of_rank(asked->output, loaded->world);
    bool ok = fetch_result(loaded, result) && write_results(result, path);
    free(path);
    return ok;
}
