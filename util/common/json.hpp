#pragma once

#include <cstdio>
#include <nlohmann/json.hpp>
#include <string>

namespace softhfi {

using Json = nlohmann::ordered_json;

// The document on one line. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_line(const Json &document) {
    return document.dump(-1, ' ', false, Json::error_handler_t::replace);
}

inline void print_json(const Json &document) {
    std::puts(json_line(document).c_str());
}

} // namespace softhfi
