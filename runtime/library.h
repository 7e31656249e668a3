/* How compiled code describes itself to the runtime, from the JIT or from a file.
 *
 * Users store libraries, so this layout, the manifest and both abi.h only ever grow. A library
 * refers to no symbol of the runtime: the loader fills in its imports by name. */
#pragma once

#include "runtime/abi.h"

#define RXJ_MAGIC "relaxjit"
#define RXJ_LIBRARY_SYMBOL "relaxjit_library" /* in a shared library, beside the prefixed name */
enum { RXJ_OLDEST_ABI_VERSION = 2, RXJ_ABI_VERSION = 3 };

/* Where a built library has the pack (weights/format.h) of its constants and weights. */
typedef struct rxj_pack_site {
    const char *file;     /* its name, beside the library; or NULL if it is inside */
    const char *identity; /* that file has a section with this for a fingerprint */
    const void *bytes;
    int64_t size;
} rxj_pack_site;

/* In the place of a fingerprint: the section has an entry's weights as its bind step takes them. */
#define RXJ_AS_GIVEN "as given"

/* The manifest is a sequence of int64s, unaligned, and of texts that end in a NUL:
 *
 *   manifest  = list(cpu feature) list(import) list(packed function) list(fault) list(timer)
 *               arena_bytes (0 | 1 arch graphs starts_early list(device kernel)) list(entry)
 *   entry     = name input_count has_bind_step list(parameter)
 *               fingerprint module_digest, from ABI 3 on
 *   parameter = name kind dtype count may_be_written (0 | 1 list(size bound text))
 *               list(parameter), if it is a tuple   (0 | 1 attached)
 *   attached  = constant_index dtype list(size)
 *   dtype     = code bits lanes
 *   list(x)   = count x...
 *
 * A tuple has no dimensions, and keeps its fields' aliases as the texts of that list.
 * `functions` has, for CUDA, `open` and `wait`; then each entry's code, and its bind step's. */
struct rxj_library {
    char magic[8];
    int64_t abi_version;
    const char *manifest;
    void (*const *functions)(void);
    const void *const *constants;
    void (**imports)(void);

    /* From ABI 3 on. Any may be NULL. */
    const rxj_library *better; /* the same for a CPU with more features; it shares `imports` */
    const rxj_pack_site *store;
    /* With a store, in the place of `constants`: their number, and then each one's offset in the
     * pack's data, or -1 if it is no longer needed. */
    const int64_t *constant_offsets;
};

/* What a library's own symbol for an entry point does. */
rxj_status rxj_rt_call(rxj_instance *instance, const rxj_value *args, size_t count,
                       rxj_value *result, const rxj_library *library, int64_t entry);
