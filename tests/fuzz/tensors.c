/* Tensor files: any bytes are refused, or give tensors that can be written and read back. */
#include "runtime/dtype.h"
#include "tests/fuzz/fuzz.h"

#include <unistd.h>
#include <zip.h>

static char folder[] = P_tmpdir "/relaxjit-fuzz-XXXXXX";
static char npz[sizeof folder + 16], safetensors[sizeof folder + 16];

static void remove_folder(void) {
    unlink(npz);
    unlink(safetensors);
    rmdir(folder);
}

static void make_folder(void) {
    require(mkdtemp(folder) && atexit(remove_folder) == 0, "cannot make a folder");
    snprintf(npz, sizeof npz, "%s/a.npz", folder);
    snprintf(safetensors, sizeof safetensors, "%s/a.safetensors", folder);
}

static const char *save(const char *path, const uint8_t *data, size_t size) {
    unlink(path); /* truncating it would wait for the disk */
    FILE *file = fopen(path, "wbe");
    require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0, "cannot write");
    return path;
}

/* A mutated archive seldom has a right checksum, so an array gets a sound one around it. */
static const char *save_in_archive(const uint8_t *data, size_t size) {
    unlink(npz);
    zip_t *archive = zip_open(npz, ZIP_CREATE, NULL);
    require(archive &&
                zip_file_add(archive, "x.npy", zip_source_buffer(archive, data, size, 0), 0) == 0 &&
                zip_set_file_compression(archive, 0, ZIP_CM_STORE, 0) == 0 &&
                zip_close(archive) == 0,
            "cannot write");
    return npz;
}

static void require_round_trip(const DLTensor *tensor, const char *path) {
    rxj_tensors *tensors = NULL;
    unlink(path);
    require_ok(rxj_tensors_write(path, (const char *[]){"x"}, tensor, 1));
    require_ok(rxj_tensors_read(path, &tensors));
    const DLTensor *back = rxj_tensors_at(tensors, 0);
    require(back->ndim == tensor->ndim && rxj_dtype_equal(back->dtype, tensor->dtype) &&
                memcmp(back->shape, tensor->shape, (size_t)back->ndim * sizeof(int64_t)) == 0 &&
                memcmp(back->data, tensor->data, (size_t)rxj_tensor_bytes(back)) == 0,
            "a tensor reads back changed");
    rxj_tensors_release(tensors);
}

static void require_unique_names(const rxj_tensors *tensors) {
    for (size_t i = 0; i < rxj_tensors_count(tensors); i++)
        for (size_t j = 0; j < i; j++)
            require(strcmp(rxj_tensors_name(tensors, i), rxj_tensors_name(tensors, j)) != 0,
                    "two tensors have one name");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!*npz)
        make_folder();
    const char *path = size && *data == 0x93                ? save_in_archive(data, size)
                       : size > 1 && !memcmp(data, "PK", 2) ? save(npz, data, size)
                                                            : save(safetensors, data, size);
    rxj_tensors *tensors = NULL;
    if (!accepted(rxj_tensors_read(path, &tensors), RXJ_ERROR_FILE))
        return 0;
    require_unique_names(tensors);
    if (rxj_tensors_count(tensors) && !rxj_tensors_refusal(tensors, 0))
        require_round_trip(rxj_tensors_at(tensors, 0), path);
    rxj_tensors_release(tensors);
    return 0;
}
