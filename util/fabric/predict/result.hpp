#pragma once

#include "util/fabric/predict/prediction.hpp"

namespace softhfi::fabric {

// A prediction as softhfi predict gives it: see softhfi_predict(7) for the JSON.
Json result_json(const Prediction &prediction, bool command_failed, uint64_t seed);
std::string result_text(const Json &result);

std::string time_text(double seconds); // in the unit that suits it

} // namespace softhfi::fabric
