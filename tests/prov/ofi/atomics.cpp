// Every atomic operation on every datatype, against the definitions in fi_atomic(3).

#include "tests/support/one_sided.hpp"
#include "tests/support/scenario.hpp"

namespace softhfi::test {
namespace {

const Options atomic{.caps = one_sided_caps};

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

enum class Family : uint8_t { integer, real, complex };

// Which of the three families of calls.
enum class Form : uint8_t { plain, fetch, compare };

bool is_defined(Family family, fi_op op, Form form) {
    if ((op >= FI_CSWAP) != (form == Form::compare) ||
        (op == FI_ATOMIC_READ && form == Form::plain))
        return false;
    const bool bitwise = op == FI_BOR || op == FI_BAND || op == FI_BXOR || op == FI_MSWAP;
    const bool ordering = op == FI_MIN || op == FI_MAX || (op >= FI_CSWAP_LE && op <= FI_CSWAP_GT);
    return !(bitwise && family != Family::integer) && !(ordering && family == Family::complex);
}

template <class T, Family family> T result_of(fi_op op, T target, T operand, T compare) {
    if constexpr (family == Family::integer) {
        const auto wide = [](Int128 value) { return static_cast<Uint128>(value); }; // which wraps
        const Uint128 a = wide(target), b = wide(operand), mask = wide(compare);
        // clang-format off
        switch (op) {
        case FI_SUM:   return static_cast<T>(a + b);
        case FI_PROD:  return static_cast<T>(a * b);
        case FI_BOR:   return static_cast<T>(a | b);
        case FI_BAND:  return static_cast<T>(a & b);
        case FI_BXOR:  return static_cast<T>(a ^ b);
        case FI_MSWAP: return static_cast<T>((b & mask) | (a & ~mask));
        default: break;
        }
    }
    bool replace = op == FI_ATOMIC_WRITE;
    if constexpr (family != Family::complex) {
        switch (op) {
        case FI_MIN:      replace = operand < target;  break;
        case FI_MAX:      replace = operand > target;  break;
        case FI_CSWAP_LE: replace = compare <= target; break;
        case FI_CSWAP_LT: replace = compare < target;  break;
        case FI_CSWAP_GE: replace = compare >= target; break;
        case FI_CSWAP_GT: replace = compare > target;  break;
        default: break;
        }
    }
    const T zero = 0, one = 1;
    switch (op) {
    case FI_SUM:      return static_cast<T>(target + operand);
    case FI_PROD:     return static_cast<T>(target * operand);
    case FI_LOR:      return target != zero || operand != zero ? one : zero;
    case FI_LAND:     return target != zero && operand != zero ? one : zero;
    case FI_LXOR:     return (target != zero) != (operand != zero) ? one : zero;
    case FI_CSWAP:    return compare == target ? operand : target;
    case FI_CSWAP_NE: return compare != target ? operand : target;
    default:          return replace ? operand : target;
    }
    // clang-format on
}

// Often zero and often equal to another. Sums and products of the real ones are exact.
template <class T, Family family> T random_value(Rng &rng) {
    const auto small = [&] { return static_cast<int>(rng.below(4)) - 1; };
    T value = static_cast<T>(small());
    if constexpr (family == Family::integer) {
        if (rng.below(3) == 0)
            value = static_cast<T>(Uint128{rng.next()} << 64 | rng.next());
    } else if constexpr (family == Family::real) {
        value *= 1.5F;
    } else {
        __imag__ value = rng.below(2) == 0 ? 0 : small();
    }
    return value;
}

// One call on `count` elements, whatever their type.
struct AtomicCall {
    fi_datatype datatype;
    fi_op op;
    Form form;
    size_t count;
    const void *operands;
    const void *compares;
    void *results;

    // Whether the provider offers it, and for how many elements.
    int query(fid_ep *ep, size_t &most) const {
        if (form == Form::plain)
            return fi_atomicvalid(ep, datatype, op, &most);
        return form == Form::fetch ? fi_fetch_atomicvalid(ep, datatype, op, &most)
                                   : fi_compare_atomicvalid(ep, datatype, op, &most);
    }

    ssize_t attempt(const Endpoint &from, const Place &place, Operation &context) const {
        const fi_addr_t to = from.address_of(place.owner);
        if (form == Form::plain)
            return fi_atomic(from.ep(), operands, count, nullptr, to, place.offset, place.key,
                             datatype, op, &context);
        if (form == Form::fetch)
            return fi_fetch_atomic(from.ep(), operands, count, nullptr, results, nullptr, to,
                                   place.offset, place.key, datatype, op, &context);
        return fi_compare_atomic(from.ep(), operands, count, nullptr, compares, nullptr, results,
                                 nullptr, to, place.offset, place.key, datatype, op, &context);
    }

    const Completion &run(const Endpoint &from, const Place &place) const {
        Operation &context = from.queue().new_operation();
        post([&] { return attempt(from, place, context); });
        return context.wait();
    }
};

const Options atomic_delivered{.caps = one_sided_caps, .op_flags = FI_DELIVERY_COMPLETE};

template <class T, Family family>
void check_operation(const Endpoint &alice, const Endpoint &bob, AtomicCall call) {
    constexpr size_t room = 50;
    const Trace traces[]{
        {"datatype", call.datatype}, {"op", call.op}, {"form", static_cast<uint64_t>(call.form)}};
    Rng rng(call.datatype * 100 + call.op);
    T targets[room], before[room], operands[room], compares[room], results[room]{};
    for (size_t i = 0; i < room; ++i) {
        before[i] = targets[i] = random_value<T, family>(rng);
        operands[i] = random_value<T, family>(rng);
        compares[i] = random_value<T, family>(rng);
    }
    const Owned<fid_mr> mr = expose(bob, targets, sizeof targets);
    const Place place{bob, fi_mr_key(mr), sizeof(T)}; // the first element stays out of it

    size_t most = 0;
    const int offered = call.query(alice.ep(), most);
    call = {call.datatype, call.op, call.form, 1, operands + 1, compares + 1, results + 1};
    if (!is_defined(family, call.op, call.form)) {
        require_refused(offered);
        require_refused(call.attempt(alice, place, alice.queue().new_operation()));
        return;
    }
    ok(offered);
    require_ge(most, 1);
    call.count = std::min(most, room - 2);
    const Completion &completion = call.run(alice, place);
    ok(completion.err);
    require_eq(completion.flags, FI_ATOMIC | (call.form == Form::plain ? FI_WRITE : FI_READ));

    for (size_t i = 0; i < room; ++i) {
        const bool touched = i >= 1 && i <= call.count;
        const T expected = touched
                               ? result_of<T, family>(call.op, before[i], operands[i], compares[i])
                               : before[i];
        require(targets[i] == expected, "the target has the defined result");
        require(results[i] == (touched && call.form != Form::plain ? before[i] : T{}),
                "the old value is fetched");
    }
}

template <class T, Family family = Family::integer>
void check_datatype(const Endpoint &alice, const Endpoint &bob, fi_datatype datatype) {
    fi_atomic_attr attr{};
    ok(fi_query_atomic(alice.domain().domain, datatype, FI_SUM, &attr, 0));
    require_eq(attr.size, sizeof(T));
    for (int op = FI_MIN; op < FI_ATOMIC_OP_LAST; ++op)
        for (const Form form : {Form::plain, Form::fetch, Form::compare})
            check_operation<T, family>(alice, bob, {datatype, static_cast<fi_op>(op), form});
}

SCENARIO(atomics, every_operation_on_every_datatype_does_as_defined, every_wire) {
    const Endpoint alice(atomic_delivered), bob(atomic);
    check_datatype<int8_t>(alice, bob, FI_INT8);
    check_datatype<uint8_t>(alice, bob, FI_UINT8);
    check_datatype<int16_t>(alice, bob, FI_INT16);
    check_datatype<uint16_t>(alice, bob, FI_UINT16);
    check_datatype<int32_t>(alice, bob, FI_INT32);
    check_datatype<uint32_t>(alice, bob, FI_UINT32);
    check_datatype<int64_t>(alice, bob, FI_INT64);
    check_datatype<uint64_t>(alice, bob, FI_UINT64);
    check_datatype<Int128>(alice, bob, FI_INT128);
    check_datatype<Uint128>(alice, bob, FI_UINT128);
    check_datatype<float, Family::real>(alice, bob, FI_FLOAT);
    check_datatype<double, Family::real>(alice, bob, FI_DOUBLE);
    check_datatype<long double, Family::real>(alice, bob, FI_LONG_DOUBLE);
    check_datatype<_Complex float, Family::complex>(alice, bob, FI_FLOAT_COMPLEX);
    check_datatype<_Complex double, Family::complex>(alice, bob, FI_DOUBLE_COMPLEX);
    check_datatype<_Complex long double, Family::complex>(alice, bob, FI_LONG_DOUBLE_COMPLEX);
}

SCENARIO(atomics, the_stated_count_works_and_one_more_is_refused, every_wire) {
    const Endpoint alice(atomic_delivered), bob(atomic);
    for (const auto &[form, op] : {std::pair{Form::plain, FI_ATOMIC_WRITE},
                                   {Form::fetch, FI_SUM},
                                   {Form::compare, FI_CSWAP}}) {
        AtomicCall call{FI_UINT32, op, form};
        size_t most = 0;
        ok(call.query(alice.ep(), most));
        require_le(most, 16 * mib);
        std::vector<uint32_t> targets(most + 1), results(most + 1, 9);
        const std::vector<uint32_t> operands(most + 1, 5), compares(most + 1);
        const Owned<fid_mr> mr = expose(bob, targets.data(), targets.size() * 4);
        const Place place{bob, fi_mr_key(mr)};

        call = {FI_UINT32, op, form, most + 1, operands.data(), compares.data(), results.data()};
        require_refused(call.attempt(alice, place, alice.queue().new_operation()));
        call.count = most;
        ok(call.run(alice, place).err);
        require(targets[0] == 5 && targets[most - 1] == 5 && targets[most] == 0,
                "all were changed");
        require_eq(results[most - 1], form == Form::plain ? 9 : 0);
    }
}

SCENARIO(atomics, vectors_and_injects_reach_the_target, every_wire) {
    using Four = std::array<uint64_t, 4>;
    const Endpoint alice(atomic_delivered), bob(atomic);
    Four target{}, operands{1, 2, 3, 4}, results{};
    const Owned<fid_mr> mr = expose(bob, &target, sizeof target);
    const auto halves = [](Four &four) {
        return std::array{fi_ioc{&four[3], 1}, fi_ioc{four.data(), 3}};
    };
    auto from = halves(operands), into = halves(results);
    fid_ep *const ep = alice.ep();
    const fi_addr_t to = alice.address_of(bob);
    const uint64_t key = fi_mr_key(mr);
    const auto run = [&](const auto &call) {
        Operation &context = alice.queue().new_operation();
        post([&] { return call(&context); });
        context.succeeds();
    };

    run([&](void *context) {
        return fi_atomicv(ep, from.data(), nullptr, 2, to, 0, key, FI_UINT64, FI_SUM, context);
    });
    require(target == Four{4, 1, 2, 3}, "the pieces are gathered");
    run([&](void *context) {
        return fi_fetch_atomicv(ep, from.data(), nullptr, 2, into.data(), nullptr, 2, to, 0, key,
                                FI_UINT64, FI_PROD, context);
    });
    require(results == operands && target == Four{16, 1, 4, 9}, "the results are scattered");
    Four expected{1, 0, 9, 16};
    const auto compare = halves(expected);
    run([&](void *context) {
        return fi_compare_atomicv(ep, from.data(), nullptr, 2, compare.data(), nullptr, 2,
                                  into.data(), nullptr, 2, to, 0, key, FI_UINT64, FI_CSWAP,
                                  context);
    });
    require(target == Four{4, 1, 4, 3}, "each element is compared with its own");

    const std::array<fi_rma_ioc, 2> ranges{{{8, 3, key}, {0, 1, key}}};
    const auto message = [&](fi_op op, void *context) {
        return fi_msg_atomic{from.data(), nullptr, 2, to, ranges.data(), 2, FI_UINT64, op, context};
    };
    run([&](void *context) {
        const fi_msg_atomic msg = message(FI_ATOMIC_WRITE, context);
        return fi_atomicmsg(ep, &msg, delivered);
    });
    require(target == Four{3, 4, 1, 2}, "each remote range takes its part");
    run([&](void *context) {
        const fi_msg_atomic msg = message(FI_SUM, context);
        return fi_fetch_atomicmsg(ep, &msg, into.data(), nullptr, 2, delivered);
    });
    require(results == operands && target == Four{6, 8, 2, 4}, "the ranges are fetched");
    expected = {2, 0, 0, 8};
    run([&](void *context) {
        const fi_msg_atomic msg = message(FI_CSWAP, context);
        return fi_compare_atomicmsg(ep, &msg, compare.data(), nullptr, 2, into.data(), nullptr, 2,
                                    delivered);
    });
    require(target == Four{6, 4, 1, 4}, "the ranges are compared");

    post(
        [&] { return fi_inject_atomic(ep, &operands, 4, to, 0, key, FI_UINT64, FI_ATOMIC_WRITE); });
    operands = {};
    wait_until([&] { return target == Four{1, 2, 3, 4}; }, "the inject");
}

SCENARIO(atomics, a_read_needs_no_operand_and_no_right_to_write, every_wire) {
    const Endpoint alice(atomic), bob(atomic);
    uint64_t target = 42, result = 0;
    const Owned<fid_mr> mr = expose(bob, &target, 8, FI_REMOTE_READ);
    const AtomicCall read{FI_UINT64, FI_ATOMIC_READ, Form::fetch, 1, nullptr, nullptr, &result};
    ok(read.run(alice, {bob, fi_mr_key(mr)}).err);
    require_eq(result, 42);
}

SCENARIO(atomics, a_wrong_key_range_or_permission_changes_nothing, every_wire) {
    const Endpoint alice(atomic_delivered), bob(atomic);
    std::array<uint64_t, 2> target{7, 7}, results{};
    const std::array<uint64_t, 2> operands{1, 1}, compares{7, 7};
    const Owned<fid_mr> open = expose(bob, &target, 16);
    const Owned<fid_mr> read_only = expose(bob, &target, 16, FI_REMOTE_READ);
    const Owned<fid_mr> write_only = expose(bob, &target, 16, FI_REMOTE_WRITE);
    for (const auto &[form, op] :
         {std::pair{Form::plain, FI_SUM}, {Form::fetch, FI_SUM}, {Form::compare, FI_CSWAP}}) {
        const AtomicCall call{FI_UINT64, op, form, 2, &operands, &compares, &results};
        for (const Place &place :
             {Place{bob, 99}, Place{bob, fi_mr_key(open), 8},
              Place{bob, fi_mr_key(open), ~uint64_t{7}}, Place{bob, fi_mr_key(read_only)}})
            require_eq(call.run(alice, place).err, FI_EACCES);
        if (form != Form::plain)
            require_eq(call.run(alice, {bob, fi_mr_key(write_only)}).err, FI_EACCES);
    }
    require(target == compares && results == std::array<uint64_t, 2>{}, "nothing has changed");
}

// The target has two domains on the one word, served by different threads.
SCENARIO(atomics, concurrent_additions_are_each_applied_once, every_wire) {
    constexpr uint64_t adders = 3, each = 400;
    Processes children;
    for (uint64_t index = 0; index < adders; ++index)
        children.emplace_back([](Link &parent) {
            const Endpoint self(atomic);
            const auto place = parent.get<Place>();
            std::vector<const Operation *> additions;
            for (uint64_t count = 0; count < each; ++count)
                additions.push_back(&fetch_add(self, place, 1));
            std::array<uint64_t, each> seen{};
            for (uint64_t count = 0; count < each; ++count)
                seen.at(count) = fetched(*additions[count]);
            parent.put(seen);
        });
    const Endpoint attended(atomic), neglected(atomic);
    neglected.queue().set_polled(false); // so that the service thread does its work
    uint64_t word = 0;
    const Owned<fid_mr> first = expose(attended, &word, 8), second = expose(neglected, &word, 8);
    for (uint64_t index = 0; index < adders; ++index)
        children[index].put(index == 0 ? Place{neglected, fi_mr_key(second)}
                                       : Place{attended, fi_mr_key(first)});

    std::vector<bool> taken(adders * each);
    for (const Process &child : children)
        for (const uint64_t value : child.get<std::array<uint64_t, each>>()) {
            require(!taken.at(value), "no two additions saw the same value");
            taken[value] = true;
        }
    require_eq(word, adders * each);
}

} // namespace
} // namespace softhfi::test
