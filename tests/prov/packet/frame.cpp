#include "tests/prov/psm/rig.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::packet;
using test::Buffer;

namespace {

Damage damage_of(const Buffer &bytes) {
    Bytes rest = bytes;
    Header header{};
    Bytes payload;
    return unseal(rest, header, payload);
}

uint32_t bitwise_crc32(Bytes bytes) {
    uint32_t crc = ~0U;
    for (const std::byte byte : bytes) {
        crc ^= static_cast<uint32_t>(byte);
        for (int bit = 0; bit < 8; ++bit)
            crc = crc >> 1 ^ ((crc & 1) != 0 ? 0xEDB88320 : 0);
    }
    return ~crc;
}

} // namespace

Test(header, fields_lie_where_the_hardware_has_them) {
    Header header{};
    header.set<lrh::NextHeader>(lrh::bth_follows);
    header.set<lrh::Dlid>(2);
    header.set<lrh::Slid>(1);
    header.set_payload_size(0);
    header.set_opcode(Opcode::tiny);
    header.set<bth::PKey>(0x8001);
    header.set<bth::Prefix>(bth::kdeth_follows);
    header.set<bth::Context>(3);
    header.set<bth::AckRequest>(1);
    header.set<bth::Psn>(5);
    header.set<kdeth::Version>(kdeth::version);
    header.set<kdeth::JKey>(0x1234);
    const std::array<uint8_t, 28> expected{
        0x00, 0x02, 0x00, 0x02, 0x00, 0x0F, 0x00, 0x01, 0xC1, 0x00, 0x80, 0x01, 0x00, 0x80,
        0x00, 0x03, 0x80, 0x00, 0x00, 0x05, 0x00, 0x00, 0x00, 0x40, 0x34, 0x12, 0x00, 0x00};
    cr_expect_arr_eq(&header, expected.data(), expected.size());
}

Test(frame, the_icrc_is_ethernets_crc_with_the_mutable_fields_as_ones) {
    for (const size_t size :
         {0U, 1U, 2U, 3U, 4U, 511U, 512U, 513U, 639U, 640U, 1000U, 8191U, 8192U}) {
        Buffer bytes = test::sealed({{1, 2, 3, 4, 5, 6, 7}}, test::patterned(size, size));
        cr_assert_eq(bytes.size(), overhead_bytes + (size + 3) / 4 * 4);
        bytes[0] |= std::byte{0xF0};
        bytes[12] = std::byte{0xFF};
        const uint32_t crc = bitwise_crc32(Bytes(bytes).first(bytes.size() - icrc_bytes));
        cr_expect_arr_eq(&bytes[bytes.size() - icrc_bytes], &crc, icrc_bytes);
    }
}

Test(frame, every_flipped_bit_is_caught_but_those_that_switches_change) {
    const Buffer whole = test::sealed({{1, 2, 3, 4, 5, 6, 7}}, test::patterned(41, 1));
    for (size_t bit = 0; bit < whole.size() * 8; ++bit) {
        Buffer bytes = whole;
        bytes[bit / 8] ^= std::byte{1} << bit % 8;
        cr_expect_eq(damage_of(bytes) == Damage::none, bit / 8 == 12 || (bit >= 4 && bit < 8),
                     "bit %zu", bit);
    }
    for (size_t size = 0; size < whole.size(); ++size)
        cr_expect(damage_of({whole.begin(), whole.begin() + static_cast<ptrdiff_t>(size)}) ==
                  Damage::cut_short);
}

Test(frame, a_wrong_hcrc_is_caught_under_a_right_icrc) {
    Buffer bytes = test::sealed({});
    bytes[0] |= std::byte{0xF0};
    bytes[12] = std::byte{0xFF};
    bytes[26] ^= std::byte{1};
    const uint32_t crc = bitwise_crc32(Bytes(bytes).first(header_bytes));
    std::memcpy(&bytes[header_bytes], &crc, sizeof crc);
    cr_expect(damage_of(bytes) == Damage::hcrc);
}
