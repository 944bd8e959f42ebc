/* The arithmetic on tiles of REAL, with names made by OF. It is included once for floats, which are
 * compared twice as fast, and once for doubles. Sums and products are always in doubles. */

/* memcpy allows any alignment. */
#define DECODE(type, expression)                                                                   \
    for (int i = 0; i < count; i++) {                                                              \
        type stored;                                                                               \
        memcpy(&stored, data + (start + i) * (ptrdiff_t)sizeof stored, sizeof stored);             \
        tile[i] = (REAL)(expression);                                                              \
    }                                                                                              \
    break

/* Decodes `count` values from `start` on, and adds zeros up to a whole number of lanes. */
INLINE void OF(decode)(const Source *source, ptrdiff_t start, int count, REAL *restrict tile) {
    const char *data = source->data;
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
    for (; count % LANES; count++) tile[count] = 0;
}

/* Like `decode`, but gives the values where they lie if they can be used as they are. */
INLINE const REAL *OF(view)(const Source *source, ptrdiff_t start, int count, REAL *spare) {
    if (source->code == REAL_CODE && count % LANES == 0 &&
        (uintptr_t)source->data % sizeof(REAL) == 0)
        return (const REAL *)(const void *)source->data + start;
    OF(decode)(source, start, count, spare);
    return spare;
}

/* ---- Moments */

/* Takes `step` for each lane of each group of values `x`, of which the last may be short. */
#define EACH_VALUE(step)                                                                           \
    const REAL *x = tile;                                                                          \
    for (; x < tile + (count - count % LANES); x += LANES) {                                       \
        EACH_LANE { step; }                                                                        \
    }                                                                                              \
    for (int lane = 0; lane < count % LANES; lane++) { step; }

INLINE TileSums OF(sum_tile)(const REAL *tile, int count, double pivot) {
    double sum[LANES] = {0}, squares[LANES] = {0};
    EACH_VALUE(double offset = x[lane] - pivot; sum[lane] += offset;
               squares[lane] += offset * offset)
    return (TileSums){sum_of_lanes(sum), sum_of_lanes(squares)};
}

INLINE TileRange OF(range_of_tile)(const REAL *tile, int count) {
    REAL low[LANES], high[LANES], least[LANES];
    EACH_LANE {
        low[lane] = least[lane] = INFINITY;
        high[lane] = -INFINITY;
    }
    EACH_VALUE(low[lane] = SMALLER(low[lane], x[lane]); high[lane] = LARGER(high[lane], x[lane]);
               least[lane] = SMALLER(least[lane], ABSOLUTE(x[lane])))
    FOLD_LANES(low, SMALLER);
    FOLD_LANES(high, LARGER);
    FOLD_LANES(least, SMALLER);
    return (TileRange){low[0], high[0], least[0]};
}

INLINE int32_t OF(count_zeros)(const REAL *tile, int count) {
    int32_t zeros = 0;
    for (int i = 0; i < count; i++) zeros += tile[i] == 0;
    return zeros;
}

/* Counts NaN and Inf, copies the other values to `finite`, and returns their number. */
INLINE int OF(drop_non_finite)(const REAL *tile, int count, ptrdiff_t position, REAL *finite,
                               Moments *out) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (isfinite(tile[i])) {
            finite[kept++] = tile[i];
            continue;
        }
        if (!out->nans && !out->infs) out->first_non_finite = position + i;
        if (isnan(tile[i])) out->nans++;
        else out->infs++;
    }
    return kept;
}

/* Declines values that are too large or too small, by giving NaN as `l2`. */
INLINE Moments OF(moments)(const Source *source, ptrdiff_t start, ptrdiff_t stop) {
    Moments out = {INFINITY, -INFINITY, 0, 0, 0, 0, 0, 0, 0};
    REAL spare[TILE];
    double seen = 0, spread = 0, squares = 0;
    for (ptrdiff_t at = start; at < stop; at += TILE) {
        int count = tile_length(at, stop);
        const REAL *tile = OF(view)(source, at, count, spare);
        TileSums sums = OF(sum_tile)(tile, count, 0);
        if (!isfinite(sums.sum)) {
            if (!(count = OF(drop_non_finite)(tile, count, at - start, spare, &out))) continue;
            tile = spare;
            sums = OF(sum_tile)(tile, count, 0);
        }
        TileRange range = OF(range_of_tile)(tile, count);
        if (range.least == 0) out.zeros += OF(count_zeros)(tile, count);
        squares += sums.squares;
        /* Values that lie far from zero are summed again, or their variance would cancel. */
        double pivot = sums.sum * sums.sum > 0.999 * count * sums.squares ? tile[0] : 0;
        if (pivot != 0) sums = OF(sum_tile)(tile, count, pivot);
        /* Chan's formula merges the tile's mean and squared deviations with those so far. */
        double share = count / (seen + count), shift = (pivot - out.mean) + sums.sum / count;
        spread += sums.squares - sums.sum * sums.sum / count + shift * shift * seen * share;
        out.mean += shift * share;
        out.min = SMALLER(out.min, range.min);
        out.max = LARGER(out.max, range.max);
        seen += count;
    }
    if (seen > 0) {
        double magnitude = LARGER(-out.min, out.max);
        out.std = sqrt(LARGER(spread, 0) / seen);
        out.l2 = magnitude == 0 || is_safe(source, magnitude) ? sqrt(squares) : NAN;
    }
    return out;
}

/* ---- Differences */

#define EACH_PAIR                                                                                  \
    for (const REAL *x = a, *y = b; x < a + count; x += LANES, y += LANES) EACH_LANE

INLINE TileSquares OF(square_tiles)(const REAL *a, const REAL *b, int count) {
    double aa[LANES] = {0}, bb[LANES] = {0}, dd[LANES] = {0};
    EACH_PAIR {
        double one = x[lane], other = y[lane], distance = other - one;
        aa[lane] += one * one;
        bb[lane] += other * other;
        dd[lane] += distance * distance;
    }
    return (TileSquares){sum_of_lanes(aa), sum_of_lanes(bb), sum_of_lanes(dd)};
}

/* It follows from the squares by the law of cosines, and is summed only where that would cancel. */
INLINE double OF(dot_product)(const REAL *a, const REAL *b, int count, TileSquares sums) {
    double both = sums.aa + sums.bb, derived = (both - sums.dd) / 2, ab[LANES] = {0};
    if (fabs(derived) >= 1e-3 * both) return derived;
    EACH_PAIR ab[lane] += (double)x[lane] * y[lane];
    return sum_of_lanes(ab);
}

INLINE TileChanges OF(compare_tiles)(const REAL *a, const REAL *b, int count) {
    REAL largest[LANES] = {0};
    int32_t unequal[LANES] = {0};
    EACH_PAIR {
        largest[lane] = LARGER(largest[lane], ABSOLUTE(y[lane] - x[lane]));
        unequal[lane] += x[lane] != y[lane];
    }
    FOLD_LANES(largest, LARGER);
    FOLD_LANES(unequal, SUM);
    return (TileChanges){largest[0], unequal[0]};
}

INLINE double OF(largest_distance)(const REAL *a, const REAL *b, int count) {
    double largest[LANES] = {0};
    EACH_PAIR largest[lane] = LARGER(largest[lane], fabs((double)y[lane] - x[lane]));
    FOLD_LANES(largest, LARGER);
    return largest[0];
}

/* Counts the positions at which either side is NaN or Inf, and sets both sides to zero there. */
INLINE void OF(clear_non_finite)(REAL *a, REAL *b, int count, Differences *out) {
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

INLINE int64_t OF(count_beyond)(const REAL *a, const REAL *b, int count, double rtol, double atol) {
    int64_t beyond = 0;
    for (int i = 0; i < count; i++)
        beyond += fabs((double)b[i] - a[i]) > atol + rtol * fabs(a[i]);
    return beyond;
}

/* Declines values that are too large or too small, by giving NaN as `l2_a`. */
INLINE Differences OF(differences)(const Source *source_a, const Source *source_b,
                                   ptrdiff_t start, ptrdiff_t stop, double rtol, double atol) {
    Differences out = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    REAL spare_a[TILE], spare_b[TILE];
    double aa = 0, bb = 0, ab = 0, dd = 0;
    for (ptrdiff_t at = start; at < stop; at += TILE) {
        int count = tile_length(at, stop);
        const REAL *a = OF(view)(source_a, at, count, spare_a);
        const REAL *b = OF(view)(source_b, at, count, spare_b);
        TileSquares sums = OF(square_tiles)(a, b, count);
        if (!isfinite(sums.dd)) {
            OF(decode)(source_a, at, count, spare_a);
            OF(decode)(source_b, at, count, spare_b);
            OF(clear_non_finite)(spare_a, spare_b, count, &out);
            a = spare_a;
            b = spare_b;
            sums = OF(square_tiles)(a, b, count);
        }
        aa += sums.aa;
        bb += sums.bb;
        ab += OF(dot_product)(a, b, count, sums);
        dd += sums.dd;
        TileChanges changes = OF(compare_tiles)(a, b, count);
        int32_t changed = changes.unequal;
        int is_exact = rtol == 0 && atol == 0;
        out.changed += changed;
        out.beyond += is_exact ? changed : OF(count_beyond)(a, b, count, rtol, atol);
        /* Rounding keeps the order of distances, so most tiles need no exact look. */
        if (!changed || changes.largest < (REAL)out.max_abs) continue;
        double largest = OF(largest_distance)(a, b, count);
        if (largest > out.max_abs) {
            int i = 0;
            while (i < count - 1 && fabs((double)b[i] - a[i]) != largest) i++;
            out.max_abs = largest;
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
    REAL low, scale, last;
    int shift;
} OF(Slices);

INLINE int32_t OF(slice_of)(const OF(Slices) *slices, REAL value) {
    REAL slice = (value - slices->low) * slices->scale + (REAL)0.5;
    slice = LARGER(slice, 0);
    return (int32_t)SMALLER(slice, slices->last);
}

/* Finds the finest slices that suit the edges as they were rounded, or returns 0. */
INLINE int OF(choose_slices)(const double *edges, int32_t bins, OF(Slices) *slices) {
    for (int shift = 16; shift >= 0; shift -= 2) {
        if (bins > MOST_SLICES >> shift) continue;
        REAL last = (REAL)(bins << shift), scale = (REAL)(last / (edges[bins] - edges[0]));
        OF(Slices) tried = {(REAL)edges[0], scale, last, shift};
        int32_t edge = 0;
        while (edge <= bins && OF(slice_of)(&tried, (REAL)edges[edge]) == edge << shift) edge++;
        *slices = tried;
        if (edge > bins) return 1;
    }
    return 0;
}

/* For each value, how many edges are no greater. NaN gets 0. */
INLINE void OF(find_slots)(const REAL *tile, int count, const double *edges, OF(Slices) slices,
                           int32_t *restrict slots) {
    int32_t mask = (1 << slices.shift) - 1, closest = mask;
    for (int i = 0; i < count; i++) {
        int32_t slice = OF(slice_of)(&slices, tile[i]);
        closest = (slice & mask) < closest ? slice & mask : closest;
        slots[i] = (slice >> slices.shift) + 1;
    }
    if (closest == 0)
        for (int i = 0; i < count; i++) slots[i] -= !(tile[i] >= edges[slots[i] - 1]);
}

/* Adds to `counts`, which are for the values below the first edge, the bins, and the values from
 * the last edge on. Returns 0 for edges that are too close for arithmetic to tell apart. */
INLINE int OF(count_bins)(const Source *source, ptrdiff_t size, const double *edges,
                          int32_t bins, int64_t *restrict counts) {
    REAL spare[TILE];
    int32_t slots[TILE], width = bins + 2;
    int64_t pairs[PAIRED_SLOTS * PAIRED_SLOTS] = {0};
    OF(Slices) slices;
    if (!OF(choose_slices)(edges, bins, &slices)) return 0;
    for (ptrdiff_t at = 0; at < size; at += TILE) {
        int count = tile_length(at, size);
        OF(find_slots)(OF(view)(source, at, count, spare), count, edges, slices, slots);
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

#undef REAL
#undef OF
#undef REAL_CODE
#undef ABSOLUTE
#undef MOST_SLICES
