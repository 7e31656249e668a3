/* A sharded checkpoint's index: JSON whose "weight_map" gives each tensor's .safetensors file. */
#include "runtime/formats/tensor_file.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static rxj_status parse_index(FILE *file, json_t **out) {
    char start[3] = "";
    size_t size = fread(start, 1, sizeof start, file);
    if (ferror(file))
        return rxj_file_error();
    if (memchr(start, 0, size) || memchr(start, 0xFF, size))
        return rxj_error(RXJ_ERROR_FILE, "it is UTF-16 or binary; save it as UTF-8");
    if (memcmp(start, "\xEF\xBB\xBF", sizeof start) != 0 && fseek(file, 0, SEEK_SET) != 0)
        return rxj_file_error();
    json_error_t error;
    *out = json_loadf(file, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    return *out ? NULL
                : rxj_error(RXJ_ERROR_FILE, "line %d, column %d: %s", error.line, error.column,
                            error.text);
}

/* An index is often downloaded, and must not lead to the user's other files. */
static rxj_status require_in_folder(const char *shard) {
    if (*shard == '/' || strncmp(shard, "../", 3) == 0 || strstr(shard, "/../"))
        return rxj_error(RXJ_ERROR_FILE, "its shard \"%s\" is outside the index's folder", shard);
    return NULL;
}

/* A link to the index is not followed: in Hugging Face's cache, the shards are beside the link. */
rxj_status rxj_shard_path(const char *index, const char *shard, char **out) {
    RXJ_TRY(require_in_folder(shard));
    const char *slash = strrchr(index, '/');
    return asprintf(out, "%.*s%s", slash ? (int)(slash + 1 - index) : 0, index, shard) < 0
               ? rxj_out_of_memory()
               : NULL;
}

static rxj_status check_shard_name(const char *shard) {
    const char *extension = shard ? strrchr(shard, '.') : NULL;
    if (!shard)
        return rxj_error(RXJ_ERROR_FILE, "expected the name of a file");
    if (!extension || strcasecmp(extension, ".safetensors") != 0)
        return rxj_error(RXJ_ERROR_FILE, "its shard \"%s\" is not a .safetensors file", shard);
    return require_in_folder(shard);
}

/* Gives each shard an object in `shards`, with the names of its tensors as keys. */
static rxj_status group_by_shard(json_t *index, json_t *shards) {
    json_t *map = json_object_get(index, "weight_map");
    if (!json_is_object(map))
        return rxj_error(RXJ_ERROR_FILE, "it is not an index of shards: it has no \"weight_map\"");
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at)) {
        const char *name = json_object_iter_key(at),
                   *shard = json_string_value(json_object_iter_value(at));
        RXJ_TRY(rxj_error_in(name, check_shard_name(shard)));
        if (!json_object_get(shards, shard) && json_object_set_new(shards, shard, json_object()))
            return rxj_out_of_memory();
        if (json_object_set_new(json_object_get(shards, shard), name, json_null()))
            return rxj_out_of_memory();
    }
    return NULL;
}

static rxj_status read_shard(const char *index, const char *shard, json_t *wanted,
                             rxj_tensors *tensors) {
    char *path = NULL;
    RXJ_TRY(rxj_shard_path(index, shard, &path));
    rxj_status status = rxj_error_in(shard, rxj_safetensors_read_some(path, wanted, tensors));
    free(path);
    return status;
}

rxj_status rxj_shards_read(const char *path, rxj_tensors *tensors) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return rxj_file_error();
    json_t *index = NULL, *shards = json_object();
    rxj_status status = shards ? parse_index(file, &index) : rxj_out_of_memory();
    fclose(file);
    json_t *records = json_object_get(index, "records");
    if (!status)
        status = json_is_array(records) ? rxj_tensor_cache_read(path, records, tensors)
                                        : group_by_shard(index, shards);
    for (void *at = json_object_iter(shards); at && !status; at = json_object_iter_next(shards, at))
        status = read_shard(path, json_object_iter_key(at), json_object_iter_value(at), tensors);
    json_decref(shards);
    json_decref(index);
    return status;
}
