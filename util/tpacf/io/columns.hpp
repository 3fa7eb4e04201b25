#pragma once

#include "util/tpacf/io/catalogue.hpp"

#include <array>

namespace softhfi::tpacf {

// A table's columns, and the ways that users name them.
class Columns {
public:
    struct Column {
        std::string title; // as in the file; empty without a header
        std::string name;  // in lower case, less any unit
        std::string unit;
    };

    Columns() = default;
    explicit Columns(std::span<const std::string> titles);

    // A title may end with its unit: "RA [deg]", "ra (rad)".
    void add(std::string_view title, std::string_view unit = {});
    void resize(size_t count) { columns_.resize(count); } // Any new ones are unnamed.

    // A unit that is stated apart from the title. An empty one or a dash says nothing. Throws if it
    // contradicts the column's own.
    void add_unit(size_t index, std::string_view unit, const Reading &reading);

    [[nodiscard]] size_t size() const noexcept { return columns_.size(); }
    [[nodiscard]] bool named() const noexcept { return named_; }
    const Column &operator[](size_t index) const noexcept { return columns_[index]; }
    [[nodiscard]] std::string describe(size_t index) const;
    [[nodiscard]] std::string describe_xyz(std::span<const size_t> indices) const;
    [[nodiscard]] std::string list() const;

    // By name in any case, or by number from 1. Both throw if two columns have the name.
    [[nodiscard]] std::optional<size_t> find(std::string_view wanted) const;
    [[nodiscard]] size_t require(std::string_view wanted, std::string_view hint = {}) const;

    // By their usual names.
    [[nodiscard]] std::optional<size_t> find_ra() const;
    [[nodiscard]] std::optional<size_t> find_dec() const;
    [[nodiscard]] std::optional<size_t> find_longitude() const;
    [[nodiscard]] std::optional<size_t> find_latitude() const;
    [[nodiscard]] std::optional<std::array<size_t, 3>> find_xyz() const;

    // A title or a comment has the word. That sets no unit, but makes RAs below 24 doubtful.
    bool hours_are_mentioned = false;

private:
    [[nodiscard]] std::optional<size_t> find_usual(std::string_view names) const;

    std::vector<Column> columns_;
    bool named_ = false;
};

} // namespace softhfi::tpacf
