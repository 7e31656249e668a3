/* Reading, printing and comparing modules. */
#include "jit/module.h"

#include "import/onnx/import.h"
#include "ir/equal.h"
#include "ir/script/script.h"
#include "ir/verify.h"
#include "jit/pauses.h"
#include "ops/operator.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

enum { MAX_SOURCE_GIB = 16 };

typedef struct reading {
    rxj_module *module;
    const char *name;
    const char *text; /* NULL to read the file `name` */
    size_t size;
    const char *class_name;
    const rxj_onnx_request *onnx; /* NULL for TVMScript */
} reading;

static void close_file(void *file) {
    fclose(file);
}

static void require_readable_size(rxj_context *c, const char *name, size_t size) {
    if (size > (size_t)MAX_SOURCE_GIB << 30)
        rxj_throw(c, rxj_error(RXJ_ERROR_FILE,
                               "%s is larger than the limit of %d GiB\n"
                               "note: make the weights parameters, and bind them",
                               name, MAX_SOURCE_GIB));
}

static rxj_string read_file(rxj_context *c, const char *path) {
    void **held = rxj_defer(c, close_file);
    FILE *file = *held = fopen(path, "rbe");
    struct stat about = {0};
    rxj_string text = {0};
    bool failed = !file || fstat(fileno(file), &about) != 0;
    for (size_t more = (size_t)about.st_size + 4096; !failed && !feof(file); more = 4096) {
        require_readable_size(c, path, text.count ? text.count : (size_t)about.st_size);
        text.at = rxj_reserve(c, text.at, text.count, more + 1, &text.capacity, 1);
        text.count += fread(text.at + text.count, 1, more, file);
        failed = ferror(file);
    }
    if (failed)
        rxj_throw(c, rxj_error(RXJ_ERROR_FILE, "%s: %s", path, strerror(errno)));
    return text;
}

static void read_module(rxj_context *c, void *data) {
    reading *job = data;
    require_readable_size(c, job->name, job->size);
    rxj_string text = job->text ? (rxj_string){rxj_copy_text(c, job->text, job->size), job->size}
                                : read_file(c, job->name);
    rxj_string warnings = {0};
    rxj_set_source(c, job->name, text.at, text.count);
    job->module->program = rxj_read_script(c, job->class_name, rxj_guess_operator_type, &warnings);
    job->module->warnings = warnings.at;
    job->module->class_name = job->class_name ? rxj_format(c, "%s", job->class_name) : NULL;
    rxj_verify(c, job->module->program);
}

static void import_module(rxj_context *c, void *data) {
    reading *job = data;
    rxj_set_source(c, job->name, "", 0);
    job->module->program = rxj_import_onnx(c, job->onnx, &job->module->files);
    rxj_verify(c, job->module->program);
}

static rxj_status create(reading job, rxj_module **out) {
    job.module = calloc(1, sizeof *job.module);
    if (!job.module)
        return rxj_out_of_memory();
    job.module->references = 1;
    rxj_status status =
        rxj_protect(&job.module->context, job.onnx ? import_module : read_module, &job);
    if (status)
        rxj_module_release(job.module);
    else
        *out = job.module;
    return status;
}

rxj_status rxj_module_parse_class(const char *text, size_t size, const char *name,
                                  const char *class_name, rxj_module **out) {
    return create((reading){NULL, name, size ? text : "", size, class_name}, out);
}

rxj_status rxj_module_read_class(const char *path, const char *class_name, rxj_module **out) {
    const char *extension = strrchr(path, '.');
    if (!extension || strcasecmp(extension, ".onnx") != 0)
        return create((reading){.name = path, .class_name = class_name}, out);
    return class_name ? rxj_error(RXJ_ERROR_ARGUMENT, "%s is ONNX, so it has no classes", path)
                      : rxj_module_read_onnx(path, NULL, 0, out);
}

rxj_status rxj_module_read_onnx(const char *path, const rxj_input_shape *shapes, size_t shape_count,
                                rxj_module **out) {
    rxj_onnx_request request = {path, .shapes = shapes, shape_count};
    return create((reading){.name = path, .onnx = &request}, out);
}

rxj_status rxj_module_parse_onnx(const void *bytes, size_t size, const char *name,
                                 const rxj_input_shape *shapes, size_t shape_count,
                                 rxj_module **out) {
    rxj_onnx_request request = {NULL, {size ? bytes : "", size}, shapes, shape_count};
    return create((reading){.name = name, .onnx = &request}, out);
}

rxj_status rxj_module_check_files(const rxj_module *module) {
    for (; module; module = module->parent) {
        RXJ_TRY(rxj_onnx_check_files(&module->files));
        RXJ_EACH (part, module->parts)
            RXJ_TRY(rxj_module_check_files(part));
    }
    return NULL;
}

rxj_status rxj_module_parse(const char *text, size_t size, const char *name, rxj_module **out) {
    return rxj_module_parse_class(text, size, name, NULL, out);
}

rxj_status rxj_module_read(const char *path, rxj_module **out) {
    return rxj_module_read_class(path, NULL, out);
}

const char *rxj_module_warnings(const rxj_module *module) {
    return module->warnings ? module->warnings : "";
}

rxj_module *rxj_module_retain(const rxj_module *module) {
    rxj_module *shared = (rxj_module *)module;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void rxj_module_release(rxj_module *module) {
    while (module && atomic_fetch_sub(&module->references, 1) == 1) {
        rxj_module *parent = module->parent;
        rxj_onnx_release_files(&module->files);
        RXJ_EACH (part, module->parts)
            rxj_module_release(part);
        rxj_context_clear(&module->context);
        free(module);
        module = parent;
    }
}

rxj_context rxj_context_after(const rxj_module *module) {
    return (rxj_context){.source = module->context.source, .var_count = module->context.var_count};
}

rxj_status rxj_work_on(const rxj_module *module, void (*work)(rxj_context *, void *), void *data) {
    RXJ_TRY(rxj_module_check_files(module));
    rxj_context c = rxj_context_after(module);
    rxj_status status = rxj_protect_compile(&c, work, data);
    rxj_context_clear(&c);
    return status;
}

void rxj_text_release(rxj_text *text) {
    if (!text)
        return;
    free(text->data);
    *text = (rxj_text){0};
}

typedef struct writing {
    const rxj_program *program;
    rxj_string (*write)(rxj_context *, const rxj_program *, const void *);
    const void *data;
    rxj_text *out;
} writing;

rxj_text rxj_export_text(rxj_context *c, rxj_string text) {
    char *copy = calloc(text.count + 1, 1);
    if (!copy)
        rxj_throw(c, rxj_out_of_memory());
    return (rxj_text){text.count ? memcpy(copy, text.at, text.count) : copy, text.count};
}

static void write_text(rxj_context *c, void *data) {
    const writing *job = data;
    *job->out = rxj_export_text(c, job->write(c, job->program, job->data));
}

rxj_status rxj_module_text(const rxj_module *module,
                           rxj_string (*write)(rxj_context *, const rxj_program *, const void *),
                           const void *data, rxj_text *out) {
    return rxj_work_on(module, write_text, &(writing){module->program, write, data, out});
}

static rxj_string print(rxj_context *c, const rxj_program *program, const void *unused) {
    (void)unused;
    return rxj_print_script(c, program);
}

rxj_status rxj_module_print(const rxj_module *module, rxj_text *out) {
    return rxj_module_text(module, print, NULL, out);
}

static rxj_string describe_difference(rxj_context *c, const rxj_program *program,
                                      const void *data) {
    const rxj_module *other = data;
    rxj_difference found = rxj_first_difference(c, program, other->program);
    rxj_string text = {0};
    if (!found.what)
        return text;
    rxj_appendf(c, &text, "%s\n", rxj_diagnostic(c, found.in_a, "differs", found.what));
    c->source = other->context.source;
    rxj_appendf(c, &text, "%s\n", rxj_diagnostic(c, found.in_b, "note", "the second module"));
    return text;
}

rxj_status rxj_module_diff(const rxj_module *a, const rxj_module *b, rxj_text *out) {
    return rxj_module_text(a, describe_difference, b, out);
}
