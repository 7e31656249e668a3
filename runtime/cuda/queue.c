#include "runtime/cuda/queue.h"

#include <stdlib.h>
#include <string.h>

static bool accesses_conflict(const rxj_device_access *a, const rxj_device_access *b) {
    int64_t distance = (intptr_t)b->data - (intptr_t)a->data;
    return (a->is_written || b->is_written) &&
           rxj_max(distance, 0) < rxj_min(distance + b->bytes, a->bytes);
}

bool rxj_commands_conflict(const rxj_command *a, const rxj_command *b) {
    for (int32_t i = 0; i < a->access_count; i++)
        for (int32_t j = 0; j < b->access_count; j++)
            if (accesses_conflict(&a->accesses[i], &b->accesses[j]))
                return true;
    return a->access_count == RXJ_TOUCHES_ANYTHING || b->access_count == RXJ_TOUCHES_ANYTHING;
}

rxj_status rxj_push_command(rxj_queue *queue, const rxj_command *head,
                            const rxj_device_access *accesses, const void *operands) {
    size_t needed = queue->bytes + rxj_command_bytes(head);
    if (needed > queue->capacity) {
        rxj_command *grown = realloc(queue->first, 2 * needed);
        if (!grown)
            return rxj_out_of_memory();
        queue->first = grown;
        queue->capacity = 2 * needed;
    }
    rxj_command *command = (void *)((char *)queue->first + queue->bytes);
    *command = *head;
    if (head->access_count > 0)
        memcpy(command->accesses, accesses, rxj_access_bytes(command));
    memcpy((void *)rxj_operands_of(command), operands, head->operand_bytes);
    queue->bytes = needed;
    queue->count++;
    return NULL;
}

rxj_status rxj_clear_queue(rxj_queue *queue, const rxj_cudart *cuda) {
    rxj_status status = NULL;
    for (const rxj_command *command = queue->first; queue->count; queue->count--) {
        if (command->kind == RXJ_CAPTURED_COMMAND)
            status = rxj_first_error(status,
                                     RXJ_CUDA(cuda, cudaGraphDestroy, rxj_captured_graph(command)));
        command = rxj_next_command(command);
    }
    queue->bytes = 0;
    return status;
}
