#include "util/common/svg.hpp"

#include "util/common/printable.hpp"

#include <cmath>
#include <fmt/format.h>

namespace softhfi {
namespace {

std::string escape_xml(std::string_view text, bool in_quotes) {
    std::string result;
    for (const char letter : printable(text)) {
        if (letter == '&')
            result += "&amp;";
        else if (letter == '<')
            result += "&lt;";
        else if (letter == '>')
            result += "&gt;";
        else if (letter == '"' && in_quotes)
            result += "&quot;";
        else
            result += letter;
    }
    return result;
}

} // namespace

SvgWriter::Attribute::Attribute(std::string_view key, std::string_view text)
    : markup(fmt::format(R"( {}="{}")", key, escape_xml(text, true))) {}

SvgWriter::Attribute::Attribute(std::string_view key, double number)
    : markup(fmt::format(R"( {}="{}")", key, std::round(number * 10) / 10)) {}

SvgWriter::SvgWriter(double width, double height, double font_size, Size size) {
    const bool fixed = size == Size::fixed;
    open("svg", {{"xmlns", "http://www.w3.org/2000/svg"},
                 fixed ? Attribute("width", width) : Attribute("width", "100%"),
                 fixed ? Attribute("height", height) : Attribute("height", "100%"),
                 {"viewBox", fmt::format("0 0 {:.0f} {:.0f}", width, height)},
                 {"font-family", "sans-serif"},
                 {"font-size", font_size}});
    element("rect", {{"width", "100%"}, {"height", "100%"}, {"fill", "white"}});
}

void SvgWriter::start_tag(std::string_view tag, Attributes attributes) {
    document_.append("<").append(tag);
    for (const Attribute &attribute : attributes)
        document_ += attribute.markup;
}

void SvgWriter::element(std::string_view tag, Attributes attributes, std::string_view text) {
    start_tag(tag, attributes);
    document_ += text.empty() ? "/>\n" : fmt::format(">{}</{}>\n", escape_xml(text, false), tag);
}

void SvgWriter::open(std::string_view tag, Attributes attributes) {
    start_tag(tag, attributes);
    document_ += ">\n";
    open_tags_.emplace_back(tag);
}

void SvgWriter::close() {
    document_ += fmt::format("</{}>\n", open_tags_.back());
    open_tags_.pop_back();
}

std::string SvgWriter::finish() && {
    while (!open_tags_.empty())
        close();
    return std::move(document_);
}

} // namespace softhfi
