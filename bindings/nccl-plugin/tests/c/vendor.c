/* Stands for a cloud vendor's tuner, exporting interface VERSION. It runs every AllReduce as Tree with LL
 * on 3 channels, in chunks of half the size, and changes two of NCCL's constants. With VENDOR_ECHO it prints what it is told. */
#include <stdio.h>
#include <stdlib.h>

#include "tuner.h"

static int state;

#define ECHO(...) (getenv("VENDOR_ECHO") ? fprintf(stderr, "vendor is told " __VA_ARGS__) : 0)

static int start(size_t ranks, size_t nodes, logger *log, void **context) {
  char text[64];
  snprintf(text, sizeof text, "vendor starts %zux%zu", nodes, ranks);
  log(3, 1, "vendor", 1, "%s", text);
  *context = &state;
  return getenv("VENDOR_FAILS") ? 2 : 0;
}

static int finish(void *context) {
  fputs("vendor finishes\n", stderr);
  return context == &state ? 0 : 3;
}

#if VERSION >= 5
static int start_v5(void **context, uint64_t id, size_t ranks, size_t nodes, logger *log, struct domains *domains, void *given) {
#if VERSION == 7
  struct constants_v7 *constants = given;
#else
  struct constants_v5 *constants = given;
#endif
  if (!id) return 4;
  ECHO("domains %d %d %d\n", domains->count, domains->fewest_ranks, domains->most_ranks);
  for (int table = 0; table < 5; table++) ECHO("bandwidth %g\n", constants->bandwidths[table][2][1]);
  constants->base[RING][LL] += 0.5;
  constants->bandwidths[4][3][2] += 0.5;
  return start(ranks, nodes, log, context);
}
#endif

#if VERSION == 2
static int query(void *context, int collective, size_t bytes, int collnet, int nvls, int grouped, int *algorithm,
                 int *protocol, int *channels) {
  if (context != &state || !bytes) return 4;
  ECHO("call %d %zu grouped=%d collnet=%d nvls=%d\n", collective, bytes, grouped, collnet, nvls);
  if (collective == 4) *algorithm = TREE, *protocol = LL, *channels = 3;
  return 0;
}
#else
static int query(void *context, int collective, size_t bytes, int grouped, float **costs, int rows, int columns,
#if VERSION >= 4
                 __attribute__((unused)) int registered,
#endif
                 int *channels) {
  if (context != &state || !bytes || rows < PAT || columns != PROTOCOLS) return 4;
  float *cells = (float *)costs;
  ECHO("call %d %zu grouped=%d Ring/LL=%g PAT=%g\n", collective, bytes, grouped, cells[RING * PROTOCOLS + LL],
       rows > PAT ? cells[PAT * PROTOCOLS + SIMPLE] : -1);
  if (collective == 4 && cells[TREE * PROTOCOLS + LL] >= 0) cells[TREE * PROTOCOLS + LL] = 0, *channels = 3;
  return 0;
}
#endif

static int chunk(void *context, int collective, size_t bytes, int algorithm, int protocol, int channels, size_t *chunk) {
  if (context != &state) return 4;
  ECHO("chunk %d %zu %d/%d %d %zu\n", collective, bytes, algorithm, protocol, channels, *chunk);
  if (collective == 4) *chunk /= 2;
  return 0;
}

#define JOIN(name, version) name##version
#define WITH_VERSION(name, version) JOIN(name, version)

const struct tuner WITH_VERSION(ncclTunerPlugin_v, VERSION) = {
    .name = "Vendor",
#if VERSION >= 5
    .init.v5 = start_v5,
#else
    .init.v2 = start,
#endif
#if VERSION >= 4
    .query.v4 = query,
#else
    WITH_VERSION(.query.v, VERSION) = query,
#endif
    .finish = finish,
    .chunk = chunk,
};
