#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

namespace softhfi::tpacf {

// True if an MPI launcher started this process.
bool under_launcher() noexcept;

// The processes that a launcher started. Without a launcher there is one, and MPI is not touched:
// starting it would take longer than most runs.
class Ranks {
public:
    Ranks();
    Ranks(const Ranks &) = delete;
    Ranks &operator=(const Ranks &) = delete;
    ~Ranks();

    [[nodiscard]] int own() const noexcept { return own_; }
    [[nodiscard]] int count() const noexcept { return count_; }
    // This rank's part of the CPUs that it may run on, which other ranks may share.
    [[nodiscard]] unsigned own_cpus() const noexcept { return cpus_; }

    // Throws if this is one of several tasks that MPI has not joined, as each would do the whole
    // job.
    void check_joined() const;

    struct Message {
        int from;
        int tag;
        std::string bytes;
    };
    static void send(int to, int tag, std::string_view bytes);
    [[nodiscard]] std::optional<Message> receive() const; // never waits for one to be sent
    void broadcast(std::span<std::byte> bytes) const;     // from rank 0
    [[noreturn]] static void abort();

private:
    bool launched_ = false;
    int own_ = 0;
    int count_ = 1;
    unsigned cpus_;
};

} // namespace softhfi::tpacf
