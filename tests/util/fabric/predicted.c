// usage: mpirun -n RANKS predicted NAME [NUMBER]
// Programs for the tests of virtual time. Each checks its own results, and prints its figures as
// JSON. The status is 3 for a wrong result.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank;
static int ranks;
static int number;

#define EXPECT(condition) expect(condition, #condition)
static void expect(bool condition, const char *text) {
    if (condition)
        return;
    fprintf(stderr, "predicted: rank %d expected %s\n", rank, text);
    MPI_Abort(WORLD, 3);
}

static void show(const char *name, double value) {
    if (rank == 0)
        printf("{\"%s\": %.9g}\n", name, value);
}

static void put(int value, int to, int tag) {
    MPI_Send(&value, 1, MPI_INT, to, tag, WORLD);
}

static int get(int from, int tag) {
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, from, tag, WORLD, MPI_STATUS_IGNORE);
    return value;
}

static double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// A thread's CPU clock stays real.
static void compute(double seconds) {
    const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end) {
    }
}

static double one_way(int bytes, int rounds) {
    char *buffer = calloc(bytes, 1);
    double start = 0;
    for (int round = -1; round < rounds; ++round) {
        start = round == 0 ? MPI_Wtime() : start;
        if (rank == 1)
            MPI_Recv(buffer, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(buffer, bytes, MPI_BYTE, 1 - rank, 0, WORLD);
        if (rank == 0)
            MPI_Recv(buffer, bytes, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    }
    const double time = (MPI_Wtime() - start) / rounds / 2;
    free(buffer);
    return time;
}

static void ping_pong(void) {
    show("us", 1e6 * one_way(8, 1000));
    show("GBps", 2e6 / one_way(2000000, 3) / 1e9);
}

// Messages of NUMBER bytes.
static void all_to_all(void) {
    const size_t whole = (size_t)ranks * number;
    unsigned char *out = malloc(whole);
    unsigned char *in = malloc(whole);
    for (int to = 0; to < ranks; ++to)
        memset(out + (size_t)to * number, 7 * rank + to, number);
    double start = 0;
    for (int round = -1; round < 2; ++round) {
        if (round == 0) {
            MPI_Barrier(WORLD);
            start = MPI_Wtime();
        }
        MPI_Alltoall(out, number, MPI_BYTE, in, number, MPI_BYTE, WORLD);
    }
    double time = (MPI_Wtime() - start) / 2;
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    for (size_t i = 0; i < whole; ++i)
        EXPECT(in[i] == (unsigned char)(i / number * 7 + rank));
    show("us", 1e6 * time);
    free(out);
    free(in);
}

static void read_clocks(double *readings) {
    struct timeval day;
    gettimeofday(&day, NULL);
    const double all[] = {MPI_Wtime(),
                          seconds_on(CLOCK_MONOTONIC),
                          seconds_on(CLOCK_REALTIME),
                          seconds_on(CLOCK_BOOTTIME),
                          (double)day.tv_sec + 1e-6 * (double)day.tv_usec,
                          (double)clock() / CLOCKS_PER_SEC,
                          (double)time(NULL)};
    memcpy(readings, all, sizeof all);
}

// Rank 0 sleeps for far longer than a peer's timeout, while the other waits for it.
static void clocks(void) {
    enum { clock_count = 7 };
    double before[clock_count];
    double after[clock_count];
    MPI_Barrier(WORLD);
    read_clocks(before);
    if (rank == 0) {
        sleep(997);
        usleep(970000);
        nanosleep(&(struct timespec){1, 0}, NULL);
        struct timespec deadline;
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        ++deadline.tv_sec;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
        poll(NULL, 0, 10);

        pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        pthread_cond_t never = PTHREAD_COND_INITIALIZER;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += (deadline.tv_nsec + 10000000) / 1000000000;
        deadline.tv_nsec = (deadline.tv_nsec + 10000000) % 1000000000;
        pthread_mutex_lock(&mutex);
        EXPECT(pthread_cond_timedwait(&never, &mutex, &deadline) == ETIMEDOUT);
        pthread_mutex_unlock(&mutex);
        for (const double end = MPI_Wtime() + 0.01; MPI_Wtime() < end;) {
        }
    }
    MPI_Barrier(WORLD);
    read_clocks(after);
    for (int i = 0; i < clock_count; ++i)
        EXPECT(fabs(after[i] - before[i] - 1000) < 1e-3);
}

// Rank r computes for r + 1 times NUMBER ms, in ten steps. The file "hold" says that it has begun.
static void uneven_work(void) {
    for (int step = 0; step < 10; ++step) {
        if (step == 1 && rank == 0) {
            FILE *file = fopen("hold.new", "w");
            EXPECT(file != NULL && fprintf(file, "%d\n", getpid()) > 0 && fclose(file) == 0);
            rename("hold.new", "hold");
        }
        compute(1e-4 * number * (rank + 1));
        int sum = 0;
        MPI_Request request;
        MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
        for (int done = 0; !done;)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT(sum == ranks * (ranks - 1) / 2);
    }
    show("seconds", MPI_Wtime());
}

// Polls that find nothing take their own time and no more, and a message still ends a loop of them.
static void polls(void) {
    MPI_Barrier(WORLD);
    if (rank == 1)
        return put(get(0, 0), 0, 0);
    double start = MPI_Wtime();
    int found = 0;
    for (int i = 0; i < 100000; ++i)
        MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE);
    show("poll_ns", 1e4 * (MPI_Wtime() - start));
    start = MPI_Wtime();
    put(7, 1, 0);
    while (!found)
        MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE);
    EXPECT(get(1, 0) == 7);
    show("round_trip_us", 1e6 * (MPI_Wtime() - start));
}

// The last two ranks take a millisecond over a few messages. True for the one that then goes on.
static bool after_a_dialogue(void) {
    for (int round = 0; round < 10; ++round) {
        if (rank == ranks - 1) {
            put(round, ranks - 2, 0);
            get(ranks - 2, 0);
        } else if (rank == ranks - 2) {
            usleep(100);
            put(get(ranks - 1, 0), ranks - 1, 0);
        }
    }
    return rank == ranks - 2;
}

// Rank 0 waits outside MPI for rank 1, and then shows when it went on.
static void end_outside_wait(void) {
    show("ms", 1e3 * MPI_Wtime());
    if (rank == ranks - 1)
        sleep(5); // the model must not rush on to this
    MPI_Barrier(WORLD);
}

static void waits_on_a_pipe(void) { // the FIFO "pipe" must exist
    char letter = 'x';
    if (after_a_dialogue())
        EXPECT(write(open("pipe", O_WRONLY), &letter, 1) == 1);
    if (rank == 0)
        EXPECT(read(open("pipe", O_RDONLY), &letter, 1) == 1);
    end_outside_wait();
}

static void waits_for_a_file(void) {
    if (after_a_dialogue())
        EXPECT(close(creat("flag", 0600)) == 0);
    while (rank == 0 && unlink("flag") != 0)
        usleep(20);
    end_outside_wait();
}

// Ranks 0 and 1 share a host. With NUMBER, the loop calls nothing.
static void waits_on_a_window(void) {
    MPI_Comm host;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    int neighbours = 0;
    MPI_Comm_size(host, &neighbours);
    EXPECT(neighbours == (rank < 2 ? 2 : 1));
    volatile int *flag = NULL;
    MPI_Win window;
    MPI_Win_allocate_shared(sizeof *flag, 1, MPI_INFO_NULL, host, (void *)&flag, &window);
    *flag = 0;
    MPI_Win_shared_query(window, 0, &(MPI_Aint){0}, &(int){0}, (void *)&flag);
    MPI_Win_lock_all(0, window);
    MPI_Barrier(WORLD);
    if (after_a_dialogue())
        *flag = 1;
    while (rank == 0 && *flag == 0)
        if (number == 0)
            MPI_Win_sync(window);
    end_outside_wait();
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void *send_late(void *unused) {
    compute(0.05);
    usleep(50000);
    put(7, 1, 0);
    return unused;
}

static void *work(void *unused) {
    compute(0.05);
    return unused;
}

// Both ranks wait in MPI for a thread that has yet to call it.
static void waits_for_a_thread(void) {
    if (rank == 1)
        return put(get(0, 0), 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, send_late, NULL);
    EXPECT(get(1, 0) == 7);
    pthread_join(thread, NULL);
    show("seconds", MPI_Wtime());
}

// Four threads compute side by side, while the one that calls MPI sleeps.
static void team_computes(void) {
    pthread_t team[4];
    for (int i = 0; i < 4; ++i)
        pthread_create(&team[i], NULL, work, NULL);
    for (int i = 0; i < 4; ++i)
        pthread_join(team[i], NULL);
    MPI_Barrier(WORLD);
    show("seconds", MPI_Wtime());
}

static _Atomic bool worked;

static void *work_and_say_so(void *unused) {
    work(unused);
    worked = true;
    return unused;
}

// It waits for its thread in a loop that sleeps, or with NUMBER, polls.
static void loops_for_a_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work_and_say_so, NULL);
    while (!worked) {
        if (number == 0)
            usleep(1000);
        else
            MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    }
    show("seconds", MPI_Wtime());
    pthread_join(thread, NULL);
}

static void *doze(void *unused) {
    usleep(50000);
    return unused;
}

static void joins_a_sleeper(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, doze, NULL);
    pthread_join(thread, NULL);
    show("seconds", MPI_Wtime());
}

static void puts_a_megabyte(void) {
    enum { bytes = 1000000 };
    char *memory = NULL;
    MPI_Win window;
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, (void *)&memory, &window);
    memset(memory, rank, bytes);
    MPI_Win_fence(0, window);
    const double start = MPI_Wtime();
    if (rank == 0)
        MPI_Put(memory, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    show("us", 1e6 * (MPI_Wtime() - start));
    EXPECT(memory[0] == 0 && memory[bytes - 1] == 0);
    MPI_Win_free(&window);
}

static void shares_a_file(void) {
    MPI_File file;
    MPI_File_open(WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_at_all(file, ranks + rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
    for (int at = 0; at < 2 * ranks; ++at) {
        int value = -1;
        MPI_File_read_at_all(file, at, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
        EXPECT(value == at % ranks);
    }
    MPI_File_close(&file);
}

static int say_goodbye(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    put(7, 1, 0);
    return MPI_SUCCESS;
}

static void sends_in_finalize(void) {
    if (rank == 1)
        return EXPECT(get(0, 0) == 7);
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_goodbye, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

// Six ranks, each stuck in another way.
static void deadlocks(void) {
    static char large[100000];
    MPI_Request request;
    switch (rank) {
    case 0:
        get(1, 11);
        break;
    case 1:
        put(0, 0, 12);
        MPI_Send(large, sizeof large, MPI_BYTE, 2, 13, WORLD);
        break;
    case 2:
        MPI_Irecv(large, 1, MPI_BYTE, MPI_ANY_SOURCE, 14, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    case 3:
        MPI_Probe(5, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
        break;
    case 4:
        MPI_Ssend(large, 1, MPI_BYTE, 5, 15, WORLD);
        break;
    default:
        break;
    }
}

static void polls_for_ever(void) {
    for (int found = 0; rank == 0 && !found;)
        MPI_Iprobe(1, 21, WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

// It polls for longer than a deadlock would, but it counts.
static void polls_and_gives_up(void) {
    int found = 0;
    for (int i = 0; rank == 0 && i < 4000000; ++i)
        MPI_Iprobe(1, 21, WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void times_out(void) {
    MPI_Barrier(WORLD);
    const double start = MPI_Wtime();
    if (rank == 0)
        poll(NULL, 0, 100);
    else
        sleep(10);
    show("seconds", MPI_Wtime() - start);
}

static void read_the_clock(int signal) {
    (void)signal;
    time(NULL);
}

static void takes_signals(void) {
    signal(SIGALRM, read_the_clock);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (MPI_Wtime() < 0.05) {
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void crashes(void) {
    MPI_Barrier(WORLD);
    if (rank == 1)
        _Exit(9);
    get(1, 0);
}

#define PROGRAM(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} programs[] = {PROGRAM(ping_pong),
                PROGRAM(all_to_all),
                PROGRAM(clocks),
                PROGRAM(uneven_work),
                PROGRAM(polls),
                PROGRAM(waits_on_a_pipe),
                PROGRAM(waits_for_a_file),
                PROGRAM(waits_on_a_window),
                PROGRAM(waits_for_a_thread),
                PROGRAM(team_computes),
                PROGRAM(puts_a_megabyte),
                PROGRAM(shares_a_file),
                PROGRAM(sends_in_finalize),
                PROGRAM(deadlocks),
                PROGRAM(polls_for_ever),
                PROGRAM(polls_and_gives_up),
                PROGRAM(times_out),
                PROGRAM(takes_signals),
                PROGRAM(loops_for_a_thread),
                PROGRAM(joins_a_sleeper),
                PROGRAM(crashes)};

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < sizeof programs / sizeof *programs; ++i) {
        if (strcmp(argv[1], programs[i].name) != 0)
            continue;
        const bool threaded = programs[i].run == waits_for_a_thread;
        MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                        &(int){0});
        MPI_Comm_rank(WORLD, &rank);
        MPI_Comm_size(WORLD, &ranks);
        number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
        programs[i].run();
        return MPI_Finalize();
    }
    return 2;
}
