// A stand-in for libnvidia-ml.so.1. It answers from files beside itself, which tests and their
// workloads write: `3/sm_clock` for card 3, and `3.1/memory` for its slice 1. A missing file is a
// question that the card does not support. With -DOLD it has only an old driver's functions.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { OK = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, TIMEOUT = 10 };
enum { SYSTEM = 0, SLICE_STEP = 100, WHOLE_CARD = -1 };
typedef unsigned long long u64;
typedef uintptr_t handle;  // The card's number + 1, and SLICE_STEP times (the slice's + 1).

static const char *path_of(handle device, const char *name) {
  static __thread char path[4096];
  Dl_info self;
  dladdr((void *)path_of, &self);
  int end = sprintf(path, "%.*s", (int)(strrchr(self.dli_fname, '/') - self.dli_fname),
                    self.dli_fname);
  if (device != SYSTEM) end += sprintf(path + end, "/%d", (int)(device % SLICE_STEP) - 1);
  if (device > SLICE_STEP) end += sprintf(path + end, ".%d", (int)(device / SLICE_STEP) - 1);
  sprintf(path + end, "/%s", name);
  return path;
}

static int scan(handle device, const char *name, const char *format, void *out) {
  FILE *file = fopen(path_of(device, name), "r");
  if (!file) return NOT_SUPPORTED;
  int count = fscanf(file, format, out);
  fclose(file);
  return count == 1 ? OK : NOT_SUPPORTED;
}

// The code in the file `error` is the answer to every question.
static int error_of(handle device) {
  int code = OK;
  scan(device % SLICE_STEP, "error", "%d", &code);
  return code;
}

static int answer(handle device, const char *name, const char *format, void *out) {
  int code = error_of(device);
  return code ? code : scan(device, name, format, out);
}

int nvmlInitWithFlags(unsigned flags) { return error_of(SYSTEM); }
int nvmlDeviceGetCount_v2(unsigned *n) { return answer(SYSTEM, "count", "%u", n); }
int nvmlSystemGetDriverVersion(char *text, unsigned size) {
  return answer(SYSTEM, "driver", "%79s", text);
}
int nvmlDeviceGetHandleByIndex_v2(unsigned index, handle *out) { return error_of(*out = index + 1); }
int nvmlDeviceGetUUID(handle d, char *text, unsigned size) { return answer(d, "uuid", "%79s", text); }
int nvmlDeviceGetName(handle d, char *text, unsigned size) {
  return answer(d, "name", "%79[^\n]", text);
}
int nvmlDeviceGetPersistenceMode(handle d, int *on) { return answer(d, "persistence", "%d", on); }
int nvmlDeviceGetComputeMode(handle d, int *mode) { return answer(d, "mode", "%d", mode); }
int nvmlDeviceGetClockInfo(handle d, int type, unsigned *mhz) {
  return answer(d, type == 1 ? "sm_clock" : "memory_clock", "%u", mhz);
}

// Each call adds a byte to `looks`, so that a workload can wait until it has been seen.
static int memory_of(handle d, u64 *total, u64 *used) {
  int code = answer(d, "memory", "%llu", used);
  *total = 80ull << 30;
  FILE *looks = fopen(path_of(d, "looks"), "a");
  if (looks) fputc('.', looks), fclose(looks);
  return code;
}

typedef struct { unsigned pid; u64 memory; unsigned gpu_instance, compute_instance; } process;

static int processes(handle d, const char *name, unsigned *count, process *out) {
  if (error_of(d)) return error_of(d);
  FILE *file = fopen(path_of(d, name), "r");
  if (!file) return NOT_SUPPORTED;
  unsigned room = *count, pid;
  for (*count = 0; fscanf(file, "%u", &pid) == 1; ++*count)
    if (*count < room) out[*count].pid = pid;
  fclose(file);
  return *count > room ? TOO_SMALL : OK;
}

#ifdef OLD

int nvmlDeviceGetComputeRunningProcesses_v2(handle d, unsigned *count, process *out) {
  return processes(d, "pids", count, out);
}
int nvmlDeviceGetMemoryInfo(handle d, struct { u64 total, free, used; } *out) {
  return memory_of(d, &out->total, &out->used);
}
int nvmlDeviceGetTemperature(handle d, int sensor, unsigned *celsius) {
  return answer(d, "temperature", "%u", celsius);
}
int nvmlDeviceGetCurrentClocksThrottleReasons(handle d, u64 *bits) {
  return answer(d, "reasons", "%llu", bits);
}

#else

int nvmlSystemGetCudaDriverVersion_v2(int *version) { return answer(SYSTEM, "cuda", "%d", version); }
int nvmlDeviceGetComputeRunningProcesses_v3(handle d, unsigned *count, process *out) {
  return processes(d, "pids", count, out);
}
int nvmlDeviceGetMPSComputeRunningProcesses_v3(handle d, unsigned *count, process *out) {
  return processes(d, "mps_pids", count, out);
}
int nvmlDeviceGetMemoryInfo(handle d, struct { u64 total, free, used; } *out) {
  int code = memory_of(d, &out->total, &out->used);
  return out->used += 500 << 20, code;  // What the driver reserves.
}
int nvmlDeviceGetMemoryInfo_v2(handle d, struct { u64 version, total, reserved, free, used; } *out) {
  return memory_of(d, &out->total, &out->used);
}
int nvmlDeviceGetTemperatureV(handle d, struct { unsigned version; int sensor, celsius; } *out) {
  return answer(d, "temperature", "%d", &out->celsius);
}
int nvmlDeviceGetCurrentClocksEventReasons(handle d, u64 *bits) {
  return answer(d, "reasons", "%llu", bits);
}
int nvmlDeviceGetTotalEnergyConsumption(handle d, u64 *mj) { return answer(d, "energy", "%llu", mj); }
int nvmlDeviceGetTotalEccErrors(handle d, int type, int counter, u64 *count) {
  return answer(d, "ecc", "%llu", count);
}

int nvmlDeviceGetMigMode(handle d, unsigned *current, unsigned *pending) {
  return answer(d, "mig", "%u", current);
}
int nvmlDeviceGetMaxMigDeviceCount(handle d, unsigned *count) { return *count = 7, OK; }
int nvmlDeviceGetMigDeviceHandleByIndex(handle d, unsigned index, handle *out) {
  char uuid[80];
  *out = d + SLICE_STEP * (index + 1);
  return scan(*out, "uuid", "%79s", uuid) ? NOT_FOUND : OK;
}
int nvmlDeviceGetGpuInstanceId(handle d, unsigned *id) { return *id = d / SLICE_STEP - 1, OK; }

typedef struct { unsigned id, scope; int64_t time, latency; int type, code; u64 value; } field;

int nvmlDeviceGetFieldValues(handle d, int count, field *fields) {
  for (field *one = fields; one < fields + count; ++one) {
    char name[32];
    sprintf(name, "field%u", one->id);
    one->code = answer(d, name, "%llu", &one->value);
  }
  return error_of(d);
}

// A set of events is for one card. Its file `xid` is one event: a number, and perhaps a slice.
static handle sets[4096];
static unsigned set_count;
typedef struct { handle device; u64 type, xid; unsigned gpu_instance, compute_instance; } event;

int nvmlEventSetCreate(handle **set) { return *set = &sets[set_count++ % 4096], OK; }
int nvmlDeviceRegisterEvents(handle d, u64 types, handle *set) { return *set = d, OK; }
int nvmlEventSetWait_v2(handle *set, event *out, unsigned milliseconds) {
  if (scan(*set, "xid", "%llu", &out->xid)) return TIMEOUT;
  if (scan(*set, "xid", "%*u %u", &out->gpu_instance)) out->gpu_instance = WHOLE_CARD;
  remove(path_of(*set, "xid"));
  return OK;
}

#endif
