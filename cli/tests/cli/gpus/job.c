/* A job that knows nothing of ringtune. Two ranks make one AllReduce of each size in bytes that is given. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct id { char bytes[128]; };
int cuCtxSetCurrent(size_t), cuMemAlloc_v2(void **, size_t);
int ncclGetUniqueId(struct id *), ncclCommInitRank(void **, int, struct id, int);
int ncclAllReduce(void *, void *, size_t, int, int, void *, void *);

int main(int count, char **sizes) {
  int channel[2], status = 0;
  struct id id;
  void *communicator, *buffer;
  if (pipe(channel)) return 1;
  int rank = fork() == 0;
  if (rank ? read(channel[0], &id, sizeof id) < 0 : ncclGetUniqueId(&id) || write(channel[1], &id, sizeof id) < 0) return 1;
  if (cuCtxSetCurrent(rank + 1) || cuMemAlloc_v2(&buffer, 1 << 20) || ncclCommInitRank(&communicator, 2, id, rank)) return 2;
  for (int index = 1; index < count; index++)
    if (ncclAllReduce(buffer, buffer, atoi(sizes[index]), 1, 0, communicator, NULL)) return 3;
  if (rank == 0) wait(&status);
  return status != 0;
}
