#include "ranks.h"

#include <stdlib.h>
#include <string.h>

static const char placeholder[] = "{rank}";

static bool has_placeholder(const char *path) {
    return path && strstr(path, placeholder);
}

bool asks_for_ranks(const options *asked) {
    return asked->given & FLAG(GROUPS) || has_placeholder(asked->inputs) ||
           has_placeholder(asked->weights) || has_placeholder(asked->output);
}

bool join_world(const options *asked, rxj_world **world) {
    if (*world)
        return true;
    int64_t groups = asked->given & FLAG(GROUPS) ? asked->groups : 1;
    if (!succeeded(rxj_world_join(groups > INT32_MAX ? INT32_MAX : (int32_t)groups, world)))
        return false;
    if (rxj_world_size(*world) > 1)
        speak_as_rank(rxj_world_rank(*world));
    return true;
}

char *path_of_rank(const char *path, const rxj_world *world) {
    if (!has_placeholder(path))
        return path ? text_of("%s", path) : NULL;
    const char *at = strstr(path, placeholder);
    char *rest = path_of_rank(at + strlen(placeholder), world),
         *whole = text_of("%.*s%d%s", (int)(at - path), path, rxj_world_rank(world), rest);
    free(rest);
    return whole;
}

bool is_first_rank(const rxj_world *world) {
    return !world || rxj_world_rank(world) == 0;
}

bool writes(const rxj_world *world, const char *path) {
    return path && (is_first_rank(world) || has_placeholder(path));
}

bool follow_first_rank(rxj_world *world, bool *choice) {
    if (!world || rxj_world_size(world) == 1)
        return true;
    bool *all = allocate((size_t)rxj_world_size(world), sizeof *all);
    bool ok = succeeded(rxj_world_share(world, choice, sizeof *choice, all));
    *choice = all[0];
    free(all);
    return ok;
}
