#include "util/tpacf/io/text_stream.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/values.hpp"

#include <algorithm>

namespace softhfi::tpacf {
namespace {

// The lines, as line feeds end them, that have a carriage return within their text.
size_t lines_with_returns(std::string_view text) {
    size_t count = 0;
    for (const std::string_view line : split(text, '\n'))
        count += line.find('\r') < line.size() ? 1 : 0;
    return count;
}

} // namespace

TextStream::TextStream(const std::string &path) : file_(path) {
    read_more();

    if (ahead_.starts_with("\xff\xfe") || ahead_.starts_with("\xfe\xff")) {
        utf16_big_endian_ = ahead_[0] == '\xfe';
        decode_utf16(0);
    }
    if (ahead_.starts_with("\ufeff"))
        skip(3);
    bare_returns_ = ahead_.find('\r') < ahead_.size() && lines_with_returns(ahead_) == 1;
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
    if (utf16_big_endian_)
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

// One unit at a time, so that a chunk may end anywhere. No number needs a pair of surrogates.
void TextStream::decode_utf16(size_t from) {
    const std::string units = ahead_.substr(from);
    if (units.size() % 2 != 0)
        fail("the UTF-16 text is cut short");
    ahead_.resize(from);
    const size_t high = *utf16_big_endian_ ? 0 : 1;
    const auto put = [&](unsigned byte) { ahead_ += static_cast<char>(byte); };
    for (size_t i = 0; i < units.size(); i += 2) {
        const unsigned code = static_cast<unsigned char>(units[i + high]) * 256U +
                              static_cast<unsigned char>(units[i + 1 - high]);
        if (code >= 0x800)
            put(0xe0 | code >> 12);
        if (code >= 0x80)
            put((code >= 0x800 ? 0x80 : 0xc0) | (code >> 6 & 0x3f));
        put(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
    }
}

bool TextStream::take(std::string &chunk, const std::function<size_t(std::string_view)> &whole) {
    if (const size_t had = ahead_.size(); !ended_ && had < chunk_size) {
        read_more();
        end_lines_at_returns(had == 0 ? 0 : had - 1);
    }
    const size_t size = ended_ ? ahead_.size() : whole(ahead_);
    if (size == 0 && !ended_)
        fail("a line is longer than {} KiB", ahead_.size() >> 11);
    chunk.assign(ahead_, size);
    chunk.swap(ahead_);
    chunk.resize(size);
    return size > 0;
}

} // namespace softhfi::tpacf
