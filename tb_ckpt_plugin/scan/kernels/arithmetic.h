/* The kernels. plain.py defines their results, and results.py the layout of the structs.
 *
 * Values are decoded one tile at a time, on the stack, so that every dtype shares the same
 * arithmetic, which is in tiles.h. Sums are kept in separate lanes, which lets a compiler vectorise
 * them without reordering additions. Every instruction set therefore gives the same bits.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Inlining lets a caller compile all of this for the instruction set that it targets. */
#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif

#define TILE 2048
/* They fill one of AVX-512's registers with floats. No loop keeps more than three sums, as those
 * take 12 of AVX2's 16 registers. */
#define LANES 16
/* Incrementing is the slow part of binning. With up to this many slots, two values share one. */
#define PAIRED_SLOTS 66
/* GCC would unroll the whole loop first, and then fail to vectorise it. */
#if defined(__GNUC__) && !defined(__clang__)
#define EACH_LANE _Pragma("GCC unroll 4") for (int lane = 0; lane < LANES; lane++)
#else
#define EACH_LANE for (int lane = 0; lane < LANES; lane++)
#endif

/* Squares of magnitudes outside this range may overflow or lose precision. */
#define TINY 1e-100
#define HUGE_FLOAT 1e100
/* A double may round a larger integer, or the difference of two. */
#define HUGE_INTEGER 4503599627370496.0

typedef struct {
    const char *data;
    /* NumPy's character for the dtype, 'E' for bfloat16, or 'T' for one byte and a table. */
    int code;
    double table[256];
} Source;

typedef struct {
    double min, max, mean, std, l2;
    int64_t zeros, nans, infs, first_non_finite;
} Moments;

typedef struct {
    int64_t changed, beyond, non_finite;
    double l2_a, l2_b, l2_delta, cosine, max_abs;
    int64_t a_has_non_finite, b_has_non_finite, position;
} Differences;

INLINE float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE float float_from_half(uint32_t half) {
    /* Selecting with masks vectorises, and avoids arithmetic on subnormals, which is slow. */
    uint32_t magnitude = half & 0x7fff, small;
    uint32_t is_small = 0u - (magnitude < 0x0400), is_special = 0u - (magnitude >= 0x7c00);
    uint32_t normal = ((magnitude << 13) + (112u << 23)) | (is_special & 0x7f800000);
    float subnormal = (float)(int32_t)magnitude / (1 << 24);
    memcpy(&small, &subnormal, sizeof small);
    return float_from_bits((small & is_small) | (normal & ~is_small) | (half & 0x8000) << 16);
}

INLINE int is_safe(const Source *source, double magnitude) {
    int is_integer = source->code == 'q' || source->code == 'Q';
    return magnitude > TINY && magnitude < (is_integer ? HUGE_INTEGER : HUGE_FLOAT);
}

/* A norm of zero is exact, unless the squares of tiny doubles vanished. */
INLINE int is_safe_norm(const Source *source, double norm) {
    return is_safe(source, norm) || (norm == 0 && source->code != 'd');
}

#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define SUM(a, b) ((a) + (b))

/* Leaves the result in the first lane. Halving takes a few vector instructions. */
#define FOLD_LANES(lanes, COMBINE)                                                                 \
    for (int half = LANES / 2; half > 0; half /= 2)                                                \
        for (int i = 0; i < half; i++) lanes[i] = COMBINE(lanes[i], lanes[i + half])

INLINE double sum_of_lanes(double *lanes) {
    FOLD_LANES(lanes, SUM);
    return lanes[0];
}

/* The sums are of the values' differences from a pivot. */
typedef struct {
    double sum, squares;
} TileSums;

/* `least` is the smallest magnitude. */
typedef struct {
    double min, max, least;
} TileRange;

/* The sums of the squares of each side, and of their differences. */
typedef struct {
    double aa, bb, dd;
} TileSquares;

/* `largest` is the largest distance, as the tile's type rounds it. */
typedef struct {
    double largest;
    int32_t unequal;
} TileChanges;

INLINE int tile_length(ptrdiff_t start, ptrdiff_t stop) {
    return stop - start < TILE ? (int)(stop - start) : TILE;
}

/* Whether a float holds every value of the type exactly. */
INLINE int fits_float(const Source *source) { return strchr("feEhHT", source->code) != NULL; }

#define REAL float
#define REAL_CODE 'f'
#define ABSOLUTE fabsf
#define MOST_SLICES (1 << 24)
#define OF(name) name##_of_floats
#include "tiles.h"

#define REAL double
#define REAL_CODE 'd'
#define ABSOLUTE fabs
#define MOST_SLICES INT32_MAX
#define OF(name) name##_of_doubles
#include "tiles.h"

/* ---- Copying a transposed matrix */

#define SQUARE 16
/* Rows a power of two apart evict each other from the cache, so a square whose columns are
 * contiguous is turned on the stack, and each cache line is touched once. */
#define COPY_SQUARE(type)                                                                          \
    if (row_stride == itemsize && bottom - top == SQUARE && right - left == SQUARE) {              \
        type before[SQUARE][SQUARE], after[SQUARE][SQUARE];                                        \
        for (int j = 0; j < SQUARE; j++)                                                           \
            memcpy(before[j], in + top * itemsize + (left + j) * column_stride, sizeof *before);   \
        for (int i = 0; i < SQUARE; i++)                                                           \
            for (int j = 0; j < SQUARE; j++) after[i][j] = before[j][i];                           \
        for (int i = 0; i < SQUARE; i++)                                                           \
            memcpy(out + ((top + i) * columns + left) * itemsize, after[i], sizeof *after);        \
        break;                                                                                     \
    }                                                                                              \
    for (ptrdiff_t i = top; i < bottom; i++)                                                       \
        for (ptrdiff_t j = left; j < right; j++)                                                   \
            memcpy(out + (i * columns + j) * itemsize, in + i * row_stride + j * column_stride,    \
                   sizeof(type));                                                                  \
    break

INLINE void copy_matrix(const char *restrict in, ptrdiff_t rows, ptrdiff_t columns,
                        ptrdiff_t row_stride, ptrdiff_t column_stride, ptrdiff_t itemsize,
                        char *restrict out) {
    for (ptrdiff_t left = 0; left < columns; left += SQUARE) {
        ptrdiff_t right = left + SQUARE < columns ? left + SQUARE : columns;
        for (ptrdiff_t top = 0; top < rows; top += SQUARE) {
            ptrdiff_t bottom = top + SQUARE < rows ? top + SQUARE : rows;
            switch (itemsize) {
            case 1: COPY_SQUARE(uint8_t);
            case 2: COPY_SQUARE(uint16_t);
            case 4: COPY_SQUARE(uint32_t);
            default: COPY_SQUARE(uint64_t);
            }
        }
    }
}
