#include "util/fabric/calibrate/benchmark_tables.hpp"

#include "util/common/failure.hpp"
#include "util/common/printable.hpp"
#include "util/fabric/config/text.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace softhfi::fabric {
namespace {

constexpr uint32_t usual_window = 64; // of OSU and IMB alike
constexpr uint32_t largest_window = 1024;
constexpr uint64_t largest_message = uint64_t{1} << 32;
constexpr size_t most_experiments = 1000;
constexpr std::string_view digits = "0123456789";

enum class Unit : uint8_t { microseconds, megabytes_a_second, messages_a_second };

// Titles and headings are compared in lower case and without blanks, in which versions differ.
struct Format {
    std::string_view name;
    std::string_view title;
    std::string_view heading; // how it begins
    size_t column;
    Unit unit;
};

// Message rates are used where there are any. They have more digits at small sizes, and older
// versions of IMB mean 2^20 bytes by a megabyte.
constexpr std::array<Format, 6> formats{{
    {"osu_latency", "#osumpilatencytest", "#sizelatency(us)", 1, Unit::microseconds},
    {"osu_latency", "#osumpilatencytest", "#sizeavglatency(us)", 1, Unit::microseconds},
    {"osu_bw", "#osumpibandwidthtest", "#sizebandwidth(mb/s)", 1, Unit::megabytes_a_second},
    {"osu_mbw_mr", "#osumpimultiplebandwidth/messageratetest", "#sizemb/smessages/s", 2,
     Unit::messages_a_second},
    {"PingPong", "#benchmarkingpingpong", "#bytes#repetitionst[usec]", 2, Unit::microseconds},
    {"Uniband", "#benchmarkinguniband", "#bytes#repetitionsmbytes/secmsg/sec", 3,
     Unit::messages_a_second},
}};

std::vector<std::string_view> columns_of(std::string_view line) {
    std::vector<std::string_view> columns;
    while (!(line = trim(line)).empty()) {
        const size_t end = std::min({line.find_first_of(" \t"), line.find("\u00a0"), line.size()});
        columns.push_back(line.substr(0, end));
        line.remove_prefix(end);
    }
    return columns;
}

std::string squeezed(const std::vector<std::string_view> &columns) {
    std::string text;
    for (const std::string_view column : columns)
        text += lower_case(column);
    return text;
}

// Removes the rank's label that srun -l, mpirun --tag-output or mpiexec -l puts before a line.
std::string_view without_label(std::string_view line) {
    if (const size_t end = line.find_first_not_of(digits);
        end > 0 && end != std::string_view::npos && line[end] == ':' &&
        (end + 1 == line.size() || line[end + 1] == ' '))
        return line.substr(end + 1);
    constexpr std::string_view tag = "]<stdout>:";
    if (const size_t at = line.find(tag); at != std::string_view::npos)
        return line.substr(at + tag.size());
    return line.starts_with("[0]") ? line.substr(3) : line;
}

std::optional<uint64_t> number_after(std::string_view text, std::string_view label) {
    const size_t at = text.find(label);
    if (at == std::string_view::npos)
        return std::nullopt;
    text.remove_prefix(at + label.size());
    return parse<uint64_t>(text.substr(0, text.find_first_not_of(digits)));
}

// Reads one log. A table is a title, a heading and rows. Whatever else a job prints may come
// between them.
class LogReader {
public:
    using Rows = std::map<Experiment, std::vector<double>>;

    LogReader(const std::string &path, Rows &rows, std::vector<std::string> &warnings)
        : path_(path), rows_(rows), warnings_(warnings) {}

    void read() {
        const std::string text = read_text(path_);
        for (const std::string_view line :
             split(text, text.find('\n') == text.npos ? '\r' : '\n')) {
            ++line_;
            const auto columns = columns_of(without_label(line));
            if (columns.empty())
                continue;
            if (columns[0].starts_with('#'))
                take_comment(squeezed(columns));
            else if (table_.format != nullptr)
                take_row(columns);
        }
        if (used_ == 0)
            fail("{}", !first_refusal_.empty()
                           ? first_refusal_
                           : path_ + ": expected the output of osu_latency, osu_bw, osu_mbw_mr, or "
                                     "IMB's PingPong or Uniband, with its title, heading and rows");
    }

private:
    struct Table {
        std::string title;
        const Format *format = nullptr; // once the heading has come
        uint64_t ranks = 2;
        uint64_t window = usual_window;
        size_t rows = 0;
        size_t stray_line = 0; // the first since the last row
    };

    [[nodiscard]] std::string here(std::string_view text) const {
        return fmt::format("{}:{}: {}", path_, line_, text);
    }

    [[noreturn]] void refuse(std::string_view wanted, std::string_view found) const {
        fail("{}", here(fmt::format("expected {}, but found \"{}\"", wanted,
                                    printable(found.substr(0, 40)))));
    }

    void leave_out(const std::string &why) {
        warnings_.push_back(here(why + ", so it is left out"));
        if (first_refusal_.empty())
            first_refusal_ = here(why);
    }

    void take_comment(const std::string &text) {
        if (text.starts_with("#osu") || text.starts_with("#benchmarking")) {
            table_ = {.title = text};
        } else if (text.starts_with("#size") || text.starts_with("#bytes")) {
            take_heading(text);
        } else if (const auto pairs = number_after(text, "[pairs:")) {
            table_.ranks = 2 * *pairs;
            table_.window = number_after(text, "[windowsize:").value_or(usual_window);
        } else {
            table_.ranks = number_after(text, "#processes=").value_or(table_.ranks);
        }
    }

    // An IMB title ends with the benchmark's name, and one of OSU with a version.
    [[nodiscard]] bool has_title(const Format &format) const {
        return table_.title == format.title ||
               table_.title.starts_with(std::string(format.title) + 'v');
    }

    void take_heading(const std::string &heading) {
        const bool had_rows = table_.format != nullptr && table_.rows > 0;
        table_.format = nullptr;
        if (table_.title.empty() || had_rows) {
            table_ = {};
            return leave_out("this table has no title to say which benchmark printed it");
        }
        const auto *const titled =
            std::ranges::find_if(formats, [&](const Format &each) { return has_title(each); });
        if (titled == formats.end()) {
            if (table_.title.starts_with("#osu")) // a log of IMB has many others as a rule
                leave_out("this table's title is not that of osu_latency, osu_bw or osu_mbw_mr");
            return;
        }
        if (table_.ranks != 2)
            return leave_out(fmt::format("this {} table is of {} ranks, not of one pair",
                                         titled->name, table_.ranks));
        if (table_.window == 0 || table_.window > largest_window)
            refuse(fmt::format("a window of 1 to {} messages", largest_window),
                   std::to_string(table_.window));
        for (const Format &format : formats)
            if (has_title(format) && heading.starts_with(format.heading))
                table_.format = &format;
        if (table_.format == nullptr)
            fail("{}", here(fmt::format("these are not the columns that {} prints", titled->name)));
    }

    void take_row(const std::vector<std::string_view> &columns) {
        const bool numeric =
            columns[0].find_first_not_of("0123456789.,;") == std::string_view::npos;
        // IMB says so where it has not measured a size.
        if (!numeric || (columns.size() > 1 && (columns[1].starts_with("time-out") ||
                                                columns[1].starts_with("out-of-mem")))) {
            table_.stray_line = table_.stray_line != 0 ? table_.stray_line : line_;
            return;
        }
        if (const size_t stray = std::exchange(table_.stray_line, 0); stray != 0)
            warnings_.push_back(
                fmt::format("{}:{}: this is no row of the table, so it is left out", path_, stray));

        const Format &format = *table_.format;
        const auto bytes = parse<uint64_t>(columns[0]);
        if (!bytes || *bytes > largest_message)
            refuse("a size in bytes, of up to 4 GiB", columns[0]);
        if (columns.size() <= format.column)
            fail("{}", here(fmt::format("expected {} columns, but the row has {}",
                                        format.column + 1, columns.size())));
        if (std::ranges::find(columns, "Fail") != columns.end())
            fail("{}", here("the benchmark's validation failed"));
        ++table_.rows;
        if (*bytes == 0 && format.unit != Unit::microseconds) // it has no bandwidth
            return;
        const std::string_view cell = columns[format.column];
        const double value = parse<double>(cell).value_or(0);
        if (!(value > 0))
            refuse("a number above 0, such as 1.25", cell);
        const double time = format.unit == Unit::microseconds ? value * 1e-6
                            : format.unit == Unit::messages_a_second
                                ? 1 / value
                                : static_cast<double>(*bytes) / (value * 1e6);
        if (!(time >= 1e-9 && time <= 1e3))
            refuse("a result that gives a message from 1 ns to 1000 s", cell);
        const auto window = static_cast<uint32_t>(
            format.unit == Unit::microseconds ? Experiment::ping_pong : table_.window);
        rows_[{window, *bytes}].push_back(time);
        ++used_;
        if (rows_.size() > most_experiments)
            fail("{}", here(fmt::format("the tables may have at most {} different rows",
                                        most_experiments)));
    }

    const std::string &path_;
    Rows &rows_;
    std::vector<std::string> &warnings_;
    size_t line_ = 0;
    size_t used_ = 0;
    Table table_;
    std::string first_refusal_;
};

} // namespace

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

BenchmarkTables BenchmarkTables::read(const std::vector<std::string> &paths) {
    BenchmarkTables tables;
    LogReader::Rows rows;
    for (const std::string &path : paths)
        LogReader(path, rows, tables.warnings).read();
    for (const auto &[experiment, times] : rows)
        tables.measurements.push_back({experiment, median(times)});
    return tables;
}

} // namespace softhfi::fabric
