#pragma once

// Rank 0 reads the files and runs the scheduler. The other ranks lend it their accelerators:
//
//   rank 0                          every other rank
//     plan    ------------------->    opens its accelerators
//             <-------------------  workers
//     load, then a broadcast ---->    straight into its region
//     piece   ------------------->    starts it
//             <-------------------  outcome, or failure
//     stop    ------------------->
//             <-------------------  stopped
//
// A rank replaces its own dead accelerators. If a rank dies, MPI ends the job.

#include "util/tpacf/backend/accelerators.hpp"
#include "util/tpacf/backend/ranks.hpp"

#include <future>

namespace softhfi::tpacf {

// Every rank's accelerators, as rank 0 sees them. Its destructor stops the other ranks.
class Cluster final : public WorkerPool {
public:
    explicit Cluster(const Ranks &ranks) : ranks_(ranks) {}
    Cluster(const Cluster &) = delete;
    Cluster &operator=(const Cluster &) = delete;
    ~Cluster() override;

    void open(const Settings &settings, const Plan &plan);
    void load(Role role, const Catalogue &catalogue);

    [[nodiscard]] const std::vector<Worker> &workers() const noexcept override { return workers_; }
    void start(size_t worker, const Piece &piece) override;
    std::optional<Outcome> poll() override;

    [[nodiscard]] LinkTraffic traffic() const { return own_->traffic(); } // of rank 0's links

private:
    void send_to_all(int tag, std::string_view bytes) const;

    const Ranks &ranks_;
    // libfabric loads while the files are read.
    std::future<CxlDomain> domain_ = std::async(std::launch::async, [] { return CxlDomain(); });
    std::optional<Accelerators> own_;
    std::vector<Worker> workers_;
    std::vector<size_t> first_worker_; // of each rank
};

// Runs on every rank but 0, and counts pieces until rank 0 says to stop.
void run_worker_rank(const Ranks &ranks, const Settings &settings);

} // namespace softhfi::tpacf
