/* A stand-in for libnvidia-ml.so.1, for the real pynvml to load.
 *
 * GPU 0 follows the file STAND_IN_CURVE, whose lines are "monotonic_ns watts", plus a sine ripple of
 * STAND_IN_RIPPLE_W.
 * The other GPUs draw a constant. Counter and gauge update every STAND_IN_STEP_NS (1 ms by default).
 * STAND_IN_NOW_NS stops the clock at a time, STAND_IN_W replaces GPU 0's constant, STAND_IN_NAME its name.
 * STAND_IN_ARCHITECTURE and STAND_IN_CAPABILITY (major * 10 + minor) are a Hopper's by default.
 * STAND_IN_FAULT holds any of: frozen, no-counter, old-driver, lost, grace, refused, mig, one-second-mean.
 * With grace, the module draws 180 W more than its GPU. With mig, GPU 0 has three instances.
 * STAND_IN_TALLY names a file of one int64, which counts the reads of GPU 0's power or energy.
 */
#include <fcntl.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, GPU_IS_LOST = 15 };
static const double RIPPLE_W = 20, RIPPLE_PERIOD_S = 0.7, CONSTANT_W[] = {60, 70, 300, 400};
static const double REST_OF_MODULE_W = 180;
static const intptr_t FIRST_INSTANCE = 100;
static int64_t started_ns, *tally;

typedef struct {
    uint32_t field, scope;
    int64_t timestamp, latency_us;
    uint32_t type, status;
    uint64_t value;
} FieldValue;
typedef struct { unsigned gpu, memory; } Utilization;
typedef struct { uint64_t total, free, used; } Memory;
typedef struct { char legacy[16]; unsigned domain, bus, device; } PciInfo;

static int64_t setting(const char *name, int64_t usual) { return getenv(name) ? atoll(getenv(name)) : usual; }
static int fault(const char *name) { return getenv("STAND_IN_FAULT") && strstr(getenv("STAND_IN_FAULT"), name); }

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return setting("STAND_IN_NOW_NS", now.tv_sec * 1000000000LL + now.tv_nsec);
}

static int sense_at(int64_t at_ns, intptr_t handle, double *watts, double *joules) {
    int64_t from_ns = 0;
    if (handle >= FIRST_INSTANCE) return NOT_SUPPORTED;
    if (fault("lost") && at_ns - started_ns > 500000000) return GPU_IS_LOST;
    if (tally && handle == 1) ++*tally;
    at_ns -= at_ns % setting("STAND_IN_STEP_NS", 1000000);
    *watts = handle == 1 ? setting("STAND_IN_W", CONSTANT_W[0]) : CONSTANT_W[handle - 1];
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
        double pace = 2 * M_PI / RIPPLE_PERIOD_S, ripple_w = setting("STAND_IN_RIPPLE_W", RIPPLE_W);
        *watts += ripple_w * sin(pace * at_ns / 1e9);
        *joules += ripple_w / pace * (1 - cos(pace * at_ns / 1e9));
        fclose(curve);
    }
    return SUCCESS;
}

static int sense(intptr_t handle, double *watts, double *joules) { return sense_at(now_ns(), handle, watts, joules); }

int nvmlInitWithFlags(unsigned flags) {
    started_ns = now_ns();
    if (!tally && getenv("STAND_IN_TALLY")) {
        int file = open(getenv("STAND_IN_TALLY"), O_RDWR);
        tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        close(file);
    }
    return SUCCESS;
}

int nvmlShutdown(void) { return SUCCESS; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "0.0"); return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = setting("STAND_IN_GPUS", 1); return SUCCESS; }
int nvmlDeviceGetName(intptr_t handle, char *text, unsigned size) {
    snprintf(text, size, "%s", getenv("STAND_IN_NAME") ? getenv("STAND_IN_NAME") : "Stand-in");
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, intptr_t *handle) {
    *handle = index + 1;
    return fault("refused") && index == 0 ? NO_PERMISSION : SUCCESS;
}

int nvmlDeviceGetUUID(intptr_t handle, char *text, unsigned size) {
    char letter = 'a' + handle - 1;
    if (handle >= FIRST_INSTANCE) snprintf(text, size, "MIG-%d%d-0000", (int)handle - 99, (int)handle - 99);
    else snprintf(text, size, "GPU-%c%c-0000", letter, letter);
    return SUCCESS;
}

int nvmlDeviceGetC2cModeInfoV(intptr_t handle, unsigned *enabled) {
    *enabled = fault("grace");
    return SUCCESS;
}

int nvmlDeviceGetTotalEnergyConsumption(intptr_t handle, unsigned long long *millijoules) {
    double watts, joules = 0;
    int status = fault("no-counter") ? NOT_SUPPORTED : sense(handle, &watts, &joules);
    *millijoules = fault("frozen") ? 7000000
        : (joules + (fault("grace") ? REST_OF_MODULE_W * now_ns() / 1e9 : 0)) * 1000;
    return status;
}

int nvmlDeviceGetPowerUsage(intptr_t handle, unsigned *milliwatts) {
    double watts = 0, joules = 0, earlier_w, earlier_j = 0;
    int status = sense(handle, &watts, &joules);
    if (fault("one-second-mean")) {
        sense_at(now_ns() - 1000000000, handle, &earlier_w, &earlier_j);
        watts = joules - earlier_j;
    }
    *milliwatts = watts * 1000;
    return status;
}

int nvmlDeviceGetFieldValues(intptr_t handle, int count, FieldValue *values) {
    for (int i = 0; i < count; i++) {
        double watts = 0, joules;
        int known = values[i].field == 186 && values[i].scope <= fault("grace") && !fault("old-driver");
        values[i].status = known ? sense(handle, &watts, &joules) : NOT_SUPPORTED;
        values[i].value = (watts + values[i].scope * REST_OF_MODULE_W) * 1000;
    }
    return SUCCESS;
}

int nvmlDeviceGetArchitecture(intptr_t handle, unsigned *architecture) {
    *architecture = setting("STAND_IN_ARCHITECTURE", 9);
    return SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(intptr_t handle, int *major, int *minor) {
    *major = setting("STAND_IN_CAPABILITY", 90) / 10;
    *minor = setting("STAND_IN_CAPABILITY", 90) % 10;
    return SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(intptr_t handle, PciInfo *pci) {
    pci->domain = 0x10 * (handle - 1) + 9;
    pci->bus = 1;
    pci->device = 0;
    return SUCCESS;
}

int nvmlDeviceGetMigMode(intptr_t handle, unsigned *current, unsigned *pending) {
    *current = *pending = fault("mig") && handle == 1;
    return SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(intptr_t handle, unsigned *count) { *count = 7; return SUCCESS; }

int nvmlDeviceGetMigDeviceHandleByIndex(intptr_t handle, unsigned index, intptr_t *instance) {
    *instance = FIRST_INSTANCE + index;
    return index < 3 ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetClockInfo(intptr_t handle, unsigned kind, unsigned *mhz) {
    *mhz = (unsigned[]){1700, 1755, 2619}[kind];
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(intptr_t handle, Memory *memory) {
    memory->total = 80e9;
    memory->free = 50e9;
    memory->used = 30e9;
    return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(intptr_t handle, Utilization *rates) {
    rates->gpu = 97;
    rates->memory = 40;
    return fault("mig") ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetTemperature(intptr_t handle, unsigned sensor, unsigned *celsius) { *celsius = 61; return SUCCESS; }
int nvmlDeviceGetEnforcedPowerLimit(intptr_t handle, unsigned *milliwatts) { *milliwatts = 700000; return SUCCESS; }
/* The older name only: idle, and at the power cap. */
int nvmlDeviceGetCurrentClocksThrottleReasons(intptr_t handle, uint64_t *bits) { *bits = 0x1 | 0x4; return SUCCESS; }

/* What the peers of `make bench` ask for besides. */
int nvmlSystemGetCudaDriverVersion(int *version) { *version = 12000; return SUCCESS; }
int nvmlDeviceGetPowerManagementDefaultLimit(intptr_t handle, unsigned *milliwatts) { *milliwatts = 700000; return SUCCESS; }
int nvmlDeviceGetComputeMode(intptr_t handle, unsigned *mode) { *mode = 0; return SUCCESS; }
int nvmlDeviceGetComputeRunningProcesses_v3(intptr_t handle, unsigned *count, void *list) { *count = 0; return SUCCESS; }
int nvmlDeviceGetGraphicsRunningProcesses_v3(intptr_t handle, unsigned *count, void *list) { *count = 0; return SUCCESS; }
