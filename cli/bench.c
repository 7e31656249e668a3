/* The bench command: times calls, and reports as text or JSON. */
#include "commands.h"
#include "model.h"
#include "output.h"
#include "peak.h"
#include "sources.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FEWEST_CALLS = 3, MOST_CALLS = 1 << 20, JSON_DIGITS = 6 };
static const double warm_seconds = 1;

typedef struct timings {
    double first_call;
    double *warm_calls; /* in seconds, fastest first */
    size_t call_count;
    rxj_kernel_time *kernels; /* those that ran in the warm calls, slowest first */
    size_t kernel_count;
    uint64_t kernel_nanoseconds;
    peak peak; /* zeros unless kernels were timed on the CPU, by one rank alone */
} timings;

typedef struct figure {
    const char *name;
    double value;
} figure;

typedef struct kernel_figures {
    double calls, microseconds;  /* in one call of the function */
    double share;                /* of the time in all kernels */
    double gigaflops, gigabytes; /* a second */
    double peak_share;           /* of the limit that it comes closer to */
} kernel_figures;

/* ---- Measuring ---- */

static int faster_first(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static int slower_kernel_first(const void *a, const void *b) {
    const rxj_kernel_time *x = a, *y = b;
    return (x->nanoseconds < y->nanoseconds) - (x->nanoseconds > y->nanoseconds);
}

/* The last result goes first, so that this call can reuse its memory. */
static bool time_call(const model *loaded, rxj_value *result, double *seconds) {
    rxj_value_release(result);
    double start = now();
    bool ok = call_model(loaded, result);
    *seconds = now() - start;
    return ok;
}

static bool time_warm_calls(const model *loaded, rxj_value *result, timings *t) {
    t->warm_calls = allocate(MOST_CALLS, sizeof *t->warm_calls);
    double end = now() + warm_seconds;
    for (bool goes_on = true; goes_on;) {
        if (!time_call(loaded, result, &t->warm_calls[t->call_count++]))
            return false;
        goes_on = t->call_count < FEWEST_CALLS || (t->call_count < MOST_CALLS && now() < end);
        if (!follow_first_rank(loaded->world, &goes_on))
            return false;
    }
    qsort(t->warm_calls, t->call_count, sizeof *t->warm_calls, faster_first);
    return true;
}

static void remember_kernel_times(const rxj_instance *instance, timings *t) {
    while (rxj_instance_kernel_time(instance, t->kernel_count))
        t->kernel_count++;
    t->kernels = allocate(t->kernel_count, sizeof *t->kernels);
    for (size_t i = 0; i < t->kernel_count; i++)
        t->kernels[i] = *rxj_instance_kernel_time(instance, i);
}

/* Replaces the remembered times by what has been added since. */
static void rank_kernels(const rxj_instance *instance, timings *t) {
    size_t ran = 0;
    for (size_t i = 0; i < t->kernel_count; i++) {
        rxj_kernel_time since = *rxj_instance_kernel_time(instance, i);
        since.calls -= t->kernels[i].calls;
        since.nanoseconds -= t->kernels[i].nanoseconds;
        since.flops -= t->kernels[i].flops;
        since.bytes -= t->kernels[i].bytes;
        t->kernel_nanoseconds += since.nanoseconds;
        if (since.calls)
            t->kernels[ran++] = since;
    }
    t->kernel_count = ran;
    qsort(t->kernels, ran, sizeof *t->kernels, slower_kernel_first);
}

static bool measure(const options *asked, const model *loaded, rxj_value *result, timings *t) {
    if (!time_call(loaded, result, &t->first_call))
        return false;
    remember_kernel_times(loaded->instance, t);
    if (!time_warm_calls(loaded, result, t))
        return false;
    rank_kernels(loaded->instance, t);
    bool is_cpu = rxj_instance_device(loaded->instance).device_type == kDLCPU;
    bool is_alone = !loaded->world || rxj_world_size(loaded->world) == 1;
    return !t->kernel_count || !is_cpu || !is_alone || measure_peak(asked->threads, &t->peak);
}

/* ---- Reporting ---- */

/* By nearest rank. */
static double percentile(const timings *t, size_t percent) {
    return t->warm_calls[(t->call_count * percent + 99) / 100 - 1];
}

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static kernel_figures figures_of(const timings *t, const rxj_kernel_time *kernel) {
    double runs = (double)t->call_count, nanoseconds = (double)kernel->nanoseconds;
    double least_seconds =
        fmax(ratio(kernel->flops, t->peak.flops), ratio(kernel->bytes, t->peak.bytes));
    return (kernel_figures){.calls = (double)kernel->calls / runs,
                            .microseconds = nanoseconds / 1e3 / runs,
                            .share = ratio(nanoseconds, (double)t->kernel_nanoseconds),
                            .gigaflops = ratio(kernel->flops, nanoseconds),
                            .gigabytes = ratio(kernel->bytes, nanoseconds),
                            .peak_share = ratio(least_seconds * 1e9, nanoseconds)};
}

static void print_text(const figure *figures, size_t count, const timings *t,
                       const json_t *sources) {
    for (size_t i = 0; i < count; i++)
        printf("%-16s %12.3f\n", figures[i].name, figures[i].value);
    if (t->kernel_count)
        printf("\n%9s %12s %7s %9s %8s%s  kernel\n", "calls/run", "us/run", "share", "GFLOP/s",
               "GB/s", t->peak.flops > 0 ? "  of peak" : "");
    for (size_t i = 0; i < t->kernel_count; i++) {
        kernel_figures row = figures_of(t, &t->kernels[i]);
        printf("%9g %12.3f %6.1f%% %9.1f %8.1f", row.calls, row.microseconds, row.share * 100,
               row.gigaflops, row.gigabytes);
        if (t->peak.flops > 0)
            printf(" %7.0f%%", row.peak_share * 100);
        printf("  %s", t->kernels[i].name);
        print_source(json_object_get(sources, t->kernels[i].name));
        putchar('\n');
    }
}

static json_t *kernels_as_json(const timings *t, const json_t *sources) {
    json_t *list = need(json_array());
    for (size_t i = 0; i < t->kernel_count; i++) {
        kernel_figures row = figures_of(t, &t->kernels[i]);
        json_t *kernel =
            need(json_pack("{ss sf sf sf sf sf}", "name", t->kernels[i].name, "calls_per_run",
                           row.calls, "us_per_run", row.microseconds, "share", row.share,
                           "gflop_per_s", row.gigaflops, "gb_per_s", row.gigabytes));
        if (t->peak.flops > 0)
            json_object_set_new(kernel, "peak_share", json_real(row.peak_share));
        if (sources)
            json_object_set(kernel, "source", json_object_get(sources, t->kernels[i].name));
        json_array_append_new(list, kernel);
    }
    return list;
}

static void print_json(const figure *figures, size_t count, const timings *t,
                       const json_t *sources) {
    json_t *report = need(json_object());
    for (size_t i = 0; i < count; i++)
        json_object_set_new(report, figures[i].name, json_real(figures[i].value));
    if (sources || t->kernel_count)
        json_object_set_new(report, "kernels", kernels_as_json(t, sources));
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(JSON_DIGITS));
    putchar('\n');
    json_decref(report);
}

static bool report(const options *asked, const model *loaded, const timings *t) {
    const figure figures[] = {
        {"compile_ms", loaded->compile_seconds * 1e3},
        {"bind_ms", loaded->bind_seconds * 1e3},
        {"first_call_ms", t->first_call * 1e3},
        {"median_us", percentile(t, 50) * 1e6},
        {"min_us", t->warm_calls[0] * 1e6},
        {"p99_us", percentile(t, 99) * 1e6},
        {"peak_gflop_per_s", t->peak.flops / 1e9},
        {"peak_gb_per_s", t->peak.bytes / 1e9},
    };
    size_t count = COUNT(figures) - (t->peak.flops > 0 ? 0 : 2);
    json_t *sources = sources_by_kernel(&loaded->explanation);
    (asked->given & FLAG(JSON) ? print_json : print_text)(figures, count, t, sources);
    json_decref(sources);
    return flush_stdout();
}

bool bench_command(const options *asked) {
    model loaded;
    timings measured = {0};
    rxj_value result = {0};
    bool ok = load_model(asked, &loaded) && measure(asked, &loaded, &result, &measured) &&
              (!is_first_rank(loaded.world) || report(asked, &loaded, &measured)) &&
              write_result(asked, &loaded, &result);
    free(measured.warm_calls);
    free(measured.kernels);
    rxj_value_release(&result);
    release_model(&loaded);
    return ok;
}
