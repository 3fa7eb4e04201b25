#pragma once

#include <cstdio>
#include <nlohmann/json.hpp>

namespace softhfi {

using Json = nlohmann::ordered_json;

// On one line, with any text that is not UTF-8 mended.
inline void print_json(const Json &document) {
    std::puts(document.dump(-1, ' ', false, Json::error_handler_t::replace).c_str());
}

} // namespace softhfi
