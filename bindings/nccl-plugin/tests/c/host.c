/* Loads the tuner that NCCL_TUNER_PLUGIN names, the way NCCL does, and prints its answers as JSON.
 *
 *   host INTERFACE STEP...
 *
 * A step is "NODESxRANKS" for a new communicator, "COLLECTIVE:BYTES" for a call on it, "unavailable=CELL"
 * or "ring=FACTOR" to change the costs of later calls, or "remove=FILE". */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tuner.h"

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
static long allocations;
void *malloc(size_t bytes) { return allocations++, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return allocations++, __libc_calloc(count, bytes); }
void *realloc(void *memory, size_t bytes) { return allocations++, __libc_realloc(memory, bytes); }

int ncclGetVersion(int *version) {
  const char *stated = getenv("HOST_VERSION");
  return *version = stated ? atoi(stated) : 23007, *version ? 0 : 3;
}

static void log_line(int level, unsigned long flags, const char *file, int line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s %s:%d %s", level == 2 ? "WARN" : "INFO", file, line, flags & 0x41 ? "" : "(unseen) ");
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
}

static int interface, is_unavailable[ALGORITHMS * PROTOCOLS];
static float ring_factor = 1;
static struct tuner *tuner;
static void *library, *context;

/* NCCL closes the library with its last communicator. */
static void close_communicator(void) {
  if (library && (tuner->finish(context) || dlclose(library))) exit(9);
}

static void open_communicator(size_t nodes, size_t ranks) {
  char symbol[32];
  struct domains domains = {1, 8, 8};
  double constants[sizeof(struct constants_v7) / sizeof(double)];
  size_t count = (interface == 7 ? sizeof(struct constants_v7) : sizeof(struct constants_v5)) / sizeof(double);
  close_communicator();
  snprintf(symbol, sizeof symbol, "ncclTunerPlugin_v%d", interface);
  if (!(library = dlopen(getenv("NCCL_TUNER_PLUGIN"), RTLD_NOW | RTLD_LOCAL)) || !(tuner = dlsym(library, symbol))) {
    fprintf(stderr, "%s\n", dlerror());
    exit(8);
  }
  for (size_t index = 0; index < count; index++) constants[index] = index;
  int status = interface < 5 ? tuner->init.v2(ranks, nodes, log_line, &context)
                             : tuner->init.v5(&context, getpid(), ranks, nodes, log_line, &domains, constants);
  if (status) exit(tuner->finish(context) ? 9 : status);
  for (size_t index = 0; index < count; index++)
    if (constants[index] != index) fprintf(stderr, "constant %zu is %g\n", index, constants[index]);
}

/* Unless a tuner steps in, Ring with LL wins. */
static void call(int collective, size_t bytes) {
  int rows = interface == 3 ? PAT : ALGORITHMS, algorithm = -1, protocol = -1, channels = 0, status, changed = 0, best = -1;
  float costs[ALGORITHMS * PROTOCOLS], original[ALGORITHMS * PROTOCOLS];
  size_t chunk = 512;
  for (int cell = 0; cell < ALGORITHMS * PROTOCOLS; cell++) {
    int row = cell / PROTOCOLS, exists = row <= RING || (row == NVLS && cell % PROTOCOLS == SIMPLE);
    original[cell] = costs[cell] = !exists || is_unavailable[cell] ? -1 : row == RING ? cell * ring_factor : 20 + cell;
  }
  long allocations_before = allocations;
  if (interface == 2) status = tuner->query.v2(context, collective, bytes, 0, 1, 1, &algorithm, &protocol, &channels);
  else if (interface == 3) status = tuner->query.v3(context, collective, bytes, 1, (float **)costs, rows, PROTOCOLS, &channels);
  else status = tuner->query.v4(context, collective, bytes, 1, (float **)costs, rows, PROTOCOLS, 1, &channels);
  if (interface >= 6 && !status) status = tuner->chunk(context, collective, bytes, RING, SIMPLE, 1, &chunk);
  if (status) exit(status);
  if (allocations != allocations_before) exit(7);
  if (algorithm >= 0 && protocol >= 0) costs[algorithm * PROTOCOLS + protocol] = 0;
  for (int cell = 0; cell < ALGORITHMS * PROTOCOLS; cell++) {
    /* Some releases would run a cell that a tuner made negative. */
    if ((costs[cell] < 0) != (original[cell] < 0)) exit(6);
    changed += costs[cell] != original[cell];
    if (costs[cell] >= 0 && (best < 0 || costs[cell] < costs[best])) best = cell;
  }
  printf("{\"algorithm\": %d, \"protocol\": %d, \"channels\": %d, \"changed\": %d, \"chunk\": %zu}\n", best / PROTOCOLS,
         best % PROTOCOLS, channels, changed, chunk);
}

int main(int count, char **words) {
  size_t first, second;
  interface = atoi(words[1]);
  if (getenv("HOST_NET_PLUGIN") && !dlopen(getenv("HOST_NET_PLUGIN"), RTLD_NOW | RTLD_LOCAL)) return 8;
  for (int index = 2; index < count; index++) {
    if (sscanf(words[index], "%zux%zu", &first, &second) == 2) open_communicator(first, second);
    else if (sscanf(words[index], "%zu:%zu", &first, &second) == 2) call(first, second);
    else if (sscanf(words[index], "unavailable=%zu", &first) == 1) is_unavailable[first] = 1;
    else if (!strncmp(words[index], "remove=", 7)) remove(words[index] + 7);
    else if (sscanf(words[index], "ring=%f", &ring_factor) != 1) return 64;
  }
  close_communicator();
  return 0;
}
