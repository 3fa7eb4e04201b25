#pragma once

#include "prov/base/json.hpp"
#include "prov/psm/engine.hpp"

#include <functional>

namespace softhfi::psm {

// Each list in a report is cut to this many, the oldest or busiest; its count is not.
constexpr size_t most_listed = 1000;

// The application's number for an address, if it has one.
using IndexOf = std::function<std::optional<uint64_t>(Address)>;

// What an engine has counted, holds and waits for, as softhfi(1) describes it. All is read from
// the queues as they are, so that the message path keeps no books for it.
JsonObject report(Engine &engine, const IndexOf &index_of);

} // namespace softhfi::psm
