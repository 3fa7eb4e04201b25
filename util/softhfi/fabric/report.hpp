#pragma once

#include "fabric/simulation.hpp"
#include "softhfi/fabric/tables.hpp"

namespace softhfi::fabric {

// The sections are summary, nodes, links and so on.
Table report_section(const Fabric &fabric, const std::string &section);
Table report_path(const Fabric &fabric, const std::string &from, const std::string &to);

// The share of the counted time in which a port was sending.
double load_of(const Fabric &fabric, const Port &port);
std::string draw_svg(const Fabric &fabric);

// Gathers the results of a scenario's variants.
class SimulationReport {
public:
    void add(const Fabric &fabric, const Outcome &outcome);
    [[nodiscard]] std::vector<Table> tables() const { return {flows_, runs_}; }

private:
    Table flows_{"flows"};
    Table runs_{"runs", Table::Layout::sideways};
};

// What to print about a fabric.
struct Query {
    enum class Format : uint8_t { text, json, svg };

    Format format = Format::text;
    std::vector<std::string> sections;
    std::string from; // with `to`, asks for a path
    std::string to;

    // As words, for a served fabric.
    [[nodiscard]] std::vector<std::string> words() const;
    static Query of(const std::vector<std::string> &words);

    [[nodiscard]] std::vector<Table> tables(const Fabric &fabric) const;
    [[nodiscard]] std::string print(const std::vector<Table> &tables) const;
};

} // namespace softhfi::fabric
