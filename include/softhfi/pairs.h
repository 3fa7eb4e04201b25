/* The layout of a job for the accelerators' "pairs" kernel, which counts pairs of points on the
 * sphere by their separation, and for "pairs3d", which counts them in space. Submit it as
 * fi_softhfi_cxl(3) describes.
 *
 * A pair is in bin k if edge[k] <= (dx * dx + dy * dy) + dz * dz < edge[k + 1], where each
 * operation is rounded to a double. Every accelerator gives the same counts. */
#ifndef SOFTHFI_PAIRS_H
#define SOFTHFI_PAIRS_H

#include <stdint.h>

#define SOFTHFI_PAIRS_KERNEL "pairs"

#define SOFTHFI_PAIRS_MAX_POINTS (1ULL << 31) /* in one set */
#define SOFTHFI_PAIRS_MAX_BINS 10000
#define SOFTHFI_PAIRS_MAX_REGIONS 10000
#define SOFTHFI_PAIRS_MAX_CELLS (1 << 20) /* bins times regions */

/* The work comes in this many slices, which jobs may share out. Over slices that cover it once, the
 * results add up to the whole. Only "reference" accelerators slice it differently from the rest. */
#define SOFTHFI_PAIRS_SLICES 4096

/* An accelerator keeps a set whose key is not 0, and does not read it again for a later job with
 * that key. It keeps this many sets: a new one replaces the set whose key is equal to its own
 * modulo this number. */
#define SOFTHFI_PAIRS_PLACES 4

/* A job has all of these buffers, in this order. Those that it does not use are empty. */
enum softhfi_pairs_buffer {
    SOFTHFI_PAIRS_EDGES,     /* doubles: rising squared chords; the last may be infinite */
    SOFTHFI_PAIRS_RESULT,    /* (1 + 2 * regions) rows of struct softhfi_pairs_bin */
    SOFTHFI_PAIRS_POINTS_A,  /* x, y and z of each, as doubles; the square is 1 within 1e-14 */
    SOFTHFI_PAIRS_WEIGHTS_A, /* a double for each point; empty for 1 */
    SOFTHFI_PAIRS_REGIONS_A, /* a uint16_t for each point; empty for 0 */
    SOFTHFI_PAIRS_POINTS_B,
    SOFTHFI_PAIRS_WEIGHTS_B,
    SOFTHFI_PAIRS_REGIONS_B,
    SOFTHFI_PAIRS_BUFFERS
};

/* Parameters that a job leaves off the end are 0. */
enum softhfi_pairs_parameter {
    SOFTHFI_PAIRS_FLAGS,
    SOFTHFI_PAIRS_REGION_COUNT, /* more than any point's region; 0 for totals alone */
    SOFTHFI_PAIRS_FIRST_SLICE,
    SOFTHFI_PAIRS_SLICE_COUNT, /* 0: all that follow */
    SOFTHFI_PAIRS_KEY_A,
    SOFTHFI_PAIRS_KEY_B,
    SOFTHFI_PAIRS_FIRST_CPU, /* with SOFTHFI_PAIRS_PIN; counts the accelerator's CPUs from 0 */
    SOFTHFI_PAIRS_PARAMETERS
};

#define SOFTHFI_PAIRS_CROSS (1ULL << 0)  /* pairs between A and B, not each pair within A once */
#define SOFTHFI_PAIRS_ANGLES (1ULL << 1) /* sum the angles too, which means visiting every pair */
#define SOFTHFI_PAIRS_PIN (1ULL << 2)    /* pin the threads to consecutive CPUs */

/* Row 0 has every pair. Row 1 + 2r has those with both points in region r, and row 2 + 2r those
 * with just one. */
struct softhfi_pairs_bin {
    uint64_t pairs;
    double weight; /* the sum of the products of their weights */
    double angle;  /* the sum of their angles in radians, or 0 */
};

/* A job for this kernel is laid out as above, with two more buffers and two more parameters. Its
 * points are positions, its edges are lengths of s or rp, and it takes no SOFTHFI_PAIRS_ANGLES.
 * Each row of its result has the bins of the second axis for the first bin of s or rp, then for the
 * next. tpacf(3) gives the arithmetic that decides a pair's bin. Each kernel keeps sets of its own.
 */
#define SOFTHFI_PAIRS3D_KERNEL "pairs3d"

#define SOFTHFI_PAIRS3D_MAX_BINS 1000000  /* in all; an axis has SOFTHFI_PAIRS_MAX_BINS at most */
#define SOFTHFI_PAIRS3D_MAX_CELLS 5000000 /* bins times regions */

enum softhfi_pairs3d_buffer {
    SOFTHFI_PAIRS3D_EDGES2 = SOFTHFI_PAIRS_BUFFERS, /* doubles: of mu or pi; empty in mode s */
    SOFTHFI_PAIRS3D_BOX, /* three doubles: the sides of a periodic box; empty for open space */
    SOFTHFI_PAIRS3D_BUFFERS
};

enum softhfi_pairs3d_parameter {
    SOFTHFI_PAIRS3D_MODE = SOFTHFI_PAIRS_PARAMETERS,
    SOFTHFI_PAIRS3D_LINE_OF_SIGHT, /* ignored in mode s */
    SOFTHFI_PAIRS3D_PARAMETERS
};

enum softhfi_pairs3d_mode { SOFTHFI_PAIRS3D_S, SOFTHFI_PAIRS3D_SMU, SOFTHFI_PAIRS3D_RPPI };

enum softhfi_pairs3d_line_of_sight {
    SOFTHFI_PAIRS3D_X,
    SOFTHFI_PAIRS3D_Y,
    SOFTHFI_PAIRS3D_Z,
    SOFTHFI_PAIRS3D_MIDPOINT /* from the origin to the middle of each pair; not in a box */
};

#endif
