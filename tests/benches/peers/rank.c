/* One rank of an MPI library. It answers the same requests as rank.rs in the same way, for f32 only. */
#include <mpi.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

enum { PAGE_BYTES = 4096, PERIOD = 7, PATTERN = 256 * PERIOD };
typedef enum { ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER, BROADCAST, REDUCE, ALL_TO_ALL } Collective;
static const char *const NAMES[] = {"AllReduce", "ReduceScatter", "AllGather", "Broadcast", "Reduce", "AllToAll"};

static int rank, ranks, is_crowded;
static float *input, *output;

static void require(int holds, const char *problem) {
    if (!holds) {
        fprintf(stderr, "rank %d: %s\n", rank, problem);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static float term(int of_rank, int index) { return (float)((of_rank + 1) * (index % PERIOD)); }

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int64_t start_together(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    int64_t before = now();
    MPI_Barrier(MPI_COMM_WORLD);
    int64_t after = now(), margin = 3 * (after - before), start = after + (margin < 200000 ? margin : 200000) + 2000;
    MPI_Allreduce(MPI_IN_PLACE, &start, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
    while (now() < start)
        if (is_crowded)
            sched_yield();
    return start;
}

static void make_room(int count) {
    static int room;
    if (count <= room)
        return;
    free(input);
    free(output);
    size_t bytes = (count * sizeof(float) / PAGE_BYTES + 1) * PAGE_BYTES;
    input = aligned_alloc(PAGE_BYTES, bytes), output = aligned_alloc(PAGE_BYTES, bytes), room = count;
    require(input && output, "out of memory");
}

/* Some whole periods of the terms of `of_rank`, from index `first` on. */
static void make_pattern(float *pattern, int of_rank, int first) {
    for (int index = 0; index < PATTERN; index++)
        pattern[index] = term(of_rank, first + index);
}

static size_t part_bytes(int left) { return (left < PATTERN ? left : PATTERN) * sizeof(float); }

static void call(Collective collective, int in_place, int count) {
    const MPI_Comm all = MPI_COMM_WORLD;
    const void *given = in_place ? MPI_IN_PLACE : input;
    int share = count / ranks;
    switch (collective) {
    case ALL_REDUCE: MPI_Allreduce(given, output, count, MPI_FLOAT, MPI_SUM, all); break;
    case REDUCE_SCATTER: MPI_Reduce_scatter_block(given, output, share, MPI_FLOAT, MPI_SUM, all); break;
    case ALL_GATHER: MPI_Allgather(given, share, MPI_FLOAT, output, share, MPI_FLOAT, all); break;
    case ALL_TO_ALL: MPI_Alltoall(given, share, MPI_FLOAT, output, share, MPI_FLOAT, all); break;
    case REDUCE: MPI_Reduce(rank != 0 && in_place ? output : given, rank == 0 ? output : NULL, count, MPI_FLOAT, MPI_SUM, 0, all); break;
    case BROADCAST:
        /* MPI has no Broadcast out of place, so its root copies afterwards. */
        MPI_Bcast(rank == 0 && !in_place ? input : output, count, MPI_FLOAT, 0, all);
        if (rank == 0 && !in_place)
            memcpy(output, input, count * sizeof(float));
    }
}

static void check(const float *result, int count, int of_rank, int first) {
    float pattern[PATTERN];
    make_pattern(pattern, of_rank, first);
    for (int done = 0; done < count; done += PATTERN)
        require(memcmp(result + done, pattern, part_bytes(count - done)) == 0, "a wrong result");
}

static void check_output(Collective collective, int count) {
    int share = count / ranks, sum = ranks * (ranks + 1) / 2 - 1;
    if (collective == ALL_GATHER || collective == ALL_TO_ALL)
        for (int sender = 0; sender < ranks; sender++)
            check(output + sender * share, share, sender, collective == ALL_TO_ALL ? rank * share : 0);
    else if (collective == REDUCE_SCATTER)
        check(output, share, sum, rank * share);
    else if (collective != REDUCE || rank == 0)
        check(output, count, collective == BROADCAST ? 0 : sum, 0);
}

static int compare(const void *one, const void *other) {
    return (*(const int64_t *)one > *(const int64_t *)other) - (*(const int64_t *)one < *(const int64_t *)other);
}

static double measure(Collective collective, int in_place, int count, int calls) {
    make_room(count);
    memset(output, 0xff, count * sizeof(float));
    int gives = collective == ALL_GATHER ? count / ranks : collective == BROADCAST && rank != 0 ? 0 : count;
    float pattern[PATTERN], *given = !in_place ? input : collective == ALL_GATHER ? output + rank * gives : output;
    make_pattern(pattern, rank, 0);
    int64_t *times = malloc(calls * sizeof *times), total = 0;
    require(times != NULL, "out of memory");
    for (int turn = -(calls / 4 + 1); turn < calls; turn++) {
        for (int done = 0; done < gives; done += PATTERN)
            memcpy(given + done, pattern, part_bytes(gives - done));
        int64_t start = start_together();
        call(collective, in_place, count);
        times[turn < 0 ? 0 : turn] = now() - start;
        MPI_Barrier(MPI_COMM_WORLD);
        check_output(collective, count);
    }
    qsort(times, calls, sizeof *times, compare);
    int kept = calls - calls / 10;
    for (int turn = 0; turn < kept; turn++)
        total += times[turn];
    free(times);
    return total / 1e3 / kept;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    is_crowded = ranks > atoi(argv[2]);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]);
    int line = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(line, (struct sockaddr *)&address, sizeof address) == 0, "cannot reach the benchmark");
    FILE *requests = fdopen(line, "r");
    char request[256], name[32], in_place[8];
    while (fgets(request, sizeof request, requests)) {
        int bytes, calls;
        require(sscanf(request, "%d %d %31s %7s", &calls, &bytes, name, in_place) == 4, "an unreadable request");
        Collective collective = ALL_REDUCE;
        while (strcmp(name, NAMES[collective]) != 0)
            require(++collective <= ALL_TO_ALL, "an unknown collective");
        dprintf(line, "%.5f\n", measure(collective, strcmp(in_place, "true") == 0, bytes / (int)sizeof(float), calls));
    }
    return MPI_Finalize();
}
