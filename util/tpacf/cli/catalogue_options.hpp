#pragma once

#include "util/common/command_line.hpp"
#include "util/tpacf/estimate/settings.hpp"

namespace softhfi::tpacf {

// The options that name the catalogues and say how to read them.
class CatalogueOptions {
public:
    explicit CatalogueOptions(CLI::App &app);

    // Sets the files and their readings, once the command line is parsed. Throws UsageFailure.
    void finish(const std::string &regions_column, Settings &settings) const;

private:
    // What can be given for all catalogues or for one.
    struct Choices {
        std::optional<char> delimiter, decimal_mark;
        std::optional<uint64_t> header_line, skipped_lines;
        std::string table, ra, dec, distance, redshift;
        std::optional<Unit> unit;
        std::vector<std::string> position, weights, cuts;

        [[nodiscard]] bool places() const noexcept {
            return !(position.empty() && distance.empty() && redshift.empty());
        }
        bool operator==(const Choices &) const = default;
    };

    // The options are --PREFIXra and so on. Only those with no prefix have a help.
    static void add_layout(OptionGroup &add, const std::string &prefix, Choices &into);
    static void add_columns(OptionGroup &add, const std::string &prefix, Choices &into);
    void add_files(CLI::App &app);
    [[nodiscard]] Reading reading_for(Role role) const;

    ByRole<std::vector<std::string>> files_;
    ByRole<std::optional<size_t>> joins_;
    Reading common_;
    Choices shared_;
    ByRole<Choices> own_;
    std::optional<char> edges_decimal_mark_;
};

} // namespace softhfi::tpacf
