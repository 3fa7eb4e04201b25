#include "util/common/svg.hpp"

#include <criterion/criterion.h>

namespace softhfi::test {

Test(svg, elements_nest_and_all_are_closed) {
    SvgWriter svg(640, 420, 13, SvgWriter::Size::fixed);
    svg.open("g", {{"fill", "none"}});
    svg.element("circle", {{"cx", 1.26}, {"cy", -3}, {"r", 1234567}});
    svg.close();
    svg.open("g", {});
    const std::string document = std::move(svg).finish();
    cr_expect_str_eq(document.c_str(),
                     R"(<svg xmlns="http://www.w3.org/2000/svg" width="640" height="420" )"
                     R"(viewBox="0 0 640 420" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<g fill="none">
<circle cx="1.3" cy="-3" r="1234567"/>
</g>
<g>
</g>
</svg>
)");
}

Test(svg, a_users_text_never_becomes_markup) {
    const std::string name = "\"/><b>&amp;\x01\xFF";
    SvgWriter svg(1, 1, 1, SvgWriter::Size::scalable);
    svg.element("text", {{"id", name}}, name);
    const std::string document = std::move(svg).finish();
    cr_expect(document.ends_with("<text id=\"&quot;/&gt;&lt;b&gt;&amp;amp;?\uFFFD\">"
                                 "\"/&gt;&lt;b&gt;&amp;amp;?\uFFFD</text>\n</svg>\n"),
              "%s", document.c_str());
}

} // namespace softhfi::test
