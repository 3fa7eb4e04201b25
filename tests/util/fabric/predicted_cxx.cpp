// What only a C++ program does in virtual time. It prints the modelled seconds of each part as
// JSON.

#include <chrono>
#include <cstdio>
#include <future>
#include <mpi.h>
#include <stdexcept>
#include <thread>

namespace {

void throw_error(MPI_Comm * /*comm*/, int * /*error*/, ...) {
    throw std::runtime_error("MPI");
}

void show(const char *name, auto &&part) {
    const auto start = std::chrono::steady_clock::now();
    part();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::printf("{\"%s\": %.9f}\n", name, taken.count());
}

} // namespace

int main(int argc, char **argv) {
    using namespace std::chrono_literals;
    MPI_Init(&argc, &argv);
    MPI_Errhandler handler{};
    MPI_Comm_create_errhandler(throw_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(nullptr, 0, MPI_INT, 99, 0, MPI_COMM_WORLD);
    } catch (const std::runtime_error &) {
        show("sleep_after_exception", [] { std::this_thread::sleep_for(1000s); });
    }
    show("future", [] {
        std::promise<int> never;
        never.get_future().wait_for(20ms);
    });
    return MPI_Finalize();
}
