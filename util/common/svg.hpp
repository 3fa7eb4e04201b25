#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace softhfi {

// Writes an SVG document on a white page, one element to a line. All text and attribute values are
// made printable and escaped, so nothing that a user names can become markup.
class SvgWriter {
public:
    struct Attribute {
        Attribute(std::string_view key, std::string_view text);
        Attribute(std::string_view key, double number); // to a tenth of a pixel

        std::string markup;
    };
    using Attributes = std::initializer_list<Attribute>;

    // A `fixed` drawing has its size in pixels. Any other fills whatever shows it.
    enum class Size : bool { fixed, scalable };

    SvgWriter(double width, double height, double font_size, Size size);

    void element(std::string_view tag, Attributes attributes, std::string_view text = {});

    // Elements that come between these two calls are children of this one.
    void open(std::string_view tag, Attributes attributes);
    void close();

    // Closes whatever is open, and returns the document.
    [[nodiscard]] std::string finish() &&;

private:
    void start_tag(std::string_view tag, Attributes attributes);

    std::string document_;
    std::vector<std::string> open_tags_;
};

} // namespace softhfi
