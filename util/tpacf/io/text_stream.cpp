#include "util/tpacf/io/text_stream.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/record.hpp"

#include <algorithm>

namespace softhfi::tpacf {

TextStream::TextStream(const std::string &path) : file_(path) {
    read_more();
    if (ahead_.starts_with("\xff\xfe") || ahead_.starts_with("\xfe\xff")) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if (reinterpret_cast<intptr_t>(converter) == -1)
            fail("this system cannot decode UTF-16");
        utf16_.reset(converter);
        decode_utf16(0);
    }
    if (ahead_.starts_with("\ufeff"))
        skip(3);
    const auto has_return = [](std::string_view line) { return line.find('\r') < line.size(); };
    bare_returns_ =
        has_return(ahead_) && std::ranges::count_if(split(ahead_, '\n'), has_return) == 1;
    end_lines_at_returns(0);
    if (!file_.is_gzipped())
        plain_size_ = regular_file_size(path).value_or(0);
}

void TextStream::read_more() {
    const size_t had = ahead_.size();
    ahead_.resize(had + chunk_size);
    const size_t got = file_.read(std::span(ahead_).subspan(had));
    ahead_.resize(had + got);
    ended_ = got < chunk_size;
    if (utf16_)
        decode_utf16(had);
}

// paste(1) leaves a DOS file's carriage returns before delimiters, where they end nothing. One at
// the very end waits for what follows it.
void TextStream::end_lines_at_returns(size_t from) noexcept {
    const std::string_view no_end_before = bare_returns_ ? "" : "\r \t,;|";
    for (size_t at = ahead_.find('\r', from); at < ahead_.size() && at + 1 < ahead_.size();
         at = ahead_.find('\r', at + 1))
        if (const char next = ahead_[at + 1];
            next != '\n' && no_end_before.find(next) == std::string_view::npos)
            ahead_[at] = '\n';
}

void TextStream::decode_utf16(size_t from) {
    undecoded_.append(ahead_, from);
    size_t left = undecoded_.size();
    size_t room = 2 * left;
    ahead_.resize(from + room);
    char *in = undecoded_.data();
    char *out = ahead_.data() + from;
    if (iconv(utf16_.get(), &in, &left, &out, &room) == SIZE_MAX && (errno != EINVAL || ended_))
        fail("the UTF-16 text is {}", errno == EINVAL ? "cut short" : "damaged");
    undecoded_.erase(0, undecoded_.size() - left);
    ahead_.resize(ahead_.size() - room);
}

bool TextStream::take(std::string &chunk, char delimiter) {
    if (const size_t had = ahead_.size(); !ended_ && had < chunk_size) {
        read_more();
        end_lines_at_returns(had == 0 ? 0 : had - 1);
    }
    const size_t size = ended_ ? ahead_.size() : whole_records(ahead_, delimiter);
    if (size == 0 && !ended_)
        fail("a line is longer than {} KiB", ahead_.size() >> 11);
    chunk.assign(ahead_, size);
    chunk.swap(ahead_);
    chunk.resize(size);
    return size > 0;
}

} // namespace softhfi::tpacf
