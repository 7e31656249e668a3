/* Ahead of time: a library as an object file, the header that declares it, and its weights. */
#include "codegen/host/ffi.h"
#include "jit/aot/header.h"
#include "jit/aot/storing.h"
#include "jit/library.h"
#include "jit/progress.h"

typedef struct building {
    const rxj_module *module;
    const rxj_config *config;
    rxj_build_options options;
    rxj_text object, header, warnings;
} building;

/* Weak, so that several objects can be linked into one program. */
static void add_common_name(rxj_context *c, LLVMModuleRef module, const char *prefix) {
    LLVMValueRef library = LLVMGetNamedGlobal(module, rxj_format(c, "%slibrary", prefix));
    if (!LLVMGetNamedGlobal(module, RXJ_LIBRARY_SYMBOL))
        LLVMSetLinkage(
            LLVMAddAlias2(module, LLVMGlobalGetValueType(library), 0, library, RXJ_LIBRARY_SYMBOL),
            LLVMWeakAnyLinkage);
}

static void check_options(rxj_context *c, const rxj_build_options *options) {
    rxj_require_prefix(c, options->prefix ? options->prefix : "");
    if (options->form < RXJ_PACKED_WEIGHTS || options->form > RXJ_PLAIN_WEIGHTS)
        rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT, "options.form is not an rxj_weights_form"));
    if ((options->weights_file || options->form == RXJ_EXTERNAL_WEIGHTS) &&
        !(options->weights_file && options->write_weights))
        rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT,
                               "a file of weights needs both weights_file and write_weights"));
}

static void build(rxj_context *c, void *data) {
    building *job = data;
    check_options(c, &job->options);
    rxj_header_facts facts = {job->options.prefix,
                              rxj_generate_levels(c, job->module->program, job->config)};
    rxj_level *first = facts.levels.at[0];
    rxj_unit *unit = &first->made.unit;
    rxj_names imports = rxj_emit_imports(unit);

    rxj_storing storing = rxj_begin_storing(c, &job->options);
    rxj_library_contents *contents = rxj_alloc(c, facts.levels.count, sizeof *contents);
    for (size_t i = 0; i < facts.levels.count; i++) {
        facts.signatures = rxj_signatures_of(facts.levels.at[i]);
        contents[i] = rxj_store_level(&storing, facts.levels.at[i], facts.signatures, imports);
        contents[i].better = i + 1 < facts.levels.count ? &contents[i + 1] : NULL;
    }
    contents->entries = facts.entries = rxj_entry_symbols(c, unit->program);
    rxj_string warnings = {0};
    const rxj_pack_site *store = contents->store = rxj_end_storing(&storing, &warnings);
    facts.stored = &storing.stored;
    facts.weights_file = store ? store->file : NULL;

    rxj_tell_progress(&first->p, "generating code", 0, 0);
    rxj_emit_library(unit, facts.prefix, contents);
    add_common_name(c, unit->host, facts.prefix);
    rxj_emit_tvm_ffi(unit, rxj_format(c, "%slibrary", facts.prefix), facts.entries,
                     first->made.cpu.runs_here);
    job->object = rxj_export_text(
        c, rxj_generate_code(c, unit->host, first->made.host_target, LLVMObjectFile));
    job->header = rxj_export_text(c, rxj_write_header(c, &facts));
    job->warnings = rxj_export_text(c, warnings);
    if (facts.weights_file)
        rxj_hand_over_store(&storing);
}

rxj_status rxj_module_build_with(const rxj_module *module, const rxj_config *config,
                                 const rxj_build_options *options, rxj_text *object,
                                 rxj_text *header, rxj_text *warnings) {
    building job = {module, config};
    if (options->size < sizeof options->size || options->size > sizeof job.options)
        return rxj_error(RXJ_ERROR_ARGUMENT, "options.size is not sizeof(rxj_build_options)");
    memcpy(&job.options, options, options->size);
    rxj_status status = rxj_work_on(module, build, &job);
    if (status) {
        rxj_text_release(&job.object);
        rxj_text_release(&job.header);
        rxj_text_release(&job.warnings);
        return status;
    }
    *object = job.object;
    *header = job.header;
    *warnings = job.warnings;
    return NULL;
}

rxj_status rxj_module_build(const rxj_module *module, const rxj_config *config, const char *prefix,
                            rxj_text *object, rxj_text *header) {
    rxj_build_options options = {sizeof options, prefix, .form = RXJ_PLAIN_WEIGHTS};
    rxj_text warnings = {0};
    RXJ_TRY(rxj_module_build_with(module, config, &options, object, header, &warnings));
    rxj_text_release(&warnings);
    return NULL;
}
