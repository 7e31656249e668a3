/* Reading, inspecting and compiling Relax modules. The conventions of runtime.h hold here too. */
#ifndef RELAXJIT_RELAXJIT_H
#define RELAXJIT_RELAXJIT_H

#include <relaxjit/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

/* This library's version and LLVM's, such as "0.1.0 (LLVM 22.1.8)". The text is static. */
RXJ_API const char *rxj_version(void);

/* Text or bytes that the caller owns. A NUL follows the last byte. */
typedef struct rxj_text {
    char *data;
    size_t size;
} rxj_text;

/* Frees the text, and leaves it empty. */
RXJ_API void rxj_text_release(rxj_text *text);

/* ---- Options ---- */

/* The pass context: options by key, listed in docs/command-line.md. Wherever a config is taken it
 * is borrowed for the call, and NULL stands for the defaults. */
typedef struct rxj_config rxj_config;

/* The caller owns `*out`. */
RXJ_API rxj_status rxj_config_create(rxj_config **out);

/* Refuses an unknown key or value, and then leaves `config` as it was. */
RXJ_API rxj_status rxj_config_set(rxj_config *config, const char *key, const char *value);

/* Lets modules call `function` by `name`, which is copied. It comes before a built-in one of that
 * name. For a library, `function` may be NULL: the one that counts is given on loading. */
RXJ_API rxj_status rxj_config_add_function(rxj_config *config, const char *name,
                                           rxj_packed_function *function, void *data);

/* The folder of the object cache, by these options or else the environment, for a host to keep more
 * there. It may not exist yet, and is empty if the cache is off. The caller owns `*out`. */
RXJ_API rxj_status rxj_config_cache_folder(const rxj_config *config, rxj_text *out);

RXJ_API void rxj_config_release(rxj_config *config);

/* ---- Modules ---- */

/* A verified module. Immutable, and may be shared between threads. */
typedef struct rxj_module rxj_module;

/* Reads `size` bytes of TVMScript, which are copied. Messages call the text `name`.
 * The caller owns `*out`. */
RXJ_API rxj_status rxj_module_parse(const char *text, size_t size, const char *name,
                                    rxj_module **out);

/* The same, from a file. One whose name ends in .onnx is an ONNX model. */
RXJ_API rxj_status rxj_module_read(const char *path, rxj_module **out);

/* The same two, for a text that has several modules: `class_name` chooses one. With NULL there must
 * be only one. */
RXJ_API rxj_status rxj_module_parse_class(const char *text, size_t size, const char *name,
                                          const char *class_name, rxj_module **out);
RXJ_API rxj_status rxj_module_read_class(const char *path, const char *class_name,
                                         rxj_module **out);

/* The dims that an ONNX model's input is to have, in the place of those that the model says. */
typedef struct rxj_input_shape {
    const char *name;
    const int64_t *dims;
    size_t rank;
} rxj_input_shape;

/* Imports an ONNX model as the function "main", with its weights attached. Those are mapped from
 * the file and its external data, which must not be written to while the module, or what is
 * compiled from it, may still bind them. The caller owns `*out`. */
RXJ_API rxj_status rxj_module_read_onnx(const char *path, const rxj_input_shape *shapes,
                                        size_t shape_count, rxj_module **out);

/* The same from `size` bytes, of which the weights are copied. Messages call the model `name`. It
 * cannot have external data. */
RXJ_API rxj_status rxj_module_parse_onnx(const void *bytes, size_t size, const char *name,
                                         const rxj_input_shape *shapes, size_t shape_count,
                                         rxj_module **out);

/* One module with the functions of all. Where one calls a packed function that has the name of
 * another's public function, it then calls that.
 *
 * Two entry points of one name are refused. `names`, and any of them, may be NULL. A module that
 * has a name gives it to its `main`, and its other public functions become NAME_function. The
 * caller owns `*out`. */
RXJ_API rxj_status rxj_module_link(const rxj_module *const *modules, const char *const *names,
                                   size_t count, rxj_module **out);

/* An error if a file that the module's weights are mapped from has been written to since. All that
 * prints or compiles a module checks this first. */
RXJ_API rxj_status rxj_module_check_files(const rxj_module *module);

/* The warnings from reading, each ending in a newline, or "". Lives as long as `module`. */
RXJ_API const char *rxj_module_warnings(const rxj_module *module);

/* Modules and executables that were made from `module` stay usable. */
RXJ_API void rxj_module_release(rxj_module *module);

/* TVMScript that reads back structurally equal. */
RXJ_API rxj_status rxj_module_print(const rxj_module *module, rxj_text *out);

/* Describes the first structural difference. `*out` is empty if there is none. */
RXJ_API rxj_status rxj_module_diff(const rxj_module *a, const rxj_module *b, rxj_text *out);

/* Runs `passes`, a list of names with commas between, or relax.lower if it is NULL.
 * The caller owns `*out`. */
RXJ_API rxj_status rxj_module_lower(const rxj_module *module, const char *passes,
                                    const rxj_config *config, rxj_module **out);

/* Is called after each pass with its name, the time that it took and its outcome, which is borrowed
 * until the observer returns. An error from it ends the run, and is the run's error. */
typedef rxj_status rxj_pass_observer(void *data, const char *pass, double seconds,
                                     const rxj_module *outcome);

/* Has rxj_module_lower and rxj_module_emit call `observer`, or nothing if it is NULL. In
 * rxj_module_emit, a module that is derived from an outcome lasts only as long as that. */
RXJ_API void rxj_config_observe_passes(rxj_config *config, rxj_pass_observer *observer, void *data);

/* Is told, on the thread that compiles, that `done` of the `total` parts of `step` are done. `step`
 * is static text for people, and `total` is 0 if it is not known. During a long step it is told the
 * same again. An error from it ends the compilation, and is its error. Code that comes from the
 * cache takes no step. */
typedef rxj_status rxj_progress_observer(void *data, const char *step, size_t done, size_t total);

/* Has all that compiles, plans, explains or emits call `observer`, or nothing if it is NULL. */
RXJ_API void rxj_config_observe_progress(rxj_config *config, rxj_progress_observer *observer,
                                         void *data);

typedef enum rxj_pass_point {
    RXJ_BEFORE_FUSION = 0,     /* the module as it was given */
    RXJ_BEFORE_SCHEDULING = 1, /* after fusion and hoisting, with allocations explicit */
} rxj_pass_point;

/* A pass of the host's own. It leaves `*out` NULL, or gives a module to go on with, which the
 * library takes over. `module`, and any other that is derived from it, lasts only until the pass
 * returns. An error from it ends the compilation, and is its error. */
typedef rxj_status rxj_host_pass(void *data, const rxj_module *module, rxj_module **out);

/* Has all that compiles, plans or emits run `pass` at `point`, after those that are there. */
RXJ_API rxj_status rxj_config_add_pass(rxj_config *config, rxj_pass_point point,
                                       rxj_host_pass *pass, void *data);

/* Reports the memory plan that rxj_compile would use. `format` is "text", "json" or "html". */
RXJ_API rxj_status rxj_module_plan(const rxj_module *module, const char *format,
                                   const rxj_config *config, rxj_text *out);

/* Reports, for each kernel that rxj_compile would make, its source lines, stages and plan, and what
 * the scheduler declined. `format` is "text" or "json". */
RXJ_API rxj_status rxj_module_explain(const rxj_module *module, const char *format,
                                      const rxj_config *config, rxj_text *out);

/* Compiles without loading, so no GPU is needed. `format` is "tir", "llvm", "asm" or "object",
 * and for the CUDA target also "llvm-device" or "ptx". */
RXJ_API rxj_status rxj_module_emit(const rxj_module *module, const char *format,
                                   const rxj_config *config, rxj_text *out);

/* Compiles `module` and loads the code into this process. The code is kept on disk, and taken from
 * there the next time, unless the option relaxjit.cache is off. The caller owns `*out`. */
RXJ_API rxj_status rxj_compile(const rxj_module *module, const rxj_config *config,
                               rxj_executable **out);

/* Compiles ahead of time, to an object file and the C header that declares its symbols. Those are
 * `prefix` followed by "library", an rxj_library, and followed by each entry point's name, an
 * rxj_entry_point. Attached weights stay plain. The caller owns both texts. */
RXJ_API rxj_status rxj_module_build(const rxj_module *module, const rxj_config *config,
                                    const char *prefix, rxj_text *object, rxj_text *header);

/* How a built library has its weights. For CUDA they are always plain. */
typedef enum rxj_weights_form {
    RXJ_PACKED_WEIGHTS = 0,   /* as its kernels read them; inside it, unless they are too large */
    RXJ_EXTERNAL_WEIGHTS = 1, /* the same, but in a file whatever their size */
    RXJ_PLAIN_WEIGHTS = 2,    /* as they are given, so that each instance packs them */
} rxj_weights_form;

/* Zeroed members have their defaults, but for the prefix. */
typedef struct rxj_build_options {
    size_t size; /* sizeof(rxj_build_options), so that members can be added */
    const char *prefix;
    const rxj_tensors *weights; /* found by name for each function, as by rxj_bind_file */
    int32_t form;               /* an rxj_weights_form */
    /* The name of the file that the library is to find beside itself, if it needs one. That file's
     * bytes then go to `write_weights`, in order and as the last step. Without these, constants and
     * weights may take 1.5 GiB. */
    const char *weights_file;
    rxj_status (*write_weights)(void *data, const void *bytes, size_t size);
    void *write_data;
} rxj_build_options;

/* rxj_module_build, with options. `warnings` gets lines for people. The caller owns the texts. */
RXJ_API rxj_status rxj_module_build_with(const rxj_module *module, const rxj_config *config,
                                         const rxj_build_options *options, rxj_text *object,
                                         rxj_text *header, rxj_text *warnings);

/* Waits until no other thread is inside LLVM, and keeps them out for good: their compiles stand
 * still for two seconds, and then fail. `exit` does this first, if the main thread calls it and has
 * loaded this library. Otherwise call it before exiting while another thread may be compiling. */
RXJ_API void rxj_end_compiling(void);

#ifdef __cplusplus
}
#endif

#endif
