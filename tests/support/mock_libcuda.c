/* A mock of NVIDIA's driver: kernels load and launch, and do nothing. */
#include <stdint.h>
#include <string.h>

long launches;
unsigned grid, block;
/* The next launch copies the low 32 bits of its first `keep` arguments to `seen`. */
uint32_t seen[64];
int keep;

int cuLaunchKernelEx(unsigned *config, void *function, void **arguments, void **extra) {
    launches++;
    grid = config[0];
    block = config[3];
    for (int i = 0; i < keep; i++) memcpy(&seen[i], arguments[i], 4);
    keep = 0;
    return 0;
}

/* A card of compute capability 9.0, with warps of 32 threads and plenty of everything else. */
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? 9 : attribute == 76 ? 0 : attribute == 10 ? 32 : 232448;
    return 0;
}

/* Every address is one of the card's. */
int cuPointerGetAttribute(uint64_t *out, int attribute, uint64_t address) { *out = address; return 0; }
int cuPointerGetAttributes(unsigned count, int *attributes, void **out, uint64_t address) {
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == 3) *(uint64_t *)out[i] = address;
        if (attributes[i] == 2) *(unsigned *)out[i] = 2;
    }
    return 0;
}

int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuCtxGetCurrent(void **context) { *context = (void *)1; return 0; }
int cuCtxGetDevice(int *device) { *device = 0; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuFuncGetAttribute(int *value, int attribute, void *f) { *value = attribute ? 0 : 1024; return 0; }
int cuModuleLoadData(void **module, void *data) { *module = (void *)1; return 0; }
int cuModuleGetFunction(void **function, void *module, char *name) { *function = (void *)1; return 0; }
int cuGetErrorString(int error, const char **text) { *text = "mock"; return 0; }

#define SUCCEEDS(name) int name() { return 0; }
SUCCEEDS(cuInit) SUCCEEDS(cuCtxGetLimit) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuCtxSetLimit)
SUCCEEDS(cuDevicePrimaryCtxRetain) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuFuncSetCacheConfig)
SUCCEEDS(cuModuleUnload) SUCCEEDS(cuStreamIsCapturing)
