#include "util/tpacf/io/record.hpp"

#include <algorithm>

namespace softhfi::tpacf {
namespace {

bool is_blank(char c) noexcept {
    return c == ' ' || c == '\t' || c == '\r' || c == '\x1a'; // the last ends a DOS file
}

bool is_ascii(char c) noexcept {
    return static_cast<unsigned char>(c) - 0x21U < 0x5fU;
}

} // namespace

bool starts_comment(std::string_view text) noexcept {
    return text.starts_with('#') && !starts_spreadsheet_error(text);
}

std::string_view Record::read(std::string_view text) {
    fields_.clear();
    lines_ = 1;
    const bool spaced = delimiter_ == ' ';
    const char *at = text.data();
    const char *const end = at + text.size();
    const auto skip_blanks = [&] {
        while (at < end && is_blank(*at) && (spaced || *at != delimiter_))
            ++at;
    };
    for (;; ++at) {
        skip_blanks();
        if (at < end && *at == '#' && (spaced || fields_.empty()) && starts_comment({at, end})) {
            at = std::find(at, end, '\n');
            break;
        }
        if (spaced && (at == end || *at == '\n'))
            break;
        if (at == end || *at != '"' || !read_quoted(at, end)) {
            const char *const start = at;
            if (spaced)
                at = std::find_if(at, end, [](char c) { return is_blank(c) || c == '\n'; });
            else
                at = std::find_if(at, end, [&](char c) { return c == delimiter_ || c == '\n'; });
            const std::string_view field(start, at);
            const bool tidy = !field.empty() && is_ascii(field.front()) && is_ascii(field.back());
            fields_.push_back(tidy ? field : trim(field));
        }
        if (at == end || *at == '\n')
            break;
    }
    return {at == end ? end : at + 1, end};
}

// A quote that does not close where a field could end is an ordinary character.
bool Record::read_quoted(const char *&at, const char *end) {
    const char *const limit = at + std::min(static_cast<size_t>(end - at), longest_quote);
    const char *close = std::find(at + 1, limit, '"');
    while (limit - close > 1 && close[1] == '"')
        close = std::find(close + 2, limit, '"');
    if (close == limit)
        return false;
    const char *after = close + 1;
    while (delimiter_ != ' ' && after < end && is_blank(*after) && *after != delimiter_)
        ++after;
    if (after < end && *after != delimiter_ && *after != '\n' && !is_blank(*after))
        return false;
    fields_.push_back(trim({at + 1, close}));
    lines_ += static_cast<size_t>(std::count(at, close, '\n'));
    at = after;
    return true;
}

size_t Record::used() const noexcept {
    size_t count = fields_.size();
    while (count > 0 && fields_[count - 1].empty())
        --count;
    return count;
}

std::string Record::text(size_t column) const {
    std::string text(fields_[column]);
    for (size_t at = 0; (at = text.find("\"\"", at)) != std::string::npos; ++at)
        text.erase(at, 1);
    return text;
}

} // namespace softhfi::tpacf
