#pragma once

#include "util/fabric/model/model.hpp"
#include "util/fabric/report/tables.hpp"

namespace softhfi::fabric {

// What to print about a fabric.
struct Query {
    enum class Format : uint8_t { text, json, svg, warnings };

    Format format = Format::text;
    std::vector<std::string> sections;
    std::string from; // with `to`, asks for a path
    std::string to;

    // A query travels to a served fabric as a list of words.
    [[nodiscard]] std::vector<std::string> words() const;
    static Query of(const std::vector<std::string> &words);

    [[nodiscard]] std::vector<std::string> warnings(const Topology &topology) const;
    [[nodiscard]] std::vector<Table> tables(const Model &model) const;
    [[nodiscard]] std::string print(const std::vector<Table> &tables) const;
};

} // namespace softhfi::fabric
