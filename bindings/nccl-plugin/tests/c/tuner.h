/* NCCL's tuner interface, declared apart from the plugin's own bindings so that the two check each other. */
#include <stddef.h>
#include <stdint.h>

enum { TREE, RING, COLLNET_DIRECT, COLLNET_CHAIN, NVLS, NVLS_TREE, PAT, ALGORITHMS };
enum { LL, LL128, SIMPLE, PROTOCOLS };

typedef void logger(int level, unsigned long flags, const char *file, int line, const char *format, ...);
struct domains { int count, fewest_ranks, most_ranks; };

#define CONSTANTS(name, generations) \
  struct name { double base[ALGORITHMS][PROTOCOLS], hops[3][ALGORITHMS][PROTOCOLS], bandwidths[5][generations][3]; }
CONSTANTS(constants_v5, 4);
CONSTANTS(constants_v7, 5);
_Static_assert(sizeof(struct constants_v5) == 1152 && sizeof(struct constants_v7) == 1272, "NCCL's sizes");

typedef int init_v2(size_t ranks, size_t nodes, logger *log, void **context);
typedef int init_v5(void **context, uint64_t id, size_t ranks, size_t nodes, logger *log, struct domains *, void *constants);
typedef int query_v2(void *context, int collective, size_t bytes, int collnet, int nvls, int grouped, int *algorithm,
                     int *protocol, int *channels);
typedef int query_v3(void *context, int collective, size_t bytes, int grouped, float **costs, int rows, int columns,
                     int *channels);
typedef int query_v4(void *context, int collective, size_t bytes, int grouped, float **costs, int rows, int columns,
                     int registered, int *channels);
typedef int chunk_query(void *context, int collective, size_t bytes, int algorithm, int protocol, int channels, size_t *chunk);

/* Before version 6 it ends after `finish`. */
struct tuner {
  const char *name;
  union { init_v2 *v2; init_v5 *v5; } init;
  union { query_v2 *v2; query_v3 *v3; query_v4 *v4; } query;
  int (*finish)(void *context);
  chunk_query *chunk;
};
