#include "prov/cxl/link/protocol.hpp"

#include "prov/base/error.hpp"

#include <cstring>
#include <span>

namespace softhfi::cxl {
namespace {

struct Name {
    unsigned code;
    const char *text;
};

constexpr auto request_names = std::to_array<Name>({
    {0x01, "RdCurr"},
    {0x02, "RdOwn"},
    {0x03, "RdShared"},
    {0x04, "RdAny"},
    {0x05, "RdOwnNoData"},
    {0x06, "ItoMWr"},
    {0x07, "MemWr"},
    {0x08, "CLFlush"},
    {0x09, "CleanEvict"},
    {0x0A, "DirtyEvict"},
    {0x0B, "CleanEvictNoData"},
    {0x0C, "WOWrInv"},
    {0x0D, "WOWrInvF"},
    {0x0E, "WrInv"},
    {0x10, "CacheFlushed"},
});
constexpr auto response_names = std::to_array<Name>({
    {1, "WritePull"},
    {4, "GO"},
    {5, "GO_WritePull"},
    {6, "ExtCmp"},
    {8, "GO_WritePull_Drop"},
    {13, "Fast_GO_WritePull"},
    {15, "GO_ERR_WritePull"},
});
constexpr auto snoop_response_names = std::to_array<Name>({
    {0x01, "RspSHitSE"},
    {0x04, "RspIHitI"},
    {0x05, "RspIHitSE"},
    {0x06, "RspVHitV"},
    {0x07, "RspSFwdM"},
    {0x0F, "RspIFwdM"},
    {0x16, "RspVFwdV"},
});
constexpr auto go_names = std::to_array<Name>({{1, "S"}, {2, "E"}, {3, "I"}, {4, "Err"}, {6, "M"}});
constexpr auto snoop_names = std::to_array<Name>({{1, "SnpData"}, {2, "SnpInv"}, {3, "SnpCur"}});
constexpr auto h2d_data_names = std::to_array<Name>({{0, "h2d_data"}});
constexpr auto d2h_data_names = std::to_array<Name>({{0, "d2h_data"}});
// CXL.cache has a MemWr too, so those of CXL.mem carry their direction.
constexpr auto m2s_names = std::to_array<Name>(
    {{0, "M2S_MemInv"}, {1, "M2S_MemRd"}, {3, "M2S_MemRdFwd"}, {4, "M2S_MemWrFwd"}});
constexpr auto rwd_names = std::to_array<Name>({{1, "M2S_MemWr"}, {2, "M2S_MemWrPtl"}});
constexpr auto ndr_names =
    std::to_array<Name>({{0, "S2M_Cmp"}, {1, "S2M_Cmp-S"}, {2, "S2M_Cmp-E"}});
constexpr auto drs_names = std::to_array<Name>({{0, "S2M_MemData"}});

struct ChannelNames {
    const char *channel;
    std::span<const Name> opcodes;
};

const ChannelNames &names_of(Direction direction, Channel channel) noexcept {
    static constexpr std::array<ChannelNames, channel_count> h2d{{{"H2D-Rsp", response_names},
                                                                  {"H2D-Data", h2d_data_names},
                                                                  {"M2S-Req", m2s_names},
                                                                  {"M2S-RwD", rwd_names},
                                                                  {"H2D-Req", snoop_names}}};
    static constexpr std::array<ChannelNames, channel_count> d2h{{{"D2H-Rsp", snoop_response_names},
                                                                  {"D2H-Data", d2h_data_names},
                                                                  {"S2M-NDR", ndr_names},
                                                                  {"S2M-DRS", drs_names},
                                                                  {"D2H-Req", request_names}}};
    return (direction == Direction::h2d ? h2d : d2h)[static_cast<size_t>(channel)];
}

const char *look_up(std::span<const Name> names, unsigned code, const char *otherwise) noexcept {
    const auto found = std::ranges::find(names, code, &Name::code);
    return found == names.end() ? otherwise : found->text;
}

} // namespace

Payload Payload::of(Piece piece, const std::byte *from) noexcept {
    Payload payload{{},
                    piece.whole() ? all_bytes : ((uint64_t{1} << piece.size) - 1) << piece.offset};
    if (piece.whole())
        std::memcpy(payload.bytes.data(), from, line_bytes);
    else
        std::copy_n(from, piece.size, payload.bytes.data() + piece.offset);
    return payload;
}

void Data::write_to(std::byte *line) const noexcept {
    if (enables == all_bytes) {
        std::memcpy(line, bytes, line_bytes);
        return;
    }
    for (size_t at = 0; at < line_bytes; ++at)
        if (((enables >> at) & 1) != 0)
            line[at] = bytes[at];
}

void protocol_error(const char *what) {
    throw Error(EPROTO, what);
}

const char *channel_name(Direction direction, Channel channel) noexcept {
    return names_of(direction, channel).channel;
}

const char *opcode_name(Direction direction, Channel channel, unsigned opcode) noexcept {
    return look_up(names_of(direction, channel).opcodes, opcode, nullptr);
}

std::string message_name(Direction direction, Message message) {
    if (direction == Direction::h2d && message.channel() == Channel::response &&
        message.opcode<Response>() == Response::go)
        return std::string("GO-") + look_up(go_names, message.extra(), "?");
    return look_up(names_of(direction, message.channel()).opcodes, message.opcode(), "?");
}

} // namespace softhfi::cxl
