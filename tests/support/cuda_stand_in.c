// A stand-in for CUDA's runtime, with two devices and a virtual clock, which is also the process's
// monotonic clock. Only calls into this library move it. A stream is known by the time at which its
// queue will be empty. All times are in microseconds.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { OK = 0, BAD_LAUNCH = 9, WRONG_DEVICE = 400, NOT_READY = 600, ILLEGAL_ADDRESS = 700 };
enum { DEVICES = 2, STREAMS = 2, LARGEST_CACHE = 128 << 20 };
// What the host pays for a launch and for another call, how long the device takes to hear of
// either, and what it spends on an event and on a flush.
static const double LAUNCH = 4, CALL = 1, LATENCY = 2, EVENT = 1.5, FLUSH = 90;

typedef struct { double at; int device; } event;

static double now, queues[DEVICES][STREAMS], *sleeper;
static int current, has_context[DEVICES], is_cached[DEVICES], lasting_error, last_error, flushes;

// The stream 0 is the default one, and 1 does not wait for it.
static double *enqueue(intptr_t stream, double on_host, double on_device) {
  double *queue = &queues[current][stream];
  has_context[current] = 1;
  now += on_host;
  *queue = (*queue > now + LATENCY ? *queue : now + LATENCY) + on_device;
  return queue;
}

static int wait_until(double time) {
  now = (now > time ? now : time) + CALL;
  return lasting_error;
}

int clock_gettime(clockid_t clock, struct timespec *out) {
  if (clock != CLOCK_MONOTONIC) return syscall(SYS_clock_gettime, clock, out);
  const int64_t nanoseconds = (now += 0.02) * 1000;
  *out = (struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000};
  return 0;
}

int nanosleep(const struct timespec *span, struct timespec *left) {
  *(sleeper ? sleeper : &now) += span->tv_sec * 1e6 + span->tv_nsec / 1e3;
  return 0;
}

// ---- What a test's workload does ----

void work(double time) { now += time; }
void spin(double time, intptr_t stream) { enqueue(stream, LAUNCH, time); }
void fault(int code) { last_error = code, lasting_error = code == ILLEGAL_ADDRESS ? code : OK; }
int flush_count(void) { return flushes; }
int is_idle(void) {
  for (double *queue = *queues; queue < *queues + DEVICES * STREAMS; ++queue)
    if (*queue > now) return 0;
  return 1;
}

// It takes half the time if the last kernel's data are still in the cache.
void kernel(double time, int device, intptr_t stream) {
  const int before = current;
  current = device;
  enqueue(stream, LAUNCH, is_cached[device] ? time / 2 : time);
  is_cached[device] = 1;
  current = before;
}

// Makes what follows on one stream wait for what another has.
void join(intptr_t waiting, intptr_t other) {
  double *queue = enqueue(waiting, CALL, 0);
  if (*queue < queues[current][other]) *queue = queues[current][other];
}

// ---- CUDA ----

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
  return *active = has_context[device], OK;
}

const char *cudaGetErrorString(int code) {
  return code == ILLEGAL_ADDRESS ? "an illegal memory access was encountered"
                                 : "invalid configuration argument";
}
int cudaGetLastError(void) {
  const int code = last_error;
  return last_error = lasting_error, code;
}
int cudaGetDeviceCount(int *count) { return *count = DEVICES, OK; }
int cudaGetDevice(int *device) { return *device = current, OK; }
int cudaSetDevice(int device) { return has_context[current = device] = 1, OK; }
int cudaStreamCreateWithFlags(intptr_t *stream, unsigned flags) { return *stream = 1, OK; }
int cudaMemGetInfo(size_t *free, size_t *total) { return *free = *total = 80ull << 30, OK; }
int cudaMalloc(void **memory, size_t size) { return *memory = &now, OK; }

int cudaMemsetAsync(void *memory, int value, size_t size, intptr_t stream) {
  enqueue(stream, LAUNCH, FLUSH);
  is_cached[current] &= size < LARGEST_CACHE;
  return ++flushes, lasting_error;
}

int cudaLaunchHostFunc(intptr_t stream, void (*function)(void *), void *data) {
  sleeper = enqueue(stream, LAUNCH, 0);
  function(data);
  sleeper = NULL;
  return lasting_error;
}

int cudaEventCreate(event **out) {
  *out = calloc(1, sizeof(event));
  return (*out)->device = current, OK;
}
int cudaEventRecord(event *one, intptr_t stream) {
  one->at = *enqueue(stream, CALL, EVENT);
  return one->device == current ? lasting_error : WRONG_DEVICE;
}
int cudaEventQuery(event *one) { return one->at > now ? NOT_READY : lasting_error; }
int cudaEventElapsedTime(float *milliseconds, event *start, event *end) {
  *milliseconds = (end->at - start->at) / 1000;
  return start->device == end->device ? cudaEventQuery(end) : WRONG_DEVICE;
}
int cudaStreamWaitEvent(intptr_t stream, event *one, unsigned flags) {
  double *queue = enqueue(stream, CALL, 0);
  if (*queue < one->at) *queue = one->at;
  return lasting_error;
}
int cudaDeviceSynchronize(void) {
  const double *own = queues[current];
  has_context[current] = 1;
  return wait_until(own[0] > own[1] ? own[0] : own[1]);
}

// ---- What nvcc's code calls. Each kernel is taken for the one in tools/gpu_check/program.cu. ----

typedef struct { unsigned x, y, z; } dim3;
static dim3 threads;
static intptr_t chosen_stream;

void *__cudaRegisterFatBinary(void *code) { return &now; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaRegisterFunction() {}
void __cudaUnregisterFatBinary() {}
int __cudaGetKernel() { return OK; }
int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, intptr_t stream) {
  return threads = block, chosen_stream = stream, OK;
}
int __cudaPopCallConfiguration() { return OK; }
int __cudaLaunchKernel(void *code, dim3 grid, dim3 block, void **arguments) {
  if (threads.x > 1024) return fault(BAD_LAUNCH), BAD_LAUNCH;
  if (!*(void **)arguments[1]) return fault(ILLEGAL_ADDRESS), OK;
  return kernel(*(double *)arguments[0], current, chosen_stream), OK;
}
