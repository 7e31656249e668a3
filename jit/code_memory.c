/* JITLink keeps an object together too, but LLVM's C API cannot tell perf what that loads. */
#include "jit/code_memory.h"

#include <elf.h>
#include <errno.h>
#include <llvm-c/OrcEE.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SECTION_SLACK = 256, /* for the linker's own padding */
    REACH = INT32_MAX,
};

static size_t round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

/* More than the object takes of any one zone. For a relocation the linker may add a stub or an
 * address, which is smaller than the relocation. */
static size_t most_bytes(rxj_string object) {
    Elf64_Ehdr header;
    Elf64_Shdr section;
    size_t bytes = 0;
    memcpy(&header, object.at, sizeof header);
    for (size_t i = 0; i < header.e_shnum; i++) {
        memcpy(&section, object.at + header.e_shoff + i * sizeof section, sizeof section);
        bytes += section.sh_size + 2 * section.sh_addralign + SECTION_SLACK;
    }
    return bytes;
}

/* Pages that are never touched cost nothing. */
void rxj_reserve_code_memory(rxj_context *c, rxj_objects objects, rxj_code_memory *memory) {
    size_t bytes = 0;
    RXJ_EACH (object, objects)
        bytes += most_bytes(object);
    bytes = round_up(bytes, (size_t)getpagesize());
    if (bytes > REACH / RXJ_ZONE_COUNT)
        rxj_throw(c, rxj_error(RXJ_ERROR_MEMORY, "the code takes %zu bytes; the limit is %d", bytes,
                               REACH / RXJ_ZONE_COUNT));
    char *start = mmap(NULL, RXJ_ZONE_COUNT * bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        rxj_throw(c, rxj_out_of_memory());
    *memory = (rxj_code_memory){start, bytes};
}

static char *start_of(const rxj_code_memory *memory, rxj_zone zone) {
    return memory->start + zone * memory->zone_bytes;
}

static uint8_t *take(rxj_code_memory *memory, rxj_zone zone, size_t bytes, unsigned alignment) {
    char *start = start_of(memory, zone);
    size_t offset = round_up((uintptr_t)start + memory->used[zone], alignment ? alignment : 1) -
                    (uintptr_t)start;
    if (offset + bytes > memory->zone_bytes)
        return NULL;
    memory->used[zone] = offset + bytes;
    return (uint8_t *)start + offset;
}

static uint8_t *take_code(void *memory, uintptr_t bytes, unsigned alignment, unsigned section,
                          const char *name) {
    (void)section, (void)name;
    return take(memory, RXJ_CODE_ZONE, bytes, alignment);
}

static uint8_t *take_data(void *memory, uintptr_t bytes, unsigned alignment, unsigned section,
                          const char *name, LLVMBool is_read_only) {
    (void)section, (void)name;
    return take(memory, is_read_only ? RXJ_CONSTANT_ZONE : RXJ_VARIABLE_ZONE, bytes, alignment);
}

/* Objects share pages, so nothing is done for each by itself. */
static void *same_memory(void *memory) {
    return memory;
}

static LLVMBool finish_nothing(void *memory, char **error) {
    (void)memory, (void)error;
    return false;
}

static void release_nothing(void *memory) {
    (void)memory;
}

LLVMOrcObjectLayerRef rxj_new_linking_layer(LLVMOrcExecutionSessionRef session,
                                            rxj_code_memory *memory) {
    return LLVMOrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks(
        session, memory, same_memory, release_nothing, take_code, take_data, finish_nothing,
        release_nothing);
}

void rxj_seal_code_memory(rxj_context *c, const rxj_code_memory *memory) {
    char *code = start_of(memory, RXJ_CODE_ZONE);
    __builtin___clear_cache(code, code + memory->used[RXJ_CODE_ZONE]);
    if (mprotect(code, memory->zone_bytes, PROT_READ | PROT_EXEC) != 0 ||
        mprotect(start_of(memory, RXJ_CONSTANT_ZONE), memory->zone_bytes, PROT_READ) != 0)
        rxj_throw(c, rxj_error(RXJ_ERROR_UNAVAILABLE, "cannot make the code executable: %s",
                               strerror(errno)));
}

void rxj_release_code_memory(const rxj_code_memory *memory) {
    if (memory->start)
        munmap(memory->start, RXJ_ZONE_COUNT * memory->zone_bytes);
}
