/* All that `exec` asks of the driver and of NCCL: the GPU's model in NODE_GPU, and the version in NODE_NCCL. */

#include <stdio.h>
#include <stdlib.h>

int cuInit(void) { return getenv("NODE_GPU") ? 0 : 100; }

int cuDeviceGet(int *device, int ordinal) { return *device = ordinal; }

int cuDeviceGetName(char *name, int length) { return snprintf(name, length, "%s", getenv("NODE_GPU")) < 0; }

int ncclGetVersion(int *code) { return (*code = atoi(getenv("NODE_NCCL"))) == 0; }
