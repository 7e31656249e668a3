#include "tests/arm/wire.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct block {
    struct block *next;
    size_t size;
} block;

static block *received;

void give_up(const char *why) {
    fprintf(stderr, "arm: %s\n", why);
    abort();
}

size_t bytes_of(const DLTensor *tensor) {
    size_t bytes = (size_t)(tensor->dtype.bits * tensor->dtype.lanes + 7) / 8;
    for (int d = 0; d < tensor->ndim; d++)
        bytes *= (size_t)tensor->shape[d];
    return bytes;
}

/* ---- Sending ---- */

void send_integer(FILE *to, int64_t integer) {
    fwrite(&integer, sizeof integer, 1, to);
}

static void send_bytes(FILE *to, const void *bytes, size_t size) {
    send_integer(to, (int64_t)size);
    if (size)
        fwrite(bytes, size, 1, to);
}

void send_text(FILE *to, const char *text) {
    send_bytes(to, text, strlen(text) + 1);
}

static void send_tensor(FILE *to, const DLTensor *tensor) {
    send_bytes(to, &tensor->dtype, sizeof tensor->dtype);
    send_integer(to, tensor->ndim);
    send_bytes(to, tensor->shape, (size_t)tensor->ndim * sizeof(int64_t));
    send_bytes(to, (const char *)tensor->data + tensor->byte_offset, bytes_of(tensor));
}

void send_value(FILE *to, const rxj_value *value) {
    send_integer(to, value->kind);
    switch (value->kind) {
    case RXJ_NONE: break;
    case RXJ_INTEGER:
    case RXJ_REAL: send_integer(to, value->integer); break;
    case RXJ_TEXT: send_text(to, value->text); break;
    case RXJ_TENSOR: send_tensor(to, &value->tensor); break;
    case RXJ_SHAPE:
        send_integer(to, (int64_t)value->shape.rank);
        send_bytes(to, value->shape.dims, value->shape.rank * sizeof(int64_t));
        break;
    case RXJ_TUPLE:
        send_integer(to, (int64_t)value->tuple.count);
        for (size_t i = 0; i < value->tuple.count; i++)
            send_value(to, &value->tuple.fields[i]);
        break;
    default: send_integer(to, handle_of(value));
    }
}

/* ---- Receiving ---- */

static void *allocate(size_t size) {
    size_t page = (size_t)getpagesize(), room = (sizeof(block) + size + page - 1) / page * page;
    char *pages =
        mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + room, page, PROT_NONE) != 0)
        give_up("out of memory");
    *(block *)pages = (block){received, room + page};
    received = (block *)pages;
    return pages + room - size;
}

void forget_received(void) {
    for (block *b; (b = received);) {
        received = b->next;
        munmap(b, b->size);
    }
}

static void *fill(FILE *from, void *bytes, size_t size) {
    if (size && fread(bytes, size, 1, from) != 1)
        give_up("the other side has ended");
    return bytes;
}

int64_t receive_integer(FILE *from) {
    return *(int64_t *)fill(from, &(int64_t){0}, sizeof(int64_t));
}

static void *receive_bytes(FILE *from) {
    size_t size = (size_t)receive_integer(from);
    return fill(from, allocate(size), size);
}

const char *receive_text(FILE *from) {
    return receive_bytes(from);
}

static DLTensor receive_tensor(FILE *from) {
    DLTensor tensor = {.device = {kDLCPU, 0}, .dtype = *(DLDataType *)receive_bytes(from)};
    tensor.ndim = (int)receive_integer(from);
    tensor.shape = receive_bytes(from);
    tensor.data = receive_bytes(from);
    return tensor;
}

static rxj_value receive_tuple(FILE *from) {
    size_t count = (size_t)receive_integer(from);
    rxj_value *fields = allocate(count * sizeof *fields);
    for (size_t i = 0; i < count; i++)
        fields[i] = receive_value(from);
    return (rxj_value){RXJ_TUPLE, .tuple = {fields, count}};
}

rxj_value receive_value(FILE *from) {
    rxj_value value = {(int32_t)receive_integer(from)};
    switch (value.kind) {
    case RXJ_NONE: break;
    case RXJ_INTEGER:
    case RXJ_REAL: value.integer = receive_integer(from); break;
    case RXJ_TEXT: value.text = receive_text(from); break;
    case RXJ_TENSOR: value.tensor = receive_tensor(from); break;
    case RXJ_SHAPE:
        value.shape.rank = (size_t)receive_integer(from);
        value.shape.dims = receive_bytes(from);
        break;
    case RXJ_TUPLE: return receive_tuple(from);
    default: return value_of(receive_integer(from));
    }
    return value;
}
