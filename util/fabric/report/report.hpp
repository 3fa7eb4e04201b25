#pragma once

#include "util/fabric/report/tables.hpp"
#include "util/fabric/workload/simulation.hpp"

namespace softhfi::fabric {

// The sections are summary, nodes, links and so on.
Table report_section(const Model &model, const std::string &section);
Table report_path(const Model &model, const std::string &from, const std::string &to);

// The share of the counted time in which a port was sending.
double load_of(const Model &model, const Port &port);

// Gathers the results of a scenario's variants.
class SimulationReport {
public:
    void add(const Model &model, const Outcome &outcome);
    [[nodiscard]] std::vector<Table> tables() const { return {flows_, runs_}; }

private:
    Table flows_{"flows"};
    Table runs_{"runs", Table::Layout::sideways};
};

} // namespace softhfi::fabric
