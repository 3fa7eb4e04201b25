#include "util/common/printable.hpp"

#include <criterion/criterion.h>

namespace softhfi::test {

Test(printable, text_in_any_language_stays_as_it_is) {
    for (const char *text : {"", "a <b> & \"c\" \\n", "caf\u00E9\u00A0\u03B8 \u661F \U0001F52D"})
        cr_expect(printable(text) == text, "%s", text);
}

Test(printable, no_control_character_is_left) {
    cr_expect(printable(std::string_view("a\0\t\n\x1B[2J\x7F", 9)) == "a????[2J?");
    cr_expect(printable("\u0080\u009B2J\u009F\u00E9\n") == "??2J?\u00E9?");
}

Test(printable, what_is_not_utf8_or_not_xml_is_replaced) {
    cr_expect(printable("caf\xE9 \x9B") == "caf\uFFFD \uFFFD");
    cr_expect(printable("cut \xE6\x98") == "cut \uFFFD");
    cr_expect(printable("\uFFFE\uFFFF!") == "\uFFFD\uFFFD!");
}

} // namespace softhfi::test
