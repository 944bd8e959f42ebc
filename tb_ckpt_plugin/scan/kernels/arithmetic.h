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

#define TILE 1024
#define LANES 8
/* GCC would unroll so short a loop, and then fail to vectorise it. */
#if defined(__GNUC__) && !defined(__clang__)
#define EACH_LANE _Pragma("GCC unroll 1") for (int lane = 0; lane < LANES; lane++)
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

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float float_from_half(uint32_t half) {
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
static inline int decode(const Source *source, ptrdiff_t start, ptrdiff_t stop,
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

/* Fills the tile up to a whole number of lanes, and returns how many values that added. */
static inline int pad(double *tile, int count, double value) {
    int added = 0;
    for (; (count + added) % LANES; added++) tile[count + added] = value;
    return added;
}

static inline double larger(double a, double b) { return a > b ? a : b; }
static inline double smaller(double a, double b) { return a < b ? a : b; }

static inline int is_safe(const Source *source, double magnitude) {
    int is_integer = source->code == 'q' || source->code == 'Q';
    return magnitude > TINY && magnitude < (is_integer ? HUGE_INTEGER : HUGE_FLOAT);
}

/* ---- Moments */

/* The sums are of the differences from the first value, which keeps the variance accurate. */
typedef struct {
    double min, max, sum, squares, zeros;
} TileSums;

static inline TileSums sum_tile(double *tile, int count) {
    double pivot = tile[0], low[LANES], high[LANES];
    double sum[LANES] = {0}, squares[LANES] = {0}, zeros[LANES] = {0};
    int added = pad(tile, count, pivot);
    EACH_LANE low[lane] = high[lane] = pivot;
    for (const double *x = tile; x < tile + count; x += LANES) {
        EACH_LANE {
            double offset = x[lane] - pivot;
            low[lane] = smaller(low[lane], x[lane]);
            high[lane] = larger(high[lane], x[lane]);
            sum[lane] += offset;
            squares[lane] += offset * offset;
            zeros[lane] += x[lane] == 0 ? 1.0 : 0.0;
        }
    }
    TileSums total = {pivot, pivot, 0, 0, pivot == 0 ? -added : 0};
    EACH_LANE {
        total.min = smaller(total.min, low[lane]);
        total.max = larger(total.max, high[lane]);
        total.sum += sum[lane];
        total.squares += squares[lane];
        total.zeros += zeros[lane];
    }
    return total;
}

/* Counts and removes NaN and Inf, and returns how many values are left. */
static inline int drop_non_finite(double *tile, int count, ptrdiff_t position, Moments *out) {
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
static inline Moments moments(const Source *source, ptrdiff_t start, ptrdiff_t stop) {
    Moments out = {INFINITY, -INFINITY, 0, 0, 0, 0, 0, 0, 0};
    double tile[TILE], seen = 0, spread = 0, squares = 0;
    for (ptrdiff_t at = start; at < stop; at += TILE) {
        int count = decode(source, at, stop, tile);
        TileSums sums = sum_tile(tile, count);
        if (!isfinite(sums.sum)) {
            if (!(count = drop_non_finite(tile, count, at - start, &out))) continue;
            sums = sum_tile(tile, count);
        }
        /* Chan's formula merges the tile's mean and squared deviations with those so far. */
        double pivot = tile[0], share = count / (seen + count);
        double shift = (pivot - out.mean) + sums.sum / count;
        spread += sums.squares - sums.sum * sums.sum / count + shift * shift * seen * share;
        squares += sums.squares + pivot * (2 * sums.sum + count * pivot);
        out.mean += shift * share;
        out.min = smaller(out.min, sums.min);
        out.max = larger(out.max, sums.max);
        out.zeros += (int64_t)sums.zeros;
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

static inline TileProducts multiply_tiles(const double *a, const double *b, int count) {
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
static inline void clear_non_finite(double *a, double *b, int count, Differences *out) {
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

static inline int64_t count_beyond(const double *a, const double *b, int count, double rtol,
                                   double atol) {
    int64_t beyond = 0;
    for (int i = 0; i < count; i++) beyond += fabs(b[i] - a[i]) > atol + rtol * fabs(a[i]);
    return beyond;
}

/* A norm of zero is exact, unless the squares of tiny doubles vanished. */
static inline int is_safe_norm(const Source *source, double norm) {
    return is_safe(source, norm) || (norm == 0 && source->code != 'd');
}

/* Declines values that are too large or too small, by giving NaN as `l2_a`. */
static inline Differences differences(const Source *source_a, const Source *source_b,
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

/* It never decreases as `value` grows. NaN gives 0. */
static inline int32_t nearest_edge(double value, double low, double scale, double bins) {
    return (int32_t)smaller(larger((value - low) * scale + 0.5, 0), bins);
}

/* Adds to `slots`, which are the values below the first edge, the bins, and the values from the
 * last edge on. Neighbours use different copies of each slot, so that they do not wait for each
 * other. Returns 0 for edges that are too close for arithmetic to tell apart. */
#define COPIES 4
static inline int count_bins(const Source *source, ptrdiff_t size, const double *edges,
                             int32_t bins, int64_t *restrict slots) {
    double tile[TILE], low = edges[0], scale = bins / (edges[bins] - low);
    int32_t nearest[TILE];
    /* If this holds, a value lies between the neighbours of its nearest edge. */
    for (int32_t edge = 0; edge <= bins; edge++)
        if (nearest_edge(edges[edge], low, scale, bins) != edge) return 0;
    for (ptrdiff_t at = 0; at < size; at += TILE) {
        int count = decode(source, at, size, tile);
        count += pad(tile, count, NAN);
        for (int i = 0; i < count; i++) nearest[i] = nearest_edge(tile[i], low, scale, bins);
        for (int i = 0; i < count; i++)
            nearest[i] = (nearest[i] + (tile[i] >= edges[nearest[i]])) * COPIES;
        for (int i = 0; i < count; i += COPIES)
            for (int copy = 0; copy < COPIES; copy++) slots[nearest[i + copy] + copy]++;
    }
    return 1;
}

/* ---- Copying a transposed matrix */

#define SQUARE 16
#define COPY_SQUARE(type)                                                                          \
    for (ptrdiff_t i = top; i < bottom; i++)                                                       \
        for (ptrdiff_t j = left; j < right; j++)                                                   \
            memcpy(out + (i * columns + j) * (ptrdiff_t)sizeof(type),                              \
                   in + i * row_stride + j * column_stride, sizeof(type));                         \
    break

/* Small squares keep the cache lines of both matrices in use until they are done with. */
static inline void copy_matrix(const char *restrict in, ptrdiff_t rows, ptrdiff_t columns,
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
