/* Memory for small tensors. Each has a page of its own, with none that can be touched on either
 * side. */
#pragma once

#include "tests/support/run.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct guarded {
    char *pages;
    size_t page_bytes, tensors;
} guarded;

static inline char *page_of(guarded memory, size_t tensor) {
    return memory.pages + (2 * tensor + 1) * memory.page_bytes;
}

static inline guarded map_pages(size_t tensors) {
    size_t page = (size_t)getpagesize();
    guarded memory = {
        mmap(NULL, (2 * tensors + 1) * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), page,
        tensors};
    ck_assert(memory.pages != MAP_FAILED);
    for (size_t i = 0; i < tensors; i++)
        ck_assert_int_eq(mprotect(page_of(memory, i), page, PROT_READ | PROT_WRITE), 0);
    return memory;
}

static inline void unmap_pages(guarded memory) {
    munmap(memory.pages, (2 * memory.tensors + 1) * memory.page_bytes);
}

/* Has `tensor` start or end where its page does, with a copy of any data that it has. */
static inline void move_to_edge(guarded memory, size_t position, DLTensor *tensor, bool to_end) {
    size_t bytes = element_count(tensor) * tensor->dtype.bits / 8;
    char *place = page_of(memory, position) + (to_end ? memory.page_bytes - bytes : 0);
    tensor->data = tensor->data ? memcpy(place, tensor->data, bytes) : place;
}
