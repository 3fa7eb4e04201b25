#include "util/tpacf/backend/ranks.hpp"

#include "util/common/text.hpp"
#include "util/tpacf/backend/accelerators.hpp"
#include "util/tpacf/failure.hpp"

#ifdef HAVE_MPI
#include <mpi.h>
#include <sched.h>
#endif

namespace softhfi::tpacf {
namespace {

int number_in_environment(const char *name) noexcept {
    const char *const text = std::getenv(name);
    return text != nullptr ? parse<int>(text).value_or(0) : 0;
}

} // namespace

bool under_launcher() noexcept {
    return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"},
                               [](const char *name) { return std::getenv(name) != nullptr; });
}

void Ranks::check_joined() const {
    if (count_ > 1)
        return;
    if (!under_launcher()) {
        if (const int tasks = number_in_environment("SLURM_STEP_NUM_TASKS"); tasks > 1)
            fail("srun started {} tasks without MPI, so each would do the whole job: give srun "
                 "--mpi=pmix or -n 1, or unset SLURM_STEP_NUM_TASKS if each task has a job of its "
                 "own",
                 tasks);
    } else if (number_in_environment("OMPI_COMM_WORLD_SIZE") > 1 ||
               number_in_environment("PMI_SIZE") > 1 || number_in_environment("PMIX_RANK") > 0) {
        fail("tpacf was built {}, so each rank would do the whole job: start it with {}one rank",
             launched_ ? "with another MPI than this launcher's" : "without MPI",
             launched_ ? "that MPI's launcher, or with " : "");
    }
}

#ifdef HAVE_MPI

namespace {

// Counts the ranks on this host that may run on one of this rank's CPUs, this rank included.
unsigned ranks_sharing_cpus() {
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    int size = 0;
    MPI_Comm_size(host, &size);
    cpu_set_t own{};
    sched_getaffinity(0, sizeof own, &own);
    std::vector<cpu_set_t> all(static_cast<size_t>(size));
    MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, host);
    MPI_Comm_free(&host);
    return static_cast<unsigned>(std::ranges::count_if(all, [&](cpu_set_t other) {
        CPU_AND(&other, &other, &own);
        return CPU_COUNT(&other) > 0;
    }));
}

} // namespace

Ranks::Ranks() : launched_(under_launcher()), cpus_(usable_cpus()) {
    if (!launched_)
        return;
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &own_);
    MPI_Comm_size(MPI_COMM_WORLD, &count_);
    cpus_ = std::max(1U, cpus_ / std::max(1U, ranks_sharing_cpus()));
}

Ranks::~Ranks() {
    if (launched_)
        MPI_Finalize();
}

void Ranks::send(int to, int tag, std::string_view bytes) {
    MPI_Send(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, to, tag, MPI_COMM_WORLD);
}

std::optional<Ranks::Message> Ranks::receive() const {
    int found = 0;
    MPI_Status status{};
    // The first probe may only make the progress that lets the second see a message.
    for (int probe = 0; count_ > 1 && probe < 2 && found == 0; ++probe)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
    if (found == 0)
        return {};
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    Message message{status.MPI_SOURCE, status.MPI_TAG, std::string(static_cast<size_t>(size), 0)};
    MPI_Recv(message.bytes.data(), size, MPI_BYTE, message.from, message.tag, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    return message;
}

void Ranks::broadcast(std::span<std::byte> bytes) const {
    while (count_ > 1 && !bytes.empty()) {
        const size_t size = std::min(bytes.size(), size_t{1} << 30); // MPI's counts are ints
        MPI_Bcast(bytes.data(), static_cast<int>(size), MPI_BYTE, 0, MPI_COMM_WORLD);
        bytes = bytes.subspan(size);
    }
}

void Ranks::abort() {
    MPI_Abort(MPI_COMM_WORLD, 1);
    std::_Exit(1);
}

#else

Ranks::Ranks() : cpus_(usable_cpus()) {
    if (under_launcher())
        warn("tpacf was built without MPI, so it can use only one rank");
}
Ranks::~Ranks() = default;
void Ranks::send(int /*to*/, int /*tag*/, std::string_view /*bytes*/) {}
std::optional<Ranks::Message> Ranks::receive() const {
    return {};
}
void Ranks::broadcast(std::span<std::byte> /*bytes*/) const {}
void Ranks::abort() {
    std::_Exit(1);
}

#endif

} // namespace softhfi::tpacf
