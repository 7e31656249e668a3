#include "runtime/weights/binding.h"

#include "runtime/transfer.h"
#include "runtime/weights/writer.h"

#include <stdlib.h>

typedef struct loading {
    rxj_instance *instance;
    rxj_value pack; /* as a storage */
    const rxj_value *written;
} loading;

static rxj_status keep_in_pack(const loading *l, const rxj_pack_tensor *found, rxj_value *out) {
    rxj_value view = {RXJ_TENSOR, l->pack.owner, .tensor = found->tensor};
    return found->state ? rxj_pack_is_damaged() : rxj_value_keep(l->instance->pool, &view, out);
}

static rxj_status copy_out_of_pack(const loading *l, const rxj_pack_tensor *found,
                                   rxj_value *kept) {
    DLDevice device = found->is_on_host ? RXJ_CPU : l->instance->env.device;
    RXJ_TRY(rxj_copy_tensor(l->instance, device, kept));
    kept->owner->storage->published = true;
    return NULL;
}

static rxj_status make_state(void *data, const rxj_pack_tensor *found, rxj_value *out) {
    RXJ_TRY(keep_in_pack(data, found, out));
    return copy_out_of_pack(data, found, out);
}

typedef struct countdown {
    int64_t left;
    const rxj_value *found;
} countdown;

static rxj_status count_down(void *data, rxj_value *tensor) {
    countdown *c = data;
    c->found = --c->left == 0 ? tensor : c->found;
    return NULL;
}

static rxj_status view_state(const loading *l, const rxj_pack_tensor *found, rxj_value *out) {
    countdown state = {found->state};
    RXJ_TRY(rxj_each_tensor(l->written, count_down, &state));
    if (!state.found ||
        found->offset + rxj_tensor_bytes(&found->tensor) > rxj_tensor_bytes(&state.found->tensor))
        return rxj_pack_is_damaged();
    rxj_value view = {RXJ_TENSOR, state.found->owner, .tensor = found->tensor};
    view.tensor.data = rxj_tensor_data(&state.found->tensor) + found->offset;
    view.tensor.device = state.found->tensor.device;
    return rxj_value_keep(l->instance->pool, &view, out);
}

static rxj_status make_weight(void *data, const rxj_pack_tensor *found, rxj_value *out) {
    const loading *l = data;
    if (found->state)
        return view_state(l, found, out);
    RXJ_TRY(keep_in_pack(l, found, out));
    return l->instance->gpu && !found->is_on_host ? copy_out_of_pack(l, found, out) : NULL;
}

static rxj_status read_values(loading *l, rxj_pack_cursor section, rxj_bound *made) {
    rxj_pool *pool = l->instance->pool;
    RXJ_TRY(rxj_pack_read(&section, pool, make_state, l, &made->written));
    RXJ_TRY(rxj_pack_read(&section, pool, make_weight, l, &made->prepared));
    return made->prepared.kind == RXJ_TUPLE ? NULL : rxj_pack_is_damaged();
}

rxj_status rxj_read_binding(rxj_instance *instance, rxj_pack_cursor section, rxj_foreign owner,
                            rxj_bound *made) {
    loading l = {instance, .written = &made->written};
    rxj_status status = rxj_object_create(instance, owner.pointer, owner.release, &l.pack);
    if (status) {
        owner.release(owner.pointer);
        return status;
    }
    l.pack.owner->is_storage = l.pack.owner->published = true;
    status = read_values(&l, section, made);
    status = rxj_first_error(status, rxj_wait(instance)); /* uploads read the pack */
    rxj_value_release(&l.pack);
    return status;
}

static rxj_status require_fingerprint(const rxj_entry *entry) {
    return entry->fingerprint ? NULL
                              : rxj_error(RXJ_ERROR_UNAVAILABLE,
                                          "the library is from before there were packed weights; "
                                          "build it again");
}

static rxj_status find_section(const rxj_entry *entry, rxj_pack pack, rxj_pack_cursor *out) {
    RXJ_TRY(rxj_pack_find(pack, entry->function.name, entry->fingerprint, out));
    return out->at ? NULL
                   : rxj_error(RXJ_ERROR_FILE,
                               "its weights were packed for other code than this %s, as for "
                               "another module, CPU, config or release; bind the weights and save "
                               "them again",
                               entry->function.name);
}

static void unmap(void *pack) {
    rxj_pack_close(pack);
    free(pack);
}

rxj_status rxj_map_binding(rxj_instance *instance, const rxj_entry *entry, const char *path,
                           rxj_bound *made) {
    RXJ_TRY(require_fingerprint(entry));
    rxj_pack *pack = calloc(1, sizeof *pack);
    if (!pack)
        return rxj_out_of_memory();
    rxj_pack_cursor section;
    rxj_status status = rxj_pack_map(path, pack);
    status = status ? status : find_section(entry, *pack, &section);
    if (status)
        unmap(pack);
    else
        status = rxj_read_binding(instance, section, (rxj_foreign){pack, unmap}, made);
    return rxj_error_in(path, status);
}

rxj_status rxj_save_binding(rxj_instance *instance, const rxj_entry *entry, const rxj_bound *bound,
                            const char *path) {
    rxj_pack_writer *writer = NULL;
    RXJ_TRY(require_fingerprint(entry));
    RXJ_TRY(rxj_pack_writer_create(&writer));
    rxj_status status = rxj_pack_add(writer, entry->function.name, entry->fingerprint, bound);
    status = status ? status : rxj_pack_write(writer, instance, path);
    rxj_pack_writer_release(writer);
    return status;
}
