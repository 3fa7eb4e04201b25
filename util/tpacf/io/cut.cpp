//     list       = either {"," either}
//     either     = both {("or" | "||" | "|") both}
//     both       = term {("and" | "&&" | "&") term}
//     term       = "(" list ")" | masked RELATION INTEGER | comparison
//     masked     = COLUMN "&" INTEGER | "(" COLUMN "&" INTEGER ")"
//     comparison = OPERAND RELATION OPERAND [RELATION OPERAND]

#include "util/tpacf/io/cut.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/values.hpp"

#include <algorithm>
#include <cmath>

namespace softhfi::tpacf {
namespace {

// In decimal, or as 0x1f or 0b101.
std::optional<uint64_t> parse_bits(std::string_view text) {
    const std::string prefix = lower_case(text.substr(0, 2));
    const int base = prefix == "0x" ? 16 : prefix == "0b" ? 2 : 10;
    const char *const end = std::to_address(text.end());
    uint64_t bits = 0;
    const auto [stop, error] =
        std::from_chars(std::to_address(text.begin()) + (base == 10 ? 0 : 2), end, bits, base);
    return error == std::errc() && stop == end ? std::optional(bits) : std::nullopt;
}

class CutParser {
public:
    explicit CutParser(std::string_view text) : whole_(text), rest_(trim(text)) {}

    std::vector<Cut> parse() {
        std::vector<Cut> cuts = list();
        require(rest_.empty());
        return cuts;
    }

private:
    struct Operand {
        std::string_view text;
        std::optional<double> number; // none if it is quoted
    };

    void require(bool holds) const {
        if (!holds)
            fail<UsageFailure>("cannot read the cut {}: write comparisons such as \"0.4 <= z < 0.6 "
                               "and (type == GALAXY or flags & 0x6 == 0)\", with names that have "
                               "spaces in quotes",
                               excerpt(whole_));
    }

    std::string_view take(size_t size) {
        const std::string_view taken = rest_.substr(0, size);
        rest_ = trim(rest_.substr(taken.size()));
        return taken;
    }

    bool take_sign(std::string_view sign) {
        return rest_.starts_with(sign) && !take(sign.size()).empty();
    }

    bool take_word(std::string_view word) {
        return lower_case(rest_.substr(0, rest_.find_first_of(" \t("))) == word &&
               !take(word.size()).empty();
    }

    std::string_view take_relation() { return take(rest_.find_first_not_of("<>=!")); }

    // A word may hold parentheses of its own, as the name RA(deg) does.
    Operand take_operand() {
        if (rest_.find_first_of("\"'") == 0) {
            const size_t close = rest_.find(rest_[0], 1);
            require(close < rest_.size());
            return {take(close + 1).substr(1, close - 1)};
        }
        const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t<>=!&|,"));
        size_t size = 0;
        for (int open = 0; size < word.size() && (word[size] != ')' || open-- > 0); ++size)
            open += word[size] == '(' ? 1 : 0;
        require(size > 0);
        return {take(size), parse_number(word.substr(0, size))};
    }

    std::vector<Cut> list() {
        std::vector<Cut> cuts;
        do
            add_either(cuts);
        while (take_sign(","));
        return cuts;
    }

    void add_either(std::vector<Cut> &cuts) {
        Cut either;
        do {
            std::vector<Cut> &both = either.alternatives.emplace_back();
            do
                add_term(both);
            while (take_word("and") || take_sign("&&") || take_sign("&"));
        } while (take_word("or") || take_sign("||") || take_sign("|"));
        if (either.alternatives.size() == 1)
            std::ranges::move(either.alternatives[0], std::back_inserter(cuts));
        else
            cuts.push_back(std::move(either));
    }

    void add_term(std::vector<Cut> &cuts) {
        if (opens_group()) {
            constexpr int deepest = 32;
            take(1);
            if (++depth_ > deepest)
                fail<UsageFailure>("a cut may have at most {} parentheses open at once", deepest);
            std::ranges::move(list(), std::back_inserter(cuts));
            require(take_sign(")"));
            --depth_;
            return;
        }
        const bool opened = take_sign("(");
        const Operand first = take_operand();
        if (take_sign("&"))
            cuts.push_back(masked(first, opened));
        else
            add_comparison(first, cuts);
    }

    // True at any parenthesis but that of "(flags & 4) == 0".
    [[nodiscard]] bool opens_group() const {
        CutParser ahead = *this;
        if (!ahead.take_sign("("))
            return false;
        if (ahead.rest_.starts_with('('))
            return true;
        ahead.take_operand();
        if (!ahead.take_sign("&"))
            return true;
        ahead.take_operand();
        return !ahead.take_sign(")");
    }

    Cut masked(const Operand &column, bool opened) {
        const auto mask = parse_bits(take_operand().text);
        require(!opened || take_sign(")"));
        const std::string_view relation = take_relation();
        const std::string_view value = take_operand().text;
        const auto bits = parse_bits(value);
        require(mask && bits);
        Cut cut = compare(column, relation, {value, static_cast<double>(*bits)});
        if (*mask == 0 || (cut.if_less == cut.if_greater && (*bits & ~*mask) != 0))
            fail<UsageFailure>("the cut {} gives the same for every row: a mask needs a bit, and "
                               "its value may have only the mask's bits",
                               excerpt(whole_));
        cut.mask = mask;
        cut.bits = *bits;
        return cut;
    }

    void add_comparison(const Operand &first, std::vector<Cut> &cuts) {
        const std::string_view relation = take_relation();
        const bool quoted = rest_.find_first_of("\"'") == 0;
        const Operand second = take_operand();
        const std::string_view next_relation = take_relation();
        if (next_relation.empty() && (!first.number || second.number || quoted))
            return cuts.push_back(compare(first, relation, second));
        Cut &mirrored = cuts.emplace_back(compare(second, relation, first));
        std::swap(mirrored.if_less, mirrored.if_greater);
        if (!next_relation.empty())
            cuts.push_back(compare(second, next_relation, take_operand()));
    }

    [[nodiscard]] Cut compare(const Operand &column, std::string_view sign,
                              const Operand &value) const {
        const bool ordering = sign == "<" || sign == "<=" || sign == ">" || sign == ">=";
        require(ordering ? value.number.has_value() : sign == "=" || sign == "==" || sign == "!=");
        require(!std::isnan(value.number.value_or(0)));
        return {.column = std::string(column.text),
                .if_less = sign[0] == '<' || sign == "!=",
                .if_equal = sign.ends_with('=') && sign != "!=",
                .if_greater = sign[0] == '>' || sign == "!=",
                .text = std::string(value.text),
                .number = value.number};
    }

    std::string_view whole_;
    std::string_view rest_;
    int depth_ = 0;
};

std::string spell_comparison(const Cut &cut) {
    const char *relation = cut.if_less && cut.if_greater ? "!="
                           : cut.if_less                 ? cut.if_equal ? "<=" : "<"
                           : cut.if_greater              ? cut.if_equal ? ">=" : ">"
                                                         : "==";
    if (cut.mask)
        return fmt::format("{:?} & {:#x} {} {:#x}", cut.column, *cut.mask, relation, cut.bits);
    return fmt::format("{:?} {} {}", cut.column, relation,
                       cut.number ? long_integer(cut.text).value_or(fmt::format("{}", *cut.number))
                                  : fmt::format("{:?}", cut.text));
}

std::string spell_cuts(const std::vector<Cut> &cuts) {
    std::string text;
    for (const Cut &cut : cuts) {
        std::string sides;
        for (const std::vector<Cut> &side : cut.alternatives)
            sides += (sides.empty() ? "(" : " or ") + spell_cuts(side);
        text += text.empty() ? "" : " and ";
        text += sides.empty() ? spell_comparison(cut) : sides + ")";
    }
    return text;
}

} // namespace

std::vector<Cut> parse_cuts(std::string_view text) {
    return CutParser(text).parse();
}

std::vector<const Cut *> comparisons_in(const std::vector<Cut> &cuts) {
    std::vector<const Cut *> comparisons;
    for (const Cut &cut : cuts) {
        if (cut.alternatives.empty())
            comparisons.push_back(&cut);
        for (const std::vector<Cut> &side : cut.alternatives)
            std::ranges::copy(comparisons_in(side), std::back_inserter(comparisons));
    }
    return comparisons;
}

std::string describe_cuts(const std::vector<Cut> &cuts) {
    return cuts.empty() ? "" : "; where " + spell_cuts(cuts);
}

} // namespace softhfi::tpacf
