#pragma once

namespace softhfi::pairs {

// One work item bins the pairs of two leaves, into slots of its own. The structures mirror Leaf,
// Sum and the OpenCL engine's Item.
constexpr const char *opencl_source = R"(
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

typedef struct { double x[32], y[32], z[32]; } Leaf;
typedef struct { ulong pairs; double weight, angle; } Sum;
typedef struct { uint own, other, other_points, first_slot, last_slot, first_sum; } Item;
enum { SAME = 1, OWN_WEIGHTS = 2, OTHER_WEIGHTS = 4, ANGLES = 8 };

double4 squared_chords(global const Leaf *a, uint i, global const Leaf *b, uint quad) {
    const double4 x = a->x[i] - vload4(quad, b->x);
    const double4 y = a->y[i] - vload4(quad, b->y);
    const double4 z = a->z[i] - vload4(quad, b->z);
    return (x * x + y * y) + z * z;
}

Sum total(long4 pairs, double4 weight) {
    const Sum sum = {pairs.x + pairs.y + pairs.z + pairs.w,
                     weight.x + weight.y + weight.z + weight.w, 0};
    return sum;
}

kernel void bin_leaves(global const Item *items, uint item_count, uint flags,
                       global const double *edges, uint edge_count,
                       global const Leaf *own_leaves, global const double *own_weights,
                       global const Leaf *other_leaves, global const double *other_weights,
                       global Sum *all_sums) {
    if (get_global_id(0) >= item_count)
        return;
    const Item item = items[get_global_id(0)];
    global const Leaf *own = own_leaves + item.own;
    global const Leaf *other = other_leaves + item.other;
    global Sum *sums = all_sums + item.first_sum;
    const bool self = (flags & SAME) && item.own == item.other;
    const double limit = edges[edge_count - 1]; // idle lanes are beyond it

    // Most leaves straddle one edge, and their two sums stay in registers.
    const bool two_slots = item.last_slot == item.first_slot + 1 && !self && !(flags & ANGLES);
    const double edge = edges[item.first_slot];
    long4 low_pairs = 0, high_pairs = 0;
    double4 low_weight = 0, high_weight = 0;
    for (uint slot = 0; slot <= item.last_slot - item.first_slot; ++slot)
        sums[slot] = total(0, 0);

    for (uint i = 0; i < item.other_points; ++i) {
        const double weight = flags & OTHER_WEIGHTS ? other_weights[32 * (size_t)item.other + i] : 1;
        for (uint quad = 0; quad < 8; ++quad) {
            const double4 squared = squared_chords(other, i, own, quad);
            double4 weights = weight;
            if (flags & OWN_WEIGHTS)
                weights *= vload4(8 * (size_t)item.own + quad, own_weights);
            if (two_slots) {
                const long4 low = squared < edge;
                const long4 high = ~low & (squared < limit);
                low_pairs -= low;
                high_pairs -= high;
                low_weight += as_double4(as_long4(weights) & low);
                high_weight += as_double4(as_long4(weights) & high);
                continue;
            }
            const double lane_squared[4] = {squared.x, squared.y, squared.z, squared.w};
            const double lane_weight[4] = {weights.x, weights.y, weights.z, weights.w};
            for (uint lane = 0; lane < 4; ++lane) {
                if (lane_squared[lane] >= limit || (self && 4 * quad + lane >= i))
                    continue;
                uint slot = item.first_slot;
                for (uint left = item.last_slot - slot + 1; left > 1; left -= left / 2)
                    slot += lane_squared[lane] >= edges[slot + left / 2 - 1] ? left / 2 : 0;
                global Sum *sum = sums + (slot - item.first_slot);
                sum->pairs += 1;
                sum->weight += lane_weight[lane];
                if (flags & ANGLES)
                    sum->angle += 2 * asin(fmin(1.0, sqrt(lane_squared[lane]) / 2));
            }
        }
    }
    if (two_slots) {
        sums[0] = total(low_pairs, low_weight);
        sums[1] = total(high_pairs, high_weight);
    }
}
)";

} // namespace softhfi::pairs
