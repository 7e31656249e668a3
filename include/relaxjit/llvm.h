/* Modules inside a host's own LLVM. The host must use the LLVM library that relaxjit was built
 * with: CMake's relaxjit::llvm. The conventions of runtime.h hold here too.
 *
 * Either function defines the symbols that `relaxjit build` declares in its header: `prefix`
 * followed by "library", an rxj_library for rxj_executable_load, and followed by each entry point's
 * name, an rxj_entry_point. The code needs the C library and libm, and no other symbol. */
#ifndef RELAXJIT_LLVM_H
#define RELAXJIT_LLVM_H

#include <llvm-c/LLJIT.h>
#include <relaxjit/relaxjit.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Compiles `module` into the dylib of `tracker`, as code whose sections may lie any distance apart.
 * To unload it, release its instances and executables, and then remove the tracker. */
RXJ_API rxj_status rxj_module_add_to_jit(const rxj_module *module, const rxj_config *config,
                                         const char *prefix, LLVMOrcLLJITRef jit,
                                         LLVMOrcResourceTrackerRef tracker);

/* Gives the optimised host IR in `context`, with any PTX inside it. The caller owns `*out`. */
RXJ_API rxj_status rxj_module_to_llvm(const rxj_module *module, const rxj_config *config,
                                      const char *prefix, LLVMContextRef context,
                                      LLVMModuleRef *out);

#ifdef __cplusplus
}
#endif

#endif
