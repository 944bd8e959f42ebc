/* The kernels. plain.py defines their results, and results.py the layout of the structs.
 *
 * Values are decoded to doubles one tile at a time, on the stack, so that every dtype shares the
 * same arithmetic. Sums are kept in separate lanes, which lets a compiler vectorise them without
 * reordering additions. Every instruction set therefore gives the same bits.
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
#define LANES 16
/* GCC would unroll the whole loop first, and then fail to vectorise it. */
#if defined(__GNUC__) && !defined(__clang__)
#define EACH_LANE _Pragma("GCC unroll 8") for (int lane = 0; lane < LANES; lane++)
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

/* memcpy allows any alignment. */
#define DECODE(type, expression)                                                                   \
    for (int i = 0; i < count; i++) {                                                              \
        type stored;                                                                               \
        memcpy(&stored, data + (start + i) * (ptrdiff_t)sizeof stored, sizeof stored);             \
        tile[i] = (double)(expression);                                                            \
    }                                                                                              \
    break

/* Decodes the tile that begins at `start` and ends by `stop`, and returns its length. */
INLINE int decode(const Source *source, ptrdiff_t start, ptrdiff_t stop,
                  double *restrict tile) {
    const char *data = source->data;
    int count = stop - start < TILE ? (int)(stop - start) : TILE;
    switch (source->code) {
    case 'f': DECODE(float, stored);
    case 'd': DECODE(double, stored);
    case 'e': DECODE(uint16_t, float_from_half(stored));
    case 'E': DECODE(uint16_t, float_from_bits((uint32_t)stored << 16));
    case 'h': DECODE(int16_t, stored);
    case 'H': DECODE(uint16_t, stored);
    case 'i': DECODE(int32_t, stored);
    case 'I': DECODE(uint32_t, stored);
    case 'q': DECODE(int64_t, stored);
    case 'Q': DECODE(uint64_t, stored);
    default: DECODE(uint8_t, source->table[stored]);
    }
    return count;
}

/* Fills the tile up to a whole number of lanes. */
INLINE void pad(double *tile, int count, double value) {
    for (; count % LANES; count++) tile[count] = value;
}

INLINE double larger(double a, double b) { return a > b ? a : b; }
INLINE double smaller(double a, double b) { return a < b ? a : b; }

INLINE int is_safe(const Source *source, double magnitude) {
    int is_integer = source->code == 'q' || source->code == 'Q';
    return magnitude > TINY && magnitude < (is_integer ? HUGE_INTEGER : HUGE_FLOAT);
}

/* ---- Moments */

/* All but `min` and `max` are of the values' differences from a pivot. */
typedef struct {
    double min, max, sum, squares, least_square;
} TileSums;

INLINE TileSums merge_sums(TileSums a, TileSums b) {
    TileSums both = {smaller(a.min, b.min), larger(a.max, b.max), a.sum + b.sum,
                     a.squares + b.squares, smaller(a.least_square, b.least_square)};
    return both;
}

INLINE TileSums sum_tile(const double *tile, int count, double pivot) {
    TileSums total = {INFINITY, -INFINITY, 0, 0, INFINITY};
    const double *x = tile;
    if (count >= LANES) {
        double low[LANES], high[LANES], least[LANES], sum[LANES] = {0}, squares[LANES] = {0};
        EACH_LANE {
            low[lane] = least[lane] = INFINITY;
            high[lane] = -INFINITY;
        }
        for (; x <= tile + (count - LANES); x += LANES) {
            EACH_LANE {
                double offset = x[lane] - pivot, square = offset * offset;
                low[lane] = smaller(low[lane], x[lane]);
                high[lane] = larger(high[lane], x[lane]);
                sum[lane] += offset;
                squares[lane] += square;
                least[lane] = smaller(least[lane], square);
            }
        }
        EACH_LANE {
            TileSums one = {low[lane], high[lane], sum[lane], squares[lane], least[lane]};
            total = merge_sums(total, one);
        }
    }
    for (; x < tile + count; x++) {
        double offset = *x - pivot;
        TileSums one = {*x, *x, offset, offset * offset, offset * offset};
        total = merge_sums(total, one);
    }
    return total;
}

INLINE int64_t count_zeros(const double *tile, int count) {
    int64_t zeros = 0;
    for (int i = 0; i < count; i++) zeros += tile[i] == 0;
    return zeros;
}

/* Counts and removes NaN and Inf, and returns how many values are left. */
INLINE int drop_non_finite(double *tile, int count, ptrdiff_t position, Moments *out) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (isfinite(tile[i])) {
            tile[kept++] = tile[i];
            continue;
        }
        if (!out->nans && !out->infs) out->first_non_finite = position + i;
        if (isnan(tile[i])) out->nans++;
        else out->infs++;
    }
    return kept;
}

/* Declines values that are too large or too small, by giving NaN as `l2`. */
INLINE Moments moments(const Source *source, ptrdiff_t start, ptrdiff_t stop) {
    Moments out = {INFINITY, -INFINITY, 0, 0, 0, 0, 0, 0, 0};
    double tile[TILE], seen = 0, spread = 0, squares = 0;
    for (ptrdiff_t at = start; at < stop; at += TILE) {
        int count = decode(source, at, stop, tile);
        TileSums sums = sum_tile(tile, count, 0);
        if (!isfinite(sums.sum)) {
            if (!(count = drop_non_finite(tile, count, at - start, &out))) continue;
            sums = sum_tile(tile, count, 0);
        }
        if (sums.least_square == 0) out.zeros += count_zeros(tile, count);
        squares += sums.squares;
        /* Values that lie far from zero are summed again, or their variance would cancel. */
        double pivot = sums.sum * sums.sum > 0.999 * count * sums.squares ? tile[0] : 0;
        if (pivot != 0) sums = sum_tile(tile, count, pivot);
        /* Chan's formula merges the tile's mean and squared deviations with those so far. */
        double share = count / (seen + count), shift = (pivot - out.mean) + sums.sum / count;
        spread += sums.squares - sums.sum * sums.sum / count + shift * shift * seen * share;
        out.mean += shift * share;
        out.min = smaller(out.min, sums.min);
        out.max = larger(out.max, sums.max);
        seen += count;
    }
    if (seen > 0) {
        double magnitude = larger(-out.min, out.max);
        out.std = sqrt(larger(spread, 0) / seen);
        out.l2 = magnitude == 0 || is_safe(source, magnitude) ? sqrt(squares) : NAN;
    }
    return out;
}

/* ---- Differences */

typedef struct {
    double aa, bb, ab, dd, largest, changed;
} TileProducts;

INLINE TileProducts multiply_tiles(const double *a, const double *b, int count) {
    double aa[LANES] = {0}, bb[LANES] = {0}, ab[LANES] = {0}, dd[LANES] = {0};
    double largest[LANES] = {0}, changed[LANES] = {0};
    for (const double *x = a, *y = b; x < a + count; x += LANES, y += LANES) {
        EACH_LANE {
            double distance = fabs(y[lane] - x[lane]);
            aa[lane] += x[lane] * x[lane];
            bb[lane] += y[lane] * y[lane];
            ab[lane] += x[lane] * y[lane];
            dd[lane] += distance * distance;
            largest[lane] = larger(largest[lane], distance);
            changed[lane] += distance != 0 ? 1.0 : 0.0;
        }
    }
    TileProducts total = {0, 0, 0, 0, 0, 0};
    EACH_LANE {
        total.aa += aa[lane];
        total.bb += bb[lane];
        total.ab += ab[lane];
        total.dd += dd[lane];
        total.largest = larger(total.largest, largest[lane]);
        total.changed += changed[lane];
    }
    return total;
}

/* Counts the positions at which either side is NaN or Inf, and sets both sides to zero there. */
INLINE void clear_non_finite(double *a, double *b, int count, Differences *out) {
    for (int i = 0; i < count; i++) {
        if (isfinite(a[i]) && isfinite(b[i])) continue;
        int nan_a = isnan(a[i]) != 0, nan_b = isnan(b[i]) != 0, unequal = a[i] != b[i];
        int changed = unequal && !(nan_a && nan_b);
        out->non_finite++;
        out->changed += changed;
        out->beyond += changed;
        out->a_has_non_finite |= nan_a || (isinf(a[i]) && unequal && !nan_b);
        out->b_has_non_finite |= nan_b || (isinf(b[i]) && unequal && !nan_a);
        a[i] = b[i] = 0;
    }
}

INLINE int64_t count_beyond(const double *a, const double *b, int count, double rtol,
                            double atol) {
    int64_t beyond = 0;
    for (int i = 0; i < count; i++) beyond += fabs(b[i] - a[i]) > atol + rtol * fabs(a[i]);
    return beyond;
}

/* A norm of zero is exact, unless the squares of tiny doubles vanished. */
INLINE int is_safe_norm(const Source *source, double norm) {
    return is_safe(source, norm) || (norm == 0 && source->code != 'd');
}

/* Declines values that are too large or too small, by giving NaN as `l2_a`. */
INLINE Differences differences(const Source *source_a, const Source *source_b,
                               ptrdiff_t start, ptrdiff_t stop, double rtol, double atol) {
    Differences out = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    double a[TILE], b[TILE], aa = 0, bb = 0, ab = 0, dd = 0;
    for (ptrdiff_t at = start; at < stop; at += TILE) {
        int count = decode(source_a, at, stop, a);
        decode(source_b, at, stop, b);
        pad(a, count, 0);
        pad(b, count, 0);
        TileProducts sums = multiply_tiles(a, b, count);
        if (!isfinite(sums.dd)) {
            clear_non_finite(a, b, count, &out);
            sums = multiply_tiles(a, b, count);
        }
        aa += sums.aa;
        bb += sums.bb;
        ab += sums.ab;
        dd += sums.dd;
        out.changed += (int64_t)sums.changed;
        int is_exact = rtol == 0 && atol == 0;
        out.beyond += is_exact ? (int64_t)sums.changed : count_beyond(a, b, count, rtol, atol);
        if (sums.largest > out.max_abs) {
            int i = 0;
            while (i < count - 1 && fabs(b[i] - a[i]) != sums.largest) i++;
            out.max_abs = sums.largest;
            out.position = at - start + i;
        }
    }
    out.l2_a = sqrt(aa);
    out.l2_b = sqrt(bb);
    out.l2_delta = sqrt(dd);
    out.cosine = aa > 0 && bb > 0 ? ab / out.l2_a / out.l2_b : NAN;
    int is_vanishing = out.max_abs > 0 && out.max_abs < TINY;
    if (is_vanishing || !is_safe_norm(source_a, out.l2_a) || !is_safe_norm(source_b, out.l2_b))
        out.l2_a = NAN;
    return out;
}

/* ---- Histograms */

/* Each bin is cut into 2**shift slices, and each edge lies in the middle of a slice. A value in
 * any other slice is binned by arithmetic alone, which is exact because `slice_of` never decreases
 * as a value grows. */
typedef struct {
    double low, scale, last;
    int shift;
} Slices;

INLINE int32_t slice_of(const Slices *slices, double value) {
    return (int32_t)smaller(larger((value - slices->low) * slices->scale + 0.5, 0), slices->last);
}

/* Finds the finest slices that suit the edges as they were rounded, or returns 0. */
INLINE int choose_slices(const double *edges, int32_t bins, Slices *slices) {
    for (int shift = 16; shift >= 0; shift -= 2) {
        if (bins > INT32_MAX >> shift) continue;
        Slices tried = {edges[0], (bins << shift) / (edges[bins] - edges[0]), bins << shift, shift};
        int32_t edge = 0;
        while (edge <= bins && slice_of(&tried, edges[edge]) == edge << shift) edge++;
        *slices = tried;
        if (edge > bins) return 1;
    }
    return 0;
}

/* For each value, how many edges are no greater. NaN gets 0. */
INLINE void find_slots(const double *tile, int count, const double *edges, Slices slices,
                       int32_t *restrict slots) {
    int32_t mask = (1 << slices.shift) - 1, closest = mask;
    for (int i = 0; i < count; i++) {
        int32_t slice = slice_of(&slices, tile[i]);
        closest = (slice & mask) < closest ? slice & mask : closest;
        slots[i] = (slice >> slices.shift) + 1;
    }
    if (closest == 0)
        for (int i = 0; i < count; i++) slots[i] -= !(tile[i] >= edges[slots[i] - 1]);
}

/* Incrementing is the slow part. With up to this many slots, two values share one increment. */
#define PAIRED_SLOTS 66

/* Adds to `counts`, which are for the values below the first edge, the bins, and the values from
 * the last edge on. Returns 0 for edges that are too close for arithmetic to tell apart. */
INLINE int count_bins(const Source *source, ptrdiff_t size, const double *edges,
                      int32_t bins, int64_t *restrict counts) {
    double tile[TILE];
    int32_t slots[TILE], width = bins + 2;
    int64_t pairs[PAIRED_SLOTS * PAIRED_SLOTS] = {0};
    Slices slices;
    if (!choose_slices(edges, bins, &slices)) return 0;
    for (ptrdiff_t at = 0; at < size; at += TILE) {
        int count = decode(source, at, size, tile);
        find_slots(tile, count, edges, slices, slots);
        if (width <= PAIRED_SLOTS && count == TILE) {
            for (int i = 0; i < TILE / 2; i++) slots[i] = slots[i] * width + slots[i + TILE / 2];
            for (int i = 0; i < TILE / 2; i++) pairs[slots[i]]++;
        } else {
            for (int i = 0; i < count; i++) counts[slots[i]]++;
        }
    }
    for (int first = 0; first < width && width <= PAIRED_SLOTS; first++) {
        for (int second = 0; second < width; second++)
            counts[second] += pairs[first * width + second] + pairs[second * width + first];
    }
    return 1;
}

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
