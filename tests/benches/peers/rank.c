/* One rank of an MPI library. It answers the same requests as rank.rs, for f32 only. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { PAGE_BYTES = 4096, PERIOD = 7 };
typedef enum { ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER, BROADCAST } Collective;
static const char *const NAMES[] = {"AllReduce", "ReduceScatter", "AllGather", "Broadcast"};

static int rank, ranks;
static float *input, *output;

static void require(int holds, const char *problem) {
    if (!holds) {
        fprintf(stderr, "rank %d: %s\n", rank, problem);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static float term(int of_rank, int index) { return (float)((of_rank + 1) * (index % PERIOD)); }

static void make_room(int count) {
    static int room;
    if (count <= room)
        return;
    free(input);
    free(output);
    size_t bytes = (count * sizeof(float) / PAGE_BYTES + 1) * PAGE_BYTES;
    input = aligned_alloc(PAGE_BYTES, bytes), output = aligned_alloc(PAGE_BYTES, bytes), room = count;
    require(input && output, "out of memory");
    for (int index = 0; index < count; index++)
        input[index] = term(rank, index);
}

/* MPI has no out-of-place Broadcast, so its root is spared the copy to an output. */
static float *result_of(Collective collective) { return collective == BROADCAST && rank == 0 ? input : output; }

static void call(Collective collective, int count, int calls) {
    int share = count / ranks;
    for (; calls > 0; calls--)
        switch (collective) {
        case ALL_REDUCE: MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); break;
        case REDUCE_SCATTER: MPI_Reduce_scatter_block(input, output, share, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); break;
        case ALL_GATHER: MPI_Allgather(input, share, MPI_FLOAT, output, share, MPI_FLOAT, MPI_COMM_WORLD); break;
        case BROADCAST: MPI_Bcast(result_of(collective), count, MPI_FLOAT, 0, MPI_COMM_WORLD); break;
        }
}

static void check(Collective collective, int count) {
    int share = count / ranks, all = ranks * (ranks + 1) / 2 - 1;
    for (int index = 0; index < (collective == REDUCE_SCATTER ? share : count); index++) {
        float expected = collective == ALL_REDUCE       ? term(all, index)
                         : collective == REDUCE_SCATTER ? term(all, rank * share + index)
                         : collective == ALL_GATHER     ? term(index / share, index % share)
                                                        : term(0, index);
        require(result_of(collective)[index] == expected, "a wrong result");
    }
}

static double measure(Collective collective, int count, int calls) {
    make_room(count);
    memset(output, 0xff, count * sizeof(float));
    call(collective, count, calls / 4 + 1);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    call(collective, count, calls);
    double micros = (MPI_Wtime() - start) * 1e6 / calls;
    MPI_Barrier(MPI_COMM_WORLD);
    check(collective, count);
    return micros;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]);
    int line = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(line, (struct sockaddr *)&address, sizeof address) == 0, "cannot reach the benchmark");
    FILE *requests = fdopen(line, "r");
    char request[256], name[32];
    while (fgets(request, sizeof request, requests)) {
        int bytes, calls;
        require(sscanf(request, "%d %d %31s", &calls, &bytes, name) == 3, "an unreadable request");
        Collective collective = ALL_REDUCE;
        while (strcmp(name, NAMES[collective]) != 0)
            require(++collective <= BROADCAST, "an unknown collective");
        dprintf(line, "%.5f\n", measure(collective, bytes / (int)sizeof(float), calls));
    }
    return MPI_Finalize();
}
