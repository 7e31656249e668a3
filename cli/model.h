/* A compiled function with its arguments, as run and bench need it. */
#pragma once

#include "files.h"
#include "ranks.h"

typedef struct model {
    rxj_world *world; /* NULL unless the module or the flags have to do with ranks */
    tensor_files files;
    rxj_executable *executable;
    rxj_instance *instance;
    signature arguments;
    DLTensor *made_up;    /* one for each of the signature's values */
    rxj_value inputs;     /* a tuple, on the instance's device */
    rxj_text explanation; /* as JSON, with --profile */
    bool uses_stored;     /* the weights are a built library's own */
    double compile_seconds, bind_seconds;
} model;

/* Compiles the module, finds the arguments and binds the weights. The caller releases `*out` in any
 * case. */
bool load_model(const options *asked, model *out);
void release_model(model *loaded);

/* The caller owns `*result`. */
bool call_model(const model *loaded, rxj_value *result);

/* Replaces a result by its copy on the CPU. */
bool fetch_result(const model *loaded, rxj_value *result);

/* Writes one to --output, if that is given and is this rank's to write. */
bool write_result(const options *asked, const model *loaded, rxj_value *result);

/* Seconds on a clock that never steps. */
double now(void);
