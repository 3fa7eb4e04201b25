#include "util/tpacf/report/text_table.hpp"

#include <cmath>
#include <fmt/format.h>
#include <map>
#include <yaml-cpp/emitter.h>

namespace softhfi::tpacf {
namespace {

// The shortest text that gives the same double again.
std::string shortest(double value) {
    return std::isnan(value) ? "nan" : fmt::format("{}", value);
}

std::vector<std::string> names_of(const OutputColumn &column) {
    const auto *array = std::get_if<OutputColumn::Array>(&column.cells);
    if (array == nullptr)
        return {column.name};
    std::vector<std::string> names;
    while (names.size() < array->size)
        names.push_back(fmt::format("{}_{}", column.name, names.size() + 1));
    return names;
}

void append_names(const OutputTable &table, std::string &text) {
    for (const OutputColumn &column : table.columns)
        for (const std::string &name : names_of(column))
            text += name + ',';
    text.back() = '\n';
}

void append_cells(const OutputColumn &column, size_t row, std::string &text) {
    if (const auto *array = std::get_if<OutputColumn::Array>(&column.cells)) {
        for (size_t item = 0; item < array->size; ++item)
            text += shortest(array->at(row, item)) + ',';
    } else if (const auto *whole = std::get_if<OutputColumn::Whole>(&column.cells)) {
        text += fmt::format("{},", (*whole)(row));
    } else if (column.decimals > 0) {
        text += fmt::format("{:.{}f},", column.real(row), column.decimals);
    } else {
        text += shortest(column.real(row)) + ',';
    }
}

void append_rows(const OutputTable &table, std::string &text) {
    for (size_t row = 0; row < table.rows; ++row) {
        for (const OutputColumn &column : table.columns)
            append_cells(column, row, text);
        text.back() = '\n';
    }
}

// All text is in double quotes, so that none can be taken for a number, a tag or a comment.
std::string yaml_text(std::string_view text) {
    YAML::Emitter yaml;
    yaml << YAML::EscapeNonAscii << YAML::DoubleQuoted << std::string(text);
    return yaml.c_str();
}

std::string yaml_value(const Note &note) {
    if (const auto *text = std::get_if<std::string>(&note.value))
        return yaml_text(*text);
    const double number = std::get<double>(note.value);
    if (!std::isfinite(number))
        return std::isnan(number) ? ".nan" : number > 0 ? ".inf" : "-.inf";
    // YAML 1.1 takes 1e+16 for text, and 1.0e+16 for a number.
    std::string digits = shortest(number);
    if (digits.find('e') != std::string::npos && digits.find('.') == std::string::npos)
        digits.insert(digits.find('e'), ".0");
    return digits;
}

// A key that several notes share holds a list.
std::string yaml_notes(const std::vector<Note> &notes) {
    std::map<std::string_view, std::vector<std::string>> values;
    for (const Note &note : notes)
        values[note.key].push_back(yaml_value(note));
    std::string text = notes.empty() ? "" : "# meta: !!omap\n";
    for (const Note &note : notes) {
        const auto entry = values.extract(note.key);
        if (!entry)
            continue;
        text += fmt::format("# - {}:", yaml_text(note.key));
        for (const std::string &value : entry.mapped())
            text += (entry.mapped().size() > 1 ? "\n#   - " : " ") + value;
        text += '\n';
    }
    return text;
}

} // namespace

std::string encode_csv(const OutputTable &table) {
    std::string text;
    for (const Note &note : table.notes) {
        const auto *number = std::get_if<double>(&note.value);
        text +=
            fmt::format("# {}: {}\n", note.key,
                        number != nullptr ? shortest(*number) : std::get<std::string>(note.value));
    }
    if (table.names_columns)
        append_names(table, text);
    append_rows(table, text);
    return text;
}

std::string encode_ecsv(const OutputTable &table) {
    std::string text = "# %ECSV 1.0\n# ---\n# delimiter: ','\n# datatype:\n";
    for (const OutputColumn &column : table.columns) {
        const bool whole = std::holds_alternative<OutputColumn::Whole>(column.cells);
        for (const std::string &name : names_of(column))
            text += fmt::format("# - {{name: {}, {}datatype: {}, description: {}}}\n", name,
                                column.unit.empty() ? "" : fmt::format("unit: {}, ", column.unit),
                                whole ? "int64" : "float64", yaml_text(column.description));
    }
    text += yaml_notes(table.notes) + "# schema: astropy-2.0\n";
    append_names(table, text);
    append_rows(table, text);
    return text;
}

} // namespace softhfi::tpacf
