/* A network and its weights, compiled ahead of time into a program that needs nothing else.
 * usage: classify IMAGE.pgm     (24 by 24 pixels, light on dark) */
#include "../c/check.h"
#include "image.h"
#include "shapes.h"

/* The network takes a batch of eight. This fills in the first. */
static float images[SHAPES_MAIN_IN_IMAGES_COUNT], chances[SHAPES_MAIN_OUT_1_COUNT];
static int64_t classes[SHAPES_MAIN_OUT_0_COUNT];

int main(int argc, char **argv) {
    check(argc == 2 ? read_image(argv[1], 24, images)
                    : rxj_status_create(RXJ_ERROR_ARGUMENT, "usage: classify IMAGE.pgm"));

    rxj_instance *network;
    check(rxj_instance_load(&shapes_library, NULL, &network));
    check(shapes_call_main(network, images, classes, chances));
    rxj_instance_release(network);

    static const char *const names[] = {"circle", "square", "triangle", "cross"};
    printf("%s %.3f\n", names[classes[0]], chances[classes[0]]);
}
