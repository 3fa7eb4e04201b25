#pragma once

#include "util/tpacf/io/input_file.hpp"

#include <iconv.h>

namespace softhfi::tpacf {

// A file's text in chunks of whole records. It undoes gzip, UTF-16, a byte order mark and the bare
// carriage returns of old spreadsheets. It reads each byte once, so a pipe will do.
class TextStream {
public:
    static constexpr size_t chunk_size = size_t{512} << 10;

    explicit TextStream(const std::string &path); // "-" is the standard input

    // What has been read but not taken: at first, the start of the file.
    [[nodiscard]] std::string_view head() const noexcept { return ahead_; }
    [[nodiscard]] bool head_is_all() const noexcept { return ended_; }
    void skip(size_t bytes) { ahead_.erase(0, bytes); }
    [[nodiscard]] size_t plain_size() const noexcept { return plain_size_; } // 0 if unknown

    bool take(std::string &chunk, char delimiter); // false at the end

private:
    void read_more();
    void decode_utf16(size_t from);
    void end_lines_at_returns(size_t from) noexcept;

    InputFile file_;
    std::string ahead_;
    std::unique_ptr<void, int (*)(iconv_t)> utf16_{nullptr, iconv_close};
    std::string undecoded_;     // a character that a chunk's end has cut
    bool bare_returns_ = false; // the file's usual line end
    bool ended_ = false;
    size_t plain_size_ = 0;
};

} // namespace softhfi::tpacf
