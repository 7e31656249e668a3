/* An entry is the file KEY.rxj: a digest of the rest, the key, and the contents. It is written as a
 * draft, so nobody needs a lock. Nor is it synced: what a power cut leaves fails the digest. */
#include "jit/cache_folder.h"

#include "runtime/draft.h"

#define XXH_INLINE_ALL

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define SUFFIX ".rxj"

enum { DIGEST_BYTES = 32, HEADER_BYTES = 2 * DIGEST_BYTES, USUAL_LIMIT = 512 << 20 };

const char *rxj_digest(rxj_context *c, const void *bytes, size_t size) {
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return rxj_format(c, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

/* ---- Settings ---- */

static const char *variable(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static const char *in_home(rxj_context *c, const char *path) {
    const char *home = variable("HOME");
    return home ? rxj_format(c, "%s/%s", home, path) : NULL;
}

/* No shell expands the tilde in `relaxjit.cache=~/folder`. */
static const char *path_for(rxj_context *c, const char *setting) {
    if (rxj_is_one_of(setting, "off false False 0"))
        return NULL;
    if (!setting || rxj_is_one_of(setting, "on true True 1")) {
        const char *caches = variable("XDG_CACHE_HOME");
        return rxj_starts_with(caches, "/") ? rxj_format(c, "%s/relaxjit", caches)
                                            : in_home(c, ".cache/relaxjit");
    }
    const char *path = rxj_starts_with(setting, "~/") ? in_home(c, setting + 2) : setting;
    struct stat about;
    if (path && stat(path, &about) == 0 && !S_ISDIR(about.st_mode))
        rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT,
                               "the cache is a folder, on or off, but %s is a file", path));
    return path;
}

rxj_cache_folder rxj_choose_cache_folder(rxj_context *c, const rxj_config *config) {
    static const char limit_name[] = "RELAXJIT_CACHE_LIMIT";
    rxj_cache_folder folder = {
        path_for(c, config->cache ? config->cache : variable("RELAXJIT_CACHE")),
        config->cache_limit < 0 ? USUAL_LIMIT : config->cache_limit};
    const char *limit = folder.path && config->cache_limit < 0 ? variable(limit_name) : NULL;
    rxj_status status = limit ? rxj_read_bytes(limit_name, limit, &folder.limit) : NULL;
    if (status)
        rxj_throw(c, status);
    return folder;
}

/* ---- Reading ---- */

static const char *path_of(rxj_context *c, rxj_cache_folder folder, const char *key) {
    return rxj_format(c, "%s/%s" SUFFIX, folder.path, key);
}

static void close_file(void *file) {
    fclose(file);
}

/* An entry is code that this process will run, so no other user may have had a hand in it. */
static bool is_trusted(const struct stat *about) {
    return S_ISREG(about->st_mode) && (about->st_uid == geteuid() || about->st_uid == 0) &&
           !(about->st_mode & (S_IWGRP | S_IWOTH));
}

rxj_string rxj_read_entry(rxj_context *c, rxj_cache_folder folder, const char *key) {
    void **held = rxj_defer(c, close_file);
    FILE *file = *held = fopen(path_of(c, folder, key), "rbe");
    struct stat about;
    if (!file || fstat(fileno(file), &about) != 0 || !is_trusted(&about) ||
        about.st_size < HEADER_BYTES || about.st_size > folder.limit)
        return (rxj_string){0};
    size_t size = (size_t)about.st_size;
    char *bytes = rxj_alloc(c, size, 1);
    if (fread(bytes, 1, size, file) != size ||
        memcmp(bytes, rxj_digest(c, bytes + DIGEST_BYTES, size - DIGEST_BYTES), DIGEST_BYTES) !=
            0 ||
        memcmp(bytes + DIGEST_BYTES, key, DIGEST_BYTES) != 0)
        return (rxj_string){0};
    futimens(fileno(file), NULL); /* it is now the last to be removed */
    return (rxj_string){bytes + HEADER_BYTES, size - HEADER_BYTES};
}

/* ---- Keeping to the limit ---- */

typedef struct listed {
    const char *name;
    int64_t bytes;
    struct timespec used;
} listed;

/* The folder may hold the user's own files too. An unfinished entry counts, since its writer may
 * have been killed; if that is still at work, it only loses the entry. */
static bool is_ours(const char *name) {
    if (strspn(name, "0123456789abcdef") != DIGEST_BYTES)
        return false;
    name += DIGEST_BYTES;
    const char *last = strrchr(name, '.');
    return rxj_is(name, SUFFIX) ||
           (rxj_starts_with(name, SUFFIX ".") && rxj_is(last, RXJ_DRAFT_SUFFIX));
}

static int latest_first(const void *a, const void *b) {
    struct timespec x = ((const listed *)a)->used, y = ((const listed *)b)->used;
    return x.tv_sec != y.tv_sec ? (x.tv_sec < y.tv_sec) - (x.tv_sec > y.tv_sec)
                                : (x.tv_nsec < y.tv_nsec) - (x.tv_nsec > y.tv_nsec);
}

static void close_folder(void *folder) {
    closedir(folder);
}

/* Leaves `room` bytes for the file `newest`, whatever the clock says of that. */
static void evict(rxj_context *c, rxj_cache_folder folder, const char *newest, int64_t room) {
    void **held = rxj_defer(c, close_folder);
    DIR *listing = *held = opendir(folder.path);
    RXJ_VEC(listed) all = {0};
    struct stat about;
    for (struct dirent *item; listing && (item = readdir(listing));)
        if (is_ours(item->d_name) && !rxj_is(item->d_name, newest) &&
            fstatat(dirfd(listing), item->d_name, &about, AT_SYMLINK_NOFOLLOW) == 0)
            RXJ_PUSH(c, all, {rxj_format(c, "%s", item->d_name), about.st_size, about.st_mtim});
    if (!all.count)
        return;
    qsort(all.at, all.count, sizeof *all.at, latest_first);
    int64_t left = folder.limit - room;
    RXJ_EACH (entry, all) {
        left -= left < 0 ? 0 : entry.bytes;
        if (left < 0)
            unlinkat(dirfd(listing), entry.name, 0);
    }
}

/* ---- Writing ---- */

static void make_folders(rxj_context *c, const char *path) {
    char *each = rxj_format(c, "%s/", path);
    for (char *slash = each; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(each, S_IRWXU);
    }
}

/* Writing past the process's limit would end it with a signal. */
static bool may_write(size_t size) {
    struct rlimit most;
    return getrlimit(RLIMIT_FSIZE, &most) == 0 && size <= most.rlim_cur;
}

void rxj_write_entry(rxj_context *c, rxj_cache_folder folder, const char *key,
                     rxj_string contents) {
    rxj_string bytes = {0};
    rxj_appendf(c, &bytes, "%*s%s", DIGEST_BYTES, "", key);
    rxj_append_bytes(c, &bytes, contents.at, contents.count);
    memcpy(bytes.at, rxj_digest(c, bytes.at + DIGEST_BYTES, bytes.count - DIGEST_BYTES),
           DIGEST_BYTES);
    const char *path = path_of(c, folder, key);
    bool fits = (int64_t)bytes.count <= folder.limit && may_write(bytes.count);
    if (fits)
        make_folders(c, folder.path);
    rxj_draft draft;
    bool is_kept = fits && rxj_begin_draft(path, S_IRUSR | S_IWUSR, &draft) &&
                   rxj_end_draft(&draft, rxj_write_draft(&draft, 0, bytes.at, bytes.count));
    evict(c, folder, is_kept ? strrchr(path, '/') + 1 : "", is_kept ? (int64_t)bytes.count : 0);
}
