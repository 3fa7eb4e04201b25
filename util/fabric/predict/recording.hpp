#pragma once

#include "prov/packet/fabric_messages.hpp"

#include <deque>
#include <map>
#include <string>
#include <vector>

namespace softhfi::fabric {

// What each rank of a run computed between its calls of MPI: see softhfi_predict(7) for the file.
class Recording {
public:
    using Entries = std::vector<packet::ComputeEntry>;

    static constexpr size_t most_entries = size_t{1} << 27;

    static Recording read(const std::string &path);
    [[nodiscard]] std::string bytes() const;

    // A command may run several jobs, so a rank has entries for each time that it has started.
    Entries &add(uint32_t rank) { return ranks_[rank].emplace_back(); }
    [[nodiscard]] const Entries *find(uint32_t rank, size_t start) const;

private:
    std::map<uint32_t, std::deque<Entries>> ranks_;
};

} // namespace softhfi::fabric
