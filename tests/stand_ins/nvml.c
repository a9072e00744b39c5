/* A stand-in for libnvidia-ml.so.1, for the real pynvml to load.
 *
 * GPU 0 follows the file STAND_IN_CURVE, whose lines are "monotonic_ns watts", plus a sine ripple.
 * The other GPUs draw a constant. Counter and gauge update every STAND_IN_STEP_NS (1 ms by default).
 * STAND_IN_FAULT is one of: frozen, no-counter, old-driver, lost, grace, refused.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NO_PERMISSION = 4, GPU_IS_LOST = 15 };
static const double RIPPLE_W = 20, RIPPLE_PERIOD_S = 0.7, CONSTANT_W[] = {60, 70, 300, 400};
static int64_t started_ns;

typedef struct {
    uint32_t field, scope;
    int64_t timestamp, latency_us;
    uint32_t type, status;
    uint64_t value;
} FieldValue;

static int64_t setting(const char *name, int64_t usual) { return getenv(name) ? atoll(getenv(name)) : usual; }
static int fault(const char *name) { return getenv("STAND_IN_FAULT") && !strcmp(getenv("STAND_IN_FAULT"), name); }

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int sense(intptr_t handle, double *watts, double *joules) {
    int64_t at_ns = now_ns(), from_ns = 0;
    if (fault("lost") && at_ns - started_ns > 500000000) return GPU_IS_LOST;
    at_ns -= at_ns % setting("STAND_IN_STEP_NS", 1000000);
    *watts = CONSTANT_W[handle - 1];
    *joules = 0;
    FILE *curve = handle == 1 && getenv("STAND_IN_CURVE") ? fopen(getenv("STAND_IN_CURVE"), "r") : NULL;
    long long step_ns;
    double step_w;
    while (curve && fscanf(curve, "%lld %lf", &step_ns, &step_w) == 2 && step_ns <= at_ns) {
        *joules += *watts * (step_ns - from_ns) / 1e9;
        from_ns = step_ns;
        *watts = step_w;
    }
    *joules += *watts * (at_ns - from_ns) / 1e9;
    if (curve) {
        double pace = 2 * M_PI / RIPPLE_PERIOD_S;
        *watts += RIPPLE_W * sin(pace * at_ns / 1e9);
        *joules += RIPPLE_W / pace * (1 - cos(pace * at_ns / 1e9));
        fclose(curve);
    }
    return SUCCESS;
}

int nvmlInitWithFlags(unsigned flags) { started_ns = now_ns(); return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "0.0"); return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = setting("STAND_IN_GPUS", 1); return SUCCESS; }
int nvmlDeviceGetName(intptr_t handle, char *text, unsigned size) { snprintf(text, size, "Stand-in"); return SUCCESS; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, intptr_t *handle) {
    *handle = index + 1;
    return fault("refused") && index == 0 ? NO_PERMISSION : SUCCESS;
}

int nvmlDeviceGetUUID(intptr_t handle, char *text, unsigned size) {
    char letter = 'a' + handle - 1;
    snprintf(text, size, "GPU-%c%c-0000", letter, letter);
    return SUCCESS;
}

int nvmlDeviceGetC2cModeInfoV(intptr_t handle, unsigned *enabled) {
    *enabled = fault("grace");
    return SUCCESS;
}

int nvmlDeviceGetTotalEnergyConsumption(intptr_t handle, unsigned long long *millijoules) {
    double watts, joules = 0;
    int status = fault("no-counter") ? NOT_SUPPORTED : sense(handle, &watts, &joules);
    *millijoules = fault("frozen") ? 7000000 : joules * (fault("grace") ? 1500 : 1000);
    return status;
}

int nvmlDeviceGetPowerUsage(intptr_t handle, unsigned *milliwatts) {
    double watts = 0, joules;
    int status = sense(handle, &watts, &joules);
    *milliwatts = watts * 1000;
    return status;
}

int nvmlDeviceGetFieldValues(intptr_t handle, int count, FieldValue *values) {
    for (int i = 0; i < count; i++) {
        unsigned milliwatts = 0;
        int known = values[i].field == 186 && values[i].scope == 0 && !fault("old-driver");
        values[i].status = known ? nvmlDeviceGetPowerUsage(handle, &milliwatts) : NOT_SUPPORTED;
        values[i].value = milliwatts;
    }
    return SUCCESS;
}
