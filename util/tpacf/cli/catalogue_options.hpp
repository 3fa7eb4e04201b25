#pragma once

#include "util/common/command_line.hpp"
#include "util/tpacf/stats/settings.hpp"

namespace softhfi::tpacf {

// The options that name the catalogues and say how to read them.
class CatalogueOptions {
public:
    explicit CatalogueOptions(CLI::App &app);

    // Sets the files and their readings, once the command line is parsed. Throws UsageFailure.
    void finish(const std::string &regions_column, Settings &settings) const;

private:
    // How to read columns, as the options give it for all catalogues or for one.
    struct ColumnOptions {
        std::string ra, dec;
        std::optional<Unit> unit;
        std::vector<std::string> weights, cuts;
        std::optional<size_t> join;

        bool operator==(const ColumnOptions &) const = default;
    };

    void add_catalogues(CLI::App &app);
    void add_columns(CLI::App &app);
    [[nodiscard]] Reading reading_for(Role role) const;

    ByRole<std::vector<std::string>> files_;
    Reading common_;
    ColumnOptions shared_;
    ByRole<ColumnOptions> own_;
};

} // namespace softhfi::tpacf
