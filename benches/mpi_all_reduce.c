/* Times MPI_Allreduce as `ringtune bench` times AllReduce: f32 sum, out of place, page-aligned
 * buffers, back-to-back calls after warm-up, the slowest rank's time per call.
 * Takes sizes in bytes, and prints one time in microseconds for each. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { PAGE_BYTES = 4096, FEWEST_CALLS = 5 };
static const double MEASURE_MICROS = 30000;

static double time_calls(const float *input, float *output, int count, int calls) {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int call = 0; call < calls; call++)
        MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    double own = (MPI_Wtime() - start) * 1e6 / calls, slowest;
    MPI_Allreduce(&own, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return slowest;
}

/* Warms up with longer and longer runs, and returns the calls that last MEASURE_MICROS. */
static int calibrate(const float *input, float *output, int count) {
    time_calls(input, output, count, 2);
    for (int calls = 1;; calls *= 8) {
        double needed = MEASURE_MICROS / (time_calls(input, output, count, calls) + 0.03);
        if (needed <= 4 * calls)
            return needed < FEWEST_CALLS ? FEWEST_CALLS : (int)needed;
    }
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int argument = 1; argument < argc; argument++) {
        size_t bytes = strtoull(argv[argument], NULL, 10), room = (bytes / PAGE_BYTES + 1) * PAGE_BYTES;
        int count = (int)(bytes / sizeof(float));
        float *input = aligned_alloc(PAGE_BYTES, room), *output = aligned_alloc(PAGE_BYTES, room);
        if (!input || !output)
            MPI_Abort(MPI_COMM_WORLD, 1);
        for (int index = 0; index < count; index++)
            input[index] = (float)((rank + 1) * (index % 7)), output[index] = -1;
        double micros = time_calls(input, output, count, calibrate(input, output, count));
        for (int index = 0; index < count; index++)
            if (output[index] != (float)(ranks * (ranks + 1) / 2 * (index % 7)))
                MPI_Abort(MPI_COMM_WORLD, 2);
        if (rank == 0)
            printf("%.4f\n", micros);
        free(input);
        free(output);
    }
    return MPI_Finalize();
}
