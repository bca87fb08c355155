/* Vector primitives for the kernels.
 *
 * The types are GCC and Clang vector extensions, so the Cython code applies + - * / & | << >> to them
 * directly. Only what has no operator is here. Every primitive has a portable form, and all its forms give
 * the same bits.
 *
 * The build defines one of PIXEL_UINT8, PIXEL_INT16, PIXEL_FLOAT32 and PIXEL_FLOAT64: the type of a pixel in the
 * driver's tiles. Both floating types are WIDE: their cells and reals are doubles.
 */
#ifndef FASTLBP_VECTOR_H
#define FASTLBP_VECTOR_H

#include <stdint.h>
#include <string.h>

#if defined(__AVX512BW__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define X86(name) _mm512_##name
typedef __m512i x86_int;
#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define X86(name) _mm256_##name
typedef __m256i x86_int;
#elif defined(__SSE2__)
#include <emmintrin.h>
#define VECTOR_BYTES 16
#define X86(name) _mm_##name
typedef __m128i x86_int;
#else
#define VECTOR_BYTES 16
#endif
#if defined(__aarch64__)
#include <arm_neon.h>
#endif

/* Rows that a ring codes at once: as many as the registers hold. */
#if VECTOR_BYTES == 64 || defined(__aarch64__)
#define ROWS 8
#else
#define ROWS 4
#endif

#if defined(PIXEL_FLOAT64) || defined(PIXEL_FLOAT32)
#define WIDE 1
#ifdef PIXEL_FLOAT64
typedef double pixel, level;
typedef uint64_t pixel_bits, level_bits;
#define LEVEL_FACTOR 1
#else
typedef float pixel, level;
typedef uint32_t pixel_bits, level_bits;
#define LEVEL_FACTOR 0x1p-5f /* so that no sum overflows */
#endif
typedef double cell, real;
typedef uint64_t lane_bits;
#define LANES (VECTOR_BYTES / 8)
#else
#define WIDE 0
#ifdef PIXEL_UINT8
typedef uint8_t pixel, pixel_bits;
typedef int16_t level;
typedef uint16_t level_bits;
#define LEVEL_FACTOR 16
#else
typedef int16_t pixel;
typedef uint16_t pixel_bits;
typedef int32_t level;
typedef uint32_t level_bits;
#define LEVEL_FACTOR 4096
#endif
typedef int32_t cell;
typedef float real;
typedef uint32_t lane_bits;
#define LANES (VECTOR_BYTES / 4)
#endif

/* A double has no bits to spare for weighing pixels that are doubles, so the centre is subtracted from them first. */
#define FROM_CENTRE (sizeof(pixel) == 8)

#define PIXELS (VECTOR_BYTES / (int)sizeof(pixel))
#define LEVELS (VECTOR_BYTES / (int)sizeof(level))

#define VECTOR(lane, name, bytes) typedef lane name __attribute__((vector_size(bytes)))
VECTOR(pixel, vpixel, VECTOR_BYTES);
VECTOR(pixel_bits, vflags, VECTOR_BYTES);
VECTOR(cell, vcell, VECTOR_BYTES);
VECTOR(level, vlevel, VECTOR_BYTES);
VECTOR(level_bits, vpair, VECTOR_BYTES);
VECTOR(real, vreal, VECTOR_BYTES);
VECTOR(lane_bits, vbits, VECTOR_BYTES);
VECTOR(uint32_t, vword, VECTOR_BYTES);
VECTOR(uint8_t, vbyte, VECTOR_BYTES);
VECTOR(int16_t, vshort, VECTOR_BYTES);
VECTOR(int32_t, vint, VECTOR_BYTES);
VECTOR(float, vfloat, VECTOR_BYTES);
VECTOR(uint32_t, vpacked, 4 * LANES);

#define PRIMITIVE static inline __attribute__((always_inline))

/* load_X and store_X need no alignment; all_X fills every lane. */
#define MEMORY(name, lane)                                                                                   \
    PRIMITIVE v##name load_##name(const lane *from) { v##name v; memcpy(&v, from, sizeof v); return v; }     \
    PRIMITIVE void store_##name(lane *to, v##name v) { memcpy(to, &v, sizeof v); }                           \
    PRIMITIVE v##name all_##name(lane value) { return value - (v##name){0}; }
MEMORY(pixel, pixel)
MEMORY(cell, cell)
MEMORY(level, level)
MEMORY(real, real)
MEMORY(word, uint32_t)
MEMORY(short, int16_t)
MEMORY(byte, uint8_t)

PRIMITIVE vbits no_bits(void) { return (vbits){0}; }

/* Store the low 16 bits of each lane. */
#if VECTOR_BYTES == 64
#define HALVES(v, bits) _mm512_cvtepi##bits##_epi16((__m512i)v)
#else
#define HALVES(v, bits) __builtin_convertvector(v, uint16_t __attribute__((vector_size(VECTOR_BYTES * 16 / bits))))
#endif
#define STORE_HALVES(to, v, bits) do { __auto_type halves = HALVES(v, bits); memcpy(to, &halves, sizeof halves); } while (0)
PRIMITIVE void store_half_bits(uint16_t *to, vbits v) {
#if WIDE
    STORE_HALVES(to, v, 64);
#else
    STORE_HALVES(to, v, 32);
#endif
}

/* Store the low 32 bits of each lane. */
PRIMITIVE void store_bits(uint32_t *to, vbits v) {
    vpacked packed = __builtin_convertvector(v, vpacked);
    memcpy(to, &packed, sizeof packed);
}

/* Read each 32-bit lane as two signed halves: a.high * b.high + a.low * b.low. */
PRIMITIVE vword multiply_add(vword a, vword b) {
#if defined(X86)
    return (vword)X86(madd_epi16)((x86_int)a, (x86_int)b);
#elif defined(__aarch64__)
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return (vword)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
    return (vword)(((vint)a >> 16) * ((vint)b >> 16) + ((vint)(a << 16) >> 16) * ((vint)(b << 16) >> 16));
#endif
}

/* bits | bit in the lanes where a >= b, and bits elsewhere. */
#if VECTOR_BYTES == 64 && WIDE
#define SET_WHERE(bits, mask, bit) \
    (vbits) _mm512_mask_or_epi64((__m512i)bits, mask, (__m512i)bits, _mm512_set1_epi64(bit))
#define CELLS_GE(a, b) _mm512_cmp_pd_mask(a, b, _CMP_GE_OQ)
#define REALS_GE CELLS_GE
#elif VECTOR_BYTES == 64
#define SET_WHERE(bits, mask, bit) \
    (vbits) _mm512_mask_or_epi32((__m512i)bits, mask, (__m512i)bits, _mm512_set1_epi32(bit))
#define CELLS_GE(a, b) _mm512_cmpge_epi32_mask((__m512i)a, (__m512i)b)
#define REALS_GE(a, b) _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ)
#else
#define SET_WHERE(bits, mask, bit) (bits | ((vbits)(mask) & (lane_bits)bit))
#define REALS_GE(a, b) (a >= b)
#if WIDE
#define CELLS_GE REALS_GE
#elif defined(X86) /* which has only "greater than" for integers; the compiler would spend one more step on it */
#define CELLS_GE(a, b) ~(vbits)X86(cmpgt_epi32)((x86_int)b, (x86_int)a)
#else
#define CELLS_GE(a, b) (a >= b)
#endif
#endif
PRIMITIVE vbits set_if_cell_ge(vbits bits, vcell a, vcell b, uint32_t bit) {
    return SET_WHERE(bits, CELLS_GE(a, b), bit);
}
PRIMITIVE vbits set_if_real_ge(vbits bits, vreal a, vreal b, uint32_t bit) {
    return SET_WHERE(bits, REALS_GE(a, b), bit);
}

/* The same for pixels, starting from no_flags(). */
PRIMITIVE vflags no_flags(void) { return (vflags){0}; }
PRIMITIVE vflags set_if_pixel_ge(vflags flags, vpixel a, vpixel b, uint8_t bit) {
#if VECTOR_BYTES == 64 && defined(PIXEL_UINT8)
    __mmask64 mask = _mm512_cmpge_epu8_mask((__m512i)a, (__m512i)b);
    return (vflags)_mm512_mask_add_epi8((__m512i)flags, mask, (__m512i)flags, _mm512_set1_epi8(bit));
#elif VECTOR_BYTES == 64 && defined(PIXEL_FLOAT32)
    __mmask16 mask = _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ);
    return (vflags)_mm512_mask_or_epi32((__m512i)flags, mask, (__m512i)flags, _mm512_set1_epi32(bit));
#else
    return flags | ((vflags)(a >= b) & (pixel_bits)bit);
#endif
}

/* The same for bit p of a code, whose bits 0 to 7 must all be set in that order. Averaging with a comparison's
 * result shifts it in from the top, which saves a step. */
PRIMITIVE vflags next_bit_if_ge(vflags code, vpixel a, vpixel b, int p) {
#if defined(X86) && VECTOR_BYTES < 64 && defined(PIXEL_UINT8)
    return (vflags)X86(avg_epu8)((x86_int)code, (x86_int)(a >= b));
#else
    return set_if_pixel_ge(code, a, b, 1 << p);
#endif
}

/* `set_if_pixel_ge` for 16-bit lanes. */
PRIMITIVE vshort set_if_short_ge(vshort bits, vshort a, vshort b, uint16_t bit) {
#if VECTOR_BYTES == 64
    __mmask32 mask = _mm512_cmpge_epi16_mask((__m512i)a, (__m512i)b);
    return (vshort)_mm512_mask_add_epi16((__m512i)bits, mask, (__m512i)bits, _mm512_set1_epi16(bit));
#else
    return bits | ((a >= b) & (int16_t)bit);
#endif
}

/* Every second byte, widened. */
PRIMITIVE vshort even_bytes(const uint8_t *from) { return (vshort)load_byte(from) & 0xFF; }
PRIMITIVE vshort odd_bytes(const uint8_t *from) {
    VECTOR(uint16_t, pairs, VECTOR_BYTES);
    return (vshort)((pairs)load_byte(from) >> 8);
}

/* a * b >> 16. */
PRIMITIVE vshort multiply_high(vshort a, vshort b) {
#if defined(X86)
    return (vshort)X86(mulhi_epi16)((x86_int)a, (x86_int)b);
#else
    for (int i = 0; i < VECTOR_BYTES / 2; i++) a[i] = a[i] * b[i] >> 16;
    return a;
#endif
}

/* Store one, two or four flags of each lane as the bytes of one number, the first lowest. */
#define FLAGS_AS(lane, name, flags) \
    VECTOR(lane, name##_type, sizeof(lane) * PIXELS); \
    name##_type name = __builtin_convertvector(flags, name##_type)
PRIMITIVE void store_one_flag(uint8_t *to, vflags flags) {
    FLAGS_AS(uint8_t, bytes, flags);
    memcpy(to, &bytes, sizeof bytes);
}
#if defined(X86) && defined(PIXEL_UINT8)
/* Unpacking stays within 128 bits, so the pieces of a vector are dealt out first. */
PRIMITIVE x86_int dealt(x86_int v) {
#if VECTOR_BYTES == 64
    return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), v);
#elif VECTOR_BYTES == 32
    return _mm256_permute4x64_epi64(v, 0xD8);
#else
    return v;
#endif
}
#define INTERLEAVE(half, bits, a, b) X86(unpack##half##_epi##bits)(dealt((x86_int)a), dealt((x86_int)b))
PRIMITIVE void store_two_flags(uint16_t *to, vflags a, vflags b) {
    store_byte((uint8_t *)to, (vbyte)INTERLEAVE(lo, 8, a, b));
    store_byte((uint8_t *)to + VECTOR_BYTES, (vbyte)INTERLEAVE(hi, 8, a, b));
}
PRIMITIVE void store_four_flags(uint32_t *to, vflags a, vflags b, vflags c, vflags d) {
    x86_int low[] = {INTERLEAVE(lo, 8, a, b), INTERLEAVE(hi, 8, a, b)};
    x86_int high[] = {INTERLEAVE(lo, 8, c, d), INTERLEAVE(hi, 8, c, d)};
    for (int half = 0; half < 2; half++, to += VECTOR_BYTES / 2) {
        store_word(to, (vword)INTERLEAVE(lo, 16, low[half], high[half]));
        store_word(to + VECTOR_BYTES / 4, (vword)INTERLEAVE(hi, 16, low[half], high[half]));
    }
}
#else
PRIMITIVE void store_two_flags(uint16_t *to, vflags a, vflags b) {
    FLAGS_AS(uint16_t, low, a);
    FLAGS_AS(uint16_t, high, b);
    low |= high << 8;
    memcpy(to, &low, sizeof low);
}
PRIMITIVE void store_four_flags(uint32_t *to, vflags a, vflags b, vflags c, vflags d) {
    for (int i = 0; i < PIXELS; i++) to[i] = a[i] | b[i] << 8 | (uint32_t)c[i] << 16 | (uint32_t)d[i] << 24;
}
#endif

#if defined(X86) && defined(PIXEL_FLOAT64)
#define EXTREME(name, test, a, b) X86(name##_pd)(a, b)
#elif defined(X86) && defined(PIXEL_FLOAT32)
#define EXTREME(name, test, a, b) X86(name##_ps)(a, b)
#elif defined(X86) && defined(PIXEL_INT16)
#define EXTREME(name, test, a, b) X86(name##_epi16)((x86_int)a, (x86_int)b)
#elif defined(X86)
#define EXTREME(name, test, a, b) X86(name##_epu8)((x86_int)a, (x86_int)b)
#else
#define EXTREME(name, test, a, b) (((vflags)(test) & (vflags)a) | (~(vflags)(test) & (vflags)b))
#endif
PRIMITIVE vpixel lower(vpixel a, vpixel b) { return (vpixel)EXTREME(min, a < b, a, b); }
PRIMITIVE vpixel higher(vpixel a, vpixel b) { return (vpixel)EXTREME(max, a > b, a, b); }

/* a in the lanes where test is zero, and b elsewhere. */
PRIMITIVE vword if_zero(vword test, vword a, vword b) {
#if VECTOR_BYTES == 64
    __mmask16 zero = _mm512_testn_epi32_mask((__m512i)test, (__m512i)test);
    return (vword)_mm512_mask_mov_epi32((__m512i)b, zero, (__m512i)a);
#else
    vword zero = (vword)(test == 0);
    return (zero & a) | (~zero & b);
#endif
}

/* 127 plus the position of a lane's one set bit: the exponent that it has as a float. */
PRIMITIVE vword exponent(vword bit) { return (vword) __builtin_convertvector((vint)bit, vfloat) << 1 >> 24; }

/* How many places a's one set bit lies above b's, for bits below the top one. It is 0 if neither has any. */
PRIMITIVE vword exponent_difference(vword a, vword b) {
    return ((vword) __builtin_convertvector((vint)a, vfloat) - (vword) __builtin_convertvector((vint)b, vfloat)) >> 23;
}

/* All ones in the lanes whose top bit is set. */
PRIMITIVE vword negative(vword v) { return (vword)((vint)v >> 31); }

/* counts + 1 in the lanes where a == b. */
PRIMITIVE vbyte count_equal(vbyte counts, vbyte a, vbyte b) {
#if VECTOR_BYTES == 64
    __mmask64 equal = _mm512_cmpeq_epi8_mask((__m512i)a, (__m512i)b);
    return (vbyte)_mm512_mask_add_epi8((__m512i)counts, equal, (__m512i)counts, _mm512_set1_epi8(1));
#else
    return counts - (vbyte)(a == b);
#endif
}

/* The riu2 label of the code in each byte: its number of ones, or 9 if its bits change more than twice. Changes
 * around a circle are even in number, so the step from bit 7 to bit 0 need not be looked at. */
PRIMITIVE vbyte riu2_bytes(vbyte codes) {
#if VECTOR_BYTES > 16
#define TABLE(...) (x86_int)(vbyte){EACH_16_BYTES(__VA_ARGS__)}
#if VECTOR_BYTES == 64
#define EACH_16_BYTES(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
#else
#define EACH_16_BYTES(...) __VA_ARGS__, __VA_ARGS__
#endif
    /* For four bits: the ones, plus 16 times the changes, plus 40. So the sum reaches 128 at three changes, and
     * the last look-up then gives 0. */
    x86_int halves = TABLE(40, 57, 73, 58, 73, 90, 74, 59, 57, 74, 90, 75, 58, 75, 59, 44);
    vbyte low = (vbyte)X86(shuffle_epi8)(halves, (x86_int)(codes & 15));
    vbyte high = (vbyte)X86(shuffle_epi8)(halves, (x86_int)((vbyte)((vshort)codes >> 4) & 15));
    vbyte sum = low + high + ((codes ^ (codes + codes)) & 16);
    return 9 - (vbyte)X86(shuffle_epi8)(TABLE(9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0, 0, 0, 0, 0, 0), (x86_int)sum);
#else
    vbyte ones = codes - (codes >> 1 & 0x55), changes = (codes ^ (codes + codes)) & 0xFE;
    ones = (ones & 0x33) + (ones >> 2 & 0x33);
    changes &= changes - 1;
    vbyte uniform = (vbyte)((changes & (changes - 1)) == 0);
    return (uniform & (ones + (ones >> 4)) & 15) | (~uniform & 9);
#endif
}

/* For each 16-bit lane: its low byte times `low`, plus its high byte times `high`. Both factors are below 128. */
PRIMITIVE vshort weigh_bytes(vbyte pairs, int16_t low, int16_t high) {
#if VECTOR_BYTES > 16
    return (vshort)X86(maddubs_epi16)((x86_int)pairs, (x86_int)all_short(high << 8 | low));
#else
    return ((vshort)pairs & 0xFF) * low + ((vshort)pairs >> 8 & 0xFF) * high;
#endif
}

/* The lanes of two vectors, which hold numbers from 0 to 255, as the bytes of one. */
PRIMITIVE vbyte pack_bytes(vshort first, vshort second) {
#if defined(X86)
    x86_int packed = X86(packus_epi16)((x86_int)first, (x86_int)second);
#if VECTOR_BYTES == 64 /* packing stays within 128 bits, so the pieces are put back in order */
    packed = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed);
#elif VECTOR_BYTES == 32
    packed = _mm256_permute4x64_epi64(packed, 0xD8);
#endif
    return (vbyte)packed;
#else
    vbyte packed;
    for (int i = 0; i < VECTOR_BYTES / 2; i++) packed[i] = first[i], packed[VECTOR_BYTES / 2 + i] = second[i];
    return packed;
#endif
}

PRIMITIVE uint32_t sum_bytes(vbyte v) {
#if defined(X86)
    vword parts = (vword)X86(sad_epu8)((x86_int)v, (x86_int){0});
#else
    vbyte parts = v;
#endif
    uint32_t sum = 0;
    for (unsigned i = 0; i < sizeof parts / sizeof parts[0]; i++) sum += parts[i];
    return sum;
}

PRIMITIVE vreal to_real(vcell v) { return __builtin_convertvector(v, vreal); }
PRIMITIVE vreal absolute(vreal v) { return (vreal)((vbits)v & ((lane_bits)-1 >> 1)); }

PRIMITIVE vreal least(vreal a, vreal b) {
    vbits less = (vbits)(a < b);
    return (vreal)((less & (vbits)a) | (~less & (vbits)b));
}

PRIMITIVE vreal square_root(vreal v) {
    for (int i = 0; i < LANES; i++) v[i] = WIDE ? __builtin_sqrt(v[i]) : __builtin_sqrtf(v[i]);
    return v;
}

/* The sum of the lanes, by adding the upper half to the lower until one is left. */
PRIMITIVE real sum_lanes(vreal v) {
    VECTOR(real, quarter, 16);
    quarter parts[VECTOR_BYTES / 16];
    memcpy(parts, &v, sizeof v);
    for (int half = VECTOR_BYTES / 32; half; half /= 2)
        for (int i = 0; i < half; i++) parts[i] += parts[i + half];
#if WIDE
    return parts[0][0] + parts[0][1];
#else
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
#endif
}

/* The few operations whose meaning depends on the pixel type. A narrow cell is a pixel in the high half of 32 bits
 * beside its right neighbour in the low half; a wide cell is the pixel itself. */
#if WIDE
/* Round to the 24 bits of a float, to nearest and even, but keep the range of a double. */
PRIMITIVE vreal single(vreal v) {
    vbits bits = (vbits)v;
    return (vreal)((bits + 0x0FFFFFFF + (bits >> 29 & 1)) >> 29 << 29);
}
PRIMITIVE vcell cell_pixel(vcell v) { return v; }
PRIMITIVE vcell cell_floor(vcell v) { return v; }
PRIMITIVE vcell cell_times(vcell v, int32_t factor) { return v * (double)factor; }
#else
PRIMITIVE vreal single(vreal v) { return v; }
PRIMITIVE vcell cell_pixel(vcell v) { return v >> 16; }
/* The least cell that holds the same pixel. */
PRIMITIVE vcell cell_floor(vcell v) { return v & -65536; }
/* The cell's pixel times a factor below 2^15. */
PRIMITIVE vcell cell_times(vcell v, int32_t factor) { return (vcell)multiply_add((vword)v, all_word(factor << 16)); }
#endif

/* Levels, and pairs of eight-bit codes in lanes of the same width. `divide_level` divides by 2^bits. Whole
 * numbers are taken as unsigned, and are rounded by adding `bias` first; floating-point numbers are not rounded. */
#if WIDE
PRIMITIVE level level_of(pixel value) { return value * LEVEL_FACTOR; }
PRIMITIVE vlevel divide_level(vlevel v, int bits, int bias) { return v * (level)(1.0 / (1 << bits)); }
PRIMITIVE vlevel level_distance(vlevel a, vlevel b) { return (vlevel)((vpair)(a - b) & ((level_bits)-1 >> 1)); }
#else
PRIMITIVE level level_of(pixel value) { return (value + (sizeof(pixel) == 2 ? 32768 : 0)) * LEVEL_FACTOR; }
PRIMITIVE vlevel divide_level(vlevel v, int bits, int bias) { return (vlevel)(((vpair)v + (level_bits)bias) >> bits); }
PRIMITIVE vlevel level_distance(vlevel a, vlevel b) {
#if defined(X86) && VECTOR_BYTES > 16
    return (vlevel)(sizeof(level) == 2 ? X86(abs_epi16)((x86_int)(a - b)) : X86(abs_epi32)((x86_int)(a - b)));
#elif defined(X86) && defined(PIXEL_UINT8)
    return (vlevel)X86(max_epi16)((x86_int)(a - b), (x86_int)(b - a));
#else
    return ((a - b) ^ (a < b)) - (a < b);
#endif
}
#endif
PRIMITIVE vpair set_if_level_ge(vpair bits, vlevel a, vlevel b, uint16_t bit) {
#if defined(PIXEL_UINT8)
    return (vpair)set_if_short_ge((vshort)bits, a, b, bit);
#elif defined(PIXEL_FLOAT32)
    return set_if_pixel_ge(bits, a, b, bit);
#else
    return set_if_cell_ge(bits, a, b, bit);
#endif
}
PRIMITIVE void store_code_pairs(uint16_t *to, vpair v) {
#if defined(PIXEL_UINT8)
    memcpy(to, &v, sizeof v);
#elif defined(PIXEL_FLOAT32)
    STORE_HALVES(to, v, 32);
#else
    store_half_bits(to, v);
#endif
}
PRIMITIVE vpair no_code_pairs(void) { return (vpair){0}; }

#define prefetch(address) __builtin_prefetch(address, 0, 2)

/* The same bits under another type. */
#define as_word(v) ((vword)(v))
#define as_cell(v) ((vcell)(v))
#define as_real(v) ((vreal)(v))

#endif
