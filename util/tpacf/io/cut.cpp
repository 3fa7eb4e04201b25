#include "util/tpacf/io/cut.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/values.hpp"

namespace softhfi::tpacf {
namespace {

struct Token {
    enum class Kind { word, quoted, relation, conjunction } kind;
    std::string_view text;

    [[nodiscard]] bool is_operand() const noexcept {
        return kind == Kind::word || kind == Kind::quoted;
    }
};

[[noreturn]] void refuse_cut(std::string_view text) {
    fail<UsageFailure>("cannot read the cut {}: write comparisons such as \"0.4 <= z < 0.6 and "
                       "type == GALAXY\", with names that have spaces in quotes",
                       excerpt(text));
}

std::vector<Token> tokens_of(const std::string_view whole) {
    std::vector<Token> tokens;
    for (std::string_view text = whole; !(text = trim(text)).empty();) {
        const auto take = [&](Token::Kind kind, size_t size) {
            tokens.push_back({kind, text.substr(0, size)});
            text.remove_prefix(tokens.back().text.size());
        };
        if (text[0] == '"' || text[0] == '\'') {
            const size_t close = text.find(text[0], 1);
            if (close == std::string_view::npos)
                refuse_cut(whole);
            tokens.push_back({Token::Kind::quoted, text.substr(1, close - 1)});
            text.remove_prefix(close + 1);
        } else if (text.find_first_of("<>=!") == 0) {
            take(Token::Kind::relation, text.find_first_not_of("<>=!"));
        } else if (text.find_first_of("&,") == 0) {
            take(Token::Kind::conjunction, text.find_first_not_of("&,"));
        } else {
            const size_t size = text.find_first_of(" \t<>=!&,");
            const bool joins = lower_case(text.substr(0, size)) == "and";
            take(joins ? Token::Kind::conjunction : Token::Kind::word, size);
        }
    }
    return tokens;
}

std::optional<double> number_in(const Token &token) {
    return token.kind == Token::Kind::word ? parse_number(token.text) : std::nullopt;
}

Cut make_cut(const Token &column, const Token &relation, const Token &value, bool mirrored,
             std::string_view whole) {
    const std::string_view sign = relation.text;
    const bool ordering = sign == "<" || sign == "<=" || sign == ">" || sign == ">=";
    const auto number = number_in(value);
    if (!column.is_operand() || !value.is_operand() || relation.kind != Token::Kind::relation ||
        !(ordering ? number.has_value() : sign == "=" || sign == "==" || sign == "!=") ||
        (number && *number != *number))
        refuse_cut(whole);
    Cut cut{std::string(column.text),
            sign[0] == '<' || sign == "!=",
            sign.ends_with('=') && sign != "!=",
            sign[0] == '>' || sign == "!=",
            std::string(value.text),
            number};
    if (mirrored)
        std::swap(cut.if_less, cut.if_greater);
    return cut;
}

} // namespace

std::vector<Cut> parse_cuts(std::string_view text) {
    std::vector<std::vector<Token>> clauses(1);
    for (const Token &token : tokens_of(text)) {
        if (token.kind == Token::Kind::conjunction)
            clauses.emplace_back();
        else
            clauses.back().push_back(token);
    }
    std::vector<Cut> cuts;
    for (const std::vector<Token> &part : clauses) {
        if (part.size() == 5) {
            cuts.push_back(make_cut(part[2], part[1], part[0], true, text));
            cuts.push_back(make_cut(part[2], part[3], part[4], false, text));
        } else if (part.size() == 3) {
            const bool mirrored =
                number_in(part[0]) && !number_in(part[2]) && part[2].kind == Token::Kind::word;
            cuts.push_back(
                make_cut(part[mirrored ? 2 : 0], part[1], part[mirrored ? 0 : 2], mirrored, text));
        } else {
            refuse_cut(text);
        }
    }
    return cuts;
}

} // namespace softhfi::tpacf
