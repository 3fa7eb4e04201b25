#pragma once

#include "prov/base/address.hpp"
#include "prov/base/counters.hpp"
#include "prov/base/json.hpp"
#include "prov/base/parameters.hpp"

namespace softhfi {

JsonObject counters_json(const Counters &counters);

// Writes an endpoint's counters as one line of JSON, if and where FI_SOFTHFI_STATS asks.
// Throws if they cannot be written.
void report_statistics(const Parameters &parameters, Address endpoint, const Counters &counters);

} // namespace softhfi
