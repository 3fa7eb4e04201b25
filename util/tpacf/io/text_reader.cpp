// Threads take chunks in turn, parse them at once, and append them in turn. So the points, and
// the first error, are those of reading from top to bottom.

#include "util/tpacf/io/text_reader.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/record.hpp"
#include "util/tpacf/io/text_layout.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace softhfi::tpacf {
namespace {

size_t whole_lines(std::string_view text) noexcept {
    return text.rfind('\n') + 1;
}

struct Chunk {
    std::string text;
    Catalogue rows;
    uint64_t lines = 0;
    uint64_t first_bad_line = 0; // from the chunk's first
    Fault first_fault;
    std::exception_ptr failure;
};

class TextReader {
public:
    TextReader(TextStream &stream, const Reading &reading)
        : stream_(stream), reading_(reading),
          layout_(find_layout(stream.head_is_all()
                                  ? stream.head()
                                  : stream.head().substr(0, whole_lines(stream.head())),
                              reading)),
          selection_(reading, layout_.columns), line_(layout_.first_line) {
        stream.skip(layout_.first_byte);
        for (const uint64_t line : layout_.bad_lines)
            reject_line(line, "this may be a damaged row; begin it with # if it is a title");
        skip_column_numbers();
        sample(stream.head());
    }

    Catalogue read() {
        {
            constexpr unsigned most_threads = 16; // past which they only wait for their turn
            std::vector<std::jthread> helpers;
            const unsigned threads = stream_.head_is_all() ? 1 : reading_.threads;
            while (helpers.size() + 1 < std::min(threads, most_threads))
                helpers.emplace_back([this] { work(); });
            work();
        }
        if (failure_)
            std::rethrow_exception(failure_);
        const uint64_t rows = catalogue_.points.size() + catalogue_.rows_cut +
                              catalogue_.rows_skipped - lines_rejected_;
        if (layout_.stated_rows && layout_.stated_rows != rows)
            fail("it begins with the count {}, but has {} rows: if the file is whole, correct or "
                 "delete the count",
                 *layout_.stated_rows, rows);
        check_last_row();
        selection_.finish(catalogue_);
        return std::move(catalogue_);
    }

private:
    void reject_line(uint64_t line, std::string_view fault) {
        ++lines_rejected_;
        if (catalogue_.rows_skipped++ == 0)
            report_bad_row(reading_, fmt::format("line {}", line), fault, catalogue_);
    }

    // pandas heads columns that have no names with 0, 1 and so on, after an empty cell for its
    // index.
    void skip_column_numbers() {
        Record first(layout_.delimiter, layout_.decimal_mark);
        Record second = first;
        const std::string_view rest = first.read(stream_.head());
        second.read(rest);
        if (layout_.columns.named() || first.used() < 2 || second.used() != first.used())
            return;
        const size_t start = first.fields()[0].empty() ? 1 : 0;
        for (size_t column = start; column < first.used(); ++column)
            if (first.fields()[column] != std::to_string(column - start))
                return;
        if (decimals_in(second.fields()[start]) == 0 && decimals_in(second.fields().back()) == 0)
            return;
        reject_line(line_++,
                    "this looks like pandas's numbers for the columns; write 0.0 if it is a point");
        stream_.skip(stream_.head().size() - rest.size());
    }

    [[nodiscard]] size_t decimals_in(std::string_view field) const noexcept {
        const size_t mark = field.find(layout_.decimal_mark);
        return mark == std::string_view::npos ? 0 : field.size() - mark - 1;
    }

    // A file that was cut short within a number has no last line end, and too few digits there.
    void check_last_row() const {
        Record record(layout_.delimiter, layout_.decimal_mark);
        record.read(unfinished_line_);
        if (!record.fits(layout_.columns.size()) || last_decimals_.size() < 2)
            return;
        const auto [fewest, most] = std::ranges::minmax(last_decimals_);
        const size_t decimals = decimals_in(record.fields().back());
        if (fewest >= 3 && decimals + (fewest == most ? 0 : 2) < fewest)
            fail("it seems to be cut short, as it stops in the middle of {}: if the file is whole, "
                 "end its last line",
                 excerpt(unfinished_line_));
    }

    void sample(std::string_view rest) {
        Record record(layout_.delimiter, layout_.decimal_mark);
        for (size_t rows = 0; rows < Selection::sample_rows && !rest.empty();) {
            rest = record.read(rest);
            if (record.fits(layout_.columns.size())) {
                selection_.sample(record);
                if (!rest.empty())
                    last_decimals_.push_back(decimals_in(record.fields().back()));
                ++rows;
            }
        }
    }

    void work() {
        Chunk chunk;
        for (bool more = true; more;) {
            uint64_t turn = 0;
            try {
                {
                    const std::lock_guard lock(input_);
                    turn = taken_++;
                    more = stream_.take(chunk.text, [&](auto text) { return whole_records(text); });
                }
                parse(chunk);
            } catch (...) {
                chunk.failure = std::current_exception();
            }
            std::unique_lock lock(output_);
            next_turn_.wait(lock, [&] { return appended_ == turn; });
            try {
                if (!failure_)
                    append(chunk);
            } catch (...) {
                failure_ = std::current_exception();
            }
            more = more && !failure_;
            ++appended_;
            next_turn_.notify_all();
        }
    }

    [[nodiscard]] size_t whole_records(std::string_view text) const {
        if (text.find('"') == std::string_view::npos)
            return whole_lines(text);
        Record record(layout_.delimiter, layout_.decimal_mark);
        size_t whole = 0;
        for (auto rest = text; (rest = record.read(rest)).size() > Record::longest_quote;)
            whole = text.size() - rest.size();
        return whole;
    }

    void parse(Chunk &chunk) const {
        chunk.rows.clear();
        chunk.lines = 0;
        chunk.first_fault.reset();
        const size_t width = layout_.columns.size();
        Record record(layout_.delimiter, layout_.decimal_mark);
        for (std::string_view rest = chunk.text; !rest.empty(); chunk.lines += record.lines()) {
            rest = record.read(rest);
            if (record.used() == 0)
                continue;
            Fault fault = record.fits(width)
                              ? selection_.take(record, chunk.rows)
                              : fmt::format("the table has {} columns, but this row has {}", width,
                                            record.fields().size());
            if (fault && chunk.rows.rows_skipped++ == 0) [[unlikely]] {
                chunk.first_fault = std::move(fault);
                chunk.first_bad_line = chunk.lines;
            }
        }
    }

    void append(const Chunk &chunk) {
        if (chunk.failure)
            std::rethrow_exception(chunk.failure);
        if (chunk.first_fault && catalogue_.rows_skipped == 0)
            report_bad_row(reading_, fmt::format("line {}", line_ + chunk.first_bad_line),
                           *chunk.first_fault, catalogue_);
        if (appended_ == 0 && !chunk.text.empty())
            catalogue_.reserve(chunk.rows.points.size() *
                               (stream_.plain_size() / chunk.text.size() + 1) * 9 / 8);
        catalogue_.append(chunk.rows);
        line_ += chunk.lines;
        if (!chunk.text.empty() && !chunk.text.ends_with('\r'))
            unfinished_line_ = chunk.text.substr(whole_lines(chunk.text));
    }

    TextStream &stream_;
    const Reading &reading_;
    Catalogue catalogue_;
    const TextLayout layout_;
    Selection selection_;
    uint64_t lines_rejected_ = 0;       // above the rows
    std::vector<size_t> last_decimals_; // how many the last cell has, in each sampled row

    std::mutex input_;
    uint64_t taken_ = 0;

    std::mutex output_; // guards the catalogue too
    std::condition_variable next_turn_;
    uint64_t appended_ = 0;
    uint64_t line_;
    std::string unfinished_line_; // what follows the last line end
    std::exception_ptr failure_;
};

} // namespace

Catalogue read_text(TextStream &stream, const Reading &reading) {
    return TextReader(stream, reading).read();
}

} // namespace softhfi::tpacf
