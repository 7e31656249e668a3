/* The public module: an IR module, and the memory that it lives in. */
#pragma once

#include "import/onnx/files.h"
#include "ir/relax.h"

#include <relaxjit/relaxjit.h>
#include <stdatomic.h>

struct rxj_module {
    atomic_size_t references;
    rxj_module *parent; /* whose nodes and source it shares */
    rxj_context context;
    const rxj_program *program;
    const char *warnings;
    const char *class_name;      /* if it was chosen among the modules of its source */
    rxj_onnx_files files;        /* that its attached weights lie in */
    RXJ_VEC(rxj_module *) parts; /* that it was linked from, whose constants it shares */
};

rxj_module *rxj_module_retain(const rxj_module *module);

/* An empty context for work on `module`, which may share its nodes. */
rxj_context rxj_context_after(const rxj_module *module);

/* Runs `work` in such a context, which is then cleared. */
rxj_status rxj_work_on(const rxj_module *module, void (*work)(rxj_context *, void *), void *data);

/* A copy that the caller of the public function will own. */
rxj_text rxj_export_text(rxj_context *c, rxj_string text);

/* Runs `write` in a context of its own, and copies what it returns to `*out`. */
rxj_status rxj_module_text(const rxj_module *module,
                           rxj_string (*write)(rxj_context *, const rxj_program *, const void *),
                           const void *data, rxj_text *out);
