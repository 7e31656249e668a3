/* The device's queue: what a call has asked for and not yet launched, as tagged commands. Each says
 * what it reads and writes. The queue becomes one graph (graph.c). */
#pragma once

#include "runtime/cuda/abi.h"

typedef enum rxj_command_kind {
    RXJ_KERNEL_COMMAND,     /* its operands are an rxj_launch */
    RXJ_COPY_COMMAND,       /* the same, of the copy kernel */
    RXJ_MATMUL_COMMAND,     /* an rxj_matmul, for cuBLASLt */
    RXJ_CAPTURED_COMMAND,   /* an rxj_cuda_graph of a host's work */
    RXJ_COLLECTIVE_COMMAND, /* an rxj_collective_operands */
} rxj_command_kind;

/* The graph outlasts the queue. No other of the instance's ever has its number. */
typedef struct rxj_collective_operands {
    rxj_cuda_graph graph;
    int64_t number;
} rxj_collective_operands;

typedef struct rxj_command {
    int32_t kind;
    int32_t access_count; /* or RXJ_TOUCHES_ANYTHING */
    size_t operand_bytes;
    rxj_device_access accesses[]; /* followed by the operands, which are whole words */
} rxj_command;

static inline size_t rxj_access_bytes(const rxj_command *command) {
    return command->access_count > 0 ? (size_t)command->access_count * sizeof(rxj_device_access)
                                     : 0;
}

static inline const void *rxj_operands_of(const rxj_command *command) {
    return (const char *)command->accesses + rxj_access_bytes(command);
}

static inline rxj_cuda_graph rxj_captured_graph(const rxj_command *command) {
    return *(const rxj_cuda_graph *)rxj_operands_of(command);
}

static inline size_t rxj_command_bytes(const rxj_command *command) {
    return sizeof *command + rxj_access_bytes(command) + command->operand_bytes;
}

static inline rxj_command *rxj_next_command(const rxj_command *command) {
    return (void *)((char *)command + rxj_command_bytes(command));
}

/* Whether the order of the two matters. */
bool rxj_commands_conflict(const rxj_command *a, const rxj_command *b);

/* Commands, end to end. */
typedef struct rxj_queue {
    rxj_command *first;
    size_t bytes, capacity, count;
} rxj_queue;

/* Appends `head`, with copies of what it counts. */
rxj_status rxj_push_command(rxj_queue *queue, const rxj_command *head,
                            const rxj_device_access *accesses, const void *operands);

/* Empties it, and destroys the graphs that it holds. */
rxj_status rxj_clear_queue(rxj_queue *queue, const rxj_cudart *cuda);
