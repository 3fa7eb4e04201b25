// Threads parse chunks at once, and append them in turn. So the points, and the first bad row, are
// those of reading from top to bottom.

#include "util/tpacf/io/text_reader.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/record.hpp"
#include "util/tpacf/io/text_layout.hpp"

#include <algorithm>
#include <future>
#include <utility>

namespace softhfi::tpacf {
namespace {

struct Chunk {
    std::string text;
    Catalogue rows;
    uint64_t lines = 0;
    uint64_t first_bad_line = 0; // from the chunk's first
    Fault first_fault;
};

class TextReader {
public:
    TextReader(TextStream &stream, const Reading &reading)
        : stream_(stream), reading_(reading),
          layout_(find_layout(stream.head(), reading, catalogue_)),
          selection_(reading, layout_.columns), line_(layout_.lines[layout_.first_row].number) {
        stream.skip(layout_.lines[layout_.first_row].offset);
        Record record(layout_.delimiter, layout_.decimal_mark);
        std::string_view rest = stream.head();
        for (size_t rows = 0; rows < Selection::sample_rows && !rest.empty();)
            if (rest = record.read(rest); record.fits(layout_.width)) {
                selection_.sample(record);
                ++rows;
            }
    }

    Catalogue read() {
        read_chunks();
        if (layout_.stated_rows.value_or(catalogue_.rows_read()) != catalogue_.rows_read())
            fail("it begins with the count {}, but has {} rows: if it is whole, give --skip-rows",
                 *layout_.stated_rows, catalogue_.rows_read());
        check_first_row();
        check_last_row();
        selection_.finish(catalogue_);
        return std::move(catalogue_);
    }

private:
    void read_chunks() {
        // More than 16 threads would only wait for their turn to append.
        const size_t threads = stream_.head_is_all() ? 1 : std::min(reading_.threads, 16U);
        const auto launch = threads > 1 ? std::launch::async : std::launch::deferred;
        std::vector<Chunk> chunks(threads > 1 ? threads + 1 : 1);
        std::vector<std::shared_future<void>> tasks(chunks.size()); // They end before the chunks.
        std::shared_future<void> last;
        for (size_t i = 0;; i = (i + 1) % chunks.size()) {
            if (tasks[i].valid())
                tasks[i].get();
            if (!stream_.take(chunks[i].text, layout_.delimiter))
                return last.get();
            last = tasks[i] = std::async(launch, [&, i, before = last]() mutable {
                parse(chunks[i]);
                if (before.valid())
                    std::exchange(before, {}).get();
                append(chunks[i]);
            });
        }
    }

    void parse(Chunk &chunk) const {
        chunk.rows.clear();
        chunk.lines = 0;
        Record record(layout_.delimiter, layout_.decimal_mark);
        for (std::string_view rest = chunk.text; !rest.empty(); chunk.lines += record.lines()) {
            rest = record.read(rest);
            if (record.used() == 0)
                continue;
            Fault fault = record.fits(layout_.width)
                              ? selection_.take(record, chunk.rows)
                              : fmt::format("the table has {} columns, but this row has {}",
                                            layout_.width, record.cells().size());
            if (fault && chunk.rows.rows_skipped++ == 0) [[unlikely]] {
                chunk.first_fault = std::move(fault);
                chunk.first_bad_line = chunk.lines;
            }
        }
    }

    void append(Chunk &chunk) {
        const bool is_first = line_ == layout_.lines[layout_.first_row].number;
        if (chunk.rows.rows_skipped > 0 && is_first && chunk.first_bad_line == 0 && !layout_.header)
            *chunk.first_fault += fmt::format("; give --skip-rows {} if it is a title", line_);
        if (chunk.rows.rows_skipped > 0 && catalogue_.rows_skipped == 0)
            report_bad_row(reading_, fmt::format("line {}", line_ + chunk.first_bad_line),
                           *chunk.first_fault, catalogue_);
        if (const size_t chunks = stream_.plain_size() / chunk.text.size() + 1; is_first)
            catalogue_.reserve(chunk.rows.points.size() * chunks * 9 / 8);
        catalogue_.append(chunk.rows);
        line_ += chunk.lines;
        unfinished_line_ = chunk.text.substr(chunk.text.find_last_of("\r\n") + 1);
    }

    // A count of rows and columns looks like a point. Only a short table could match by chance.
    void check_first_row() const {
        const Line &first = layout_.lines[layout_.first_row];
        const uint64_t others = catalogue_.rows_read() - 1;
        if (!layout_.header && !reading_.header_line && others >= 10 &&
            first.cells == std::vector<std::string>{std::to_string(others), "2"})
            fail("line {0} may count the rows and columns: give --skip-rows {0}, or --header none "
                 "if it is a point",
                 first.number);
    }

    // A file that was cut short within a number has no last line end, and too few digits there.
    void check_last_row() const {
        const auto decimals_in = [&](std::string_view cell) {
            return cell.size() - std::min(cell.find(layout_.decimal_mark), cell.size() - 1) - 1;
        };
        std::vector<size_t> usual;
        for (const Line &row : Lines(layout_.lines).first(layout_.lines.size() - 1))
            if (layout_.is_full_row(row))
                usual.push_back(row.cells.size() == layout_.width ? decimals_in(row.cells.back())
                                                                  : 0);
        const std::vector<std::string> last = cells_of(unfinished_line_, layout_.delimiter);
        if (last.size() != layout_.width || usual.size() < 2)
            return;
        const auto [fewest, most] = std::ranges::minmax(usual);
        if (fewest >= 3 && decimals_in(last.back()) + (fewest == most ? 0 : 2) < fewest)
            fail("it seems to be cut short in {}: if it is whole, end its last line",
                 excerpt(unfinished_line_));
    }

    TextStream &stream_;
    const Reading &reading_;
    Catalogue catalogue_;
    const TextLayout layout_;
    Selection selection_;
    uint64_t line_;
    std::string unfinished_line_; // what follows the last line end
};

} // namespace

Catalogue read_text(TextStream &stream, const Reading &reading) {
    return TextReader(stream, reading).read();
}

} // namespace softhfi::tpacf
