/* NVIDIA's math library, which the CUDA toolkit has as bitcode. */
#include "jit/target.h"
#include "runtime/cuda/search.h"

#include <limits.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <stdio.h>

static bool take_path(void *found, const char *path) {
    return snprintf(found, PATH_MAX, "%s", path) > 0;
}

const char *rxj_find_libdevice(rxj_context *c) {
    char path[PATH_MAX];
    return rxj_find_cuda_file("nvvm/libdevice/libdevice.10.bc", take_path, path)
               ? rxj_format(c, "%s", path)
               : NULL;
}

static bool is_from_libdevice(LLVMValueRef function) {
    size_t size = 0;
    return rxj_starts_with(LLVMGetValueName2(function, &size), "__nv_");
}

static LLVMModuleRef load_lazily(rxj_context *c, LLVMContextRef llvm, const char *path) {
    LLVMMemoryBufferRef bitcode = NULL;
    LLVMModuleRef library = NULL;
    char *error = NULL;
    bool failed = LLVMCreateMemoryBufferWithContentsOfFile(path, &bitcode, &error) ||
                  LLVMGetBitcodeModuleInContext2(llvm, bitcode, &library);
    LLVMDisposeMessage(error);
    if (!failed)
        return library;
    LLVMDisposeMemoryBuffer(bitcode);
    rxj_throw(c, rxj_error(RXJ_ERROR_FILE, "%s: this is not LLVM bitcode", path));
}

void rxj_link_libdevice(rxj_context *c, LLVMModuleRef module) {
    LLVMValueRef function = LLVMGetFirstFunction(module);
    while (function && !is_from_libdevice(function))
        function = LLVMGetNextFunction(function);
    if (!function)
        return;
    const char *path = rxj_find_libdevice(c);
    if (!path)
        rxj_throw(
            c,
            rxj_error(
                RXJ_ERROR_UNAVAILABLE,
                "the module's math needs nvvm/libdevice/libdevice.10.bc from the CUDA "
                "toolkit; install 'relaxjit[cuda]', or set CUDA_HOME to the folder that has it"));
    LLVMModuleRef library = load_lazily(c, LLVMGetModuleContext(module), path);
    LLVMSetTarget(library, LLVMGetTarget(module));
    LLVMSetDataLayout(library, LLVMGetDataLayoutStr(module));
    /* With this linkage, only what is called is read and linked. */
    for (function = LLVMGetFirstFunction(library); function;
         function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function) && LLVMGetLinkage(function) == LLVMExternalLinkage)
            LLVMSetLinkage(function, LLVMLinkOnceODRLinkage);
    if (LLVMLinkModules2(module, library))
        rxj_throw(c, rxj_error(RXJ_ERROR_FILE, "%s: it cannot be linked", path));
    for (function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function))
        if (LLVMGetLinkage(function) == LLVMLinkOnceODRLinkage)
            LLVMSetLinkage(function, LLVMInternalLinkage);
}
