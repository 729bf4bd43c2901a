/* The inner loops of reading. kernel.py loads and calls them, and twin.py has each in numpy.
 *
 * Python owns every buffer, and tells its length. All else may come from a damaged file, so each
 * row, offset and code is checked before it is used. A function returns 0 if one does not fit.
 * Nothing need be aligned but the arrays of int64_t and int32_t. Numbers are little-endian.
 */
#include <stdint.h>
#include <string.h>

_Static_assert(sizeof(void *) == 8, "kernel.py lays out Piece and Source in words of 8 bytes");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are loaded as they are stored");

#define EXPORT __attribute__((visibility("default")))
/* Callers pass constants, so that the compiler makes one tight loop for each combination. */
#define INLINE static inline __attribute__((always_inline))

enum { AHEAD = 8, BLOCK = 128, LINE = 64, MOST_LINES = 8 };
enum { BITS, DICTIONARY, FLOAT32 };

/* The rows from `first` on, as words that stand for their elements. */
typedef struct {
    const uint8_t *words;
    const uint8_t *entries;
    uint64_t first, rows, entry_count;
} Piece;

typedef struct {
    const Piece *pieces;
    uint64_t piece_count, row_elements;
    uint64_t size, width, mode; /* the bytes of an element and of a word, and how they relate */
} Source;

typedef struct {
    const int32_t *parts;   /* the piece of each run, or NULL if there is only one */
    const int64_t *starts;  /* its first row */
    const int64_t *lengths; /* its rows, or NULL if each has one */
    uint64_t count;
} Runs;

EXPORT int nb_interface(void) { return 1; }

INLINE uint64_t load(const uint8_t *from, uint64_t size) {
    uint8_t one;
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    switch (size) {
    case 1: memcpy(&one, from, 1); return one;
    case 2: memcpy(&two, from, 2); return two;
    case 4: memcpy(&four, from, 4); return four;
    default: memcpy(&eight, from, 8); return eight;
    }
}

INLINE void store(uint8_t *to, uint64_t value, uint64_t size) {
    uint8_t one = (uint8_t)value;
    uint16_t two = (uint16_t)value;
    uint32_t four = (uint32_t)value;
    switch (size) {
    case 1: memcpy(to, &one, 1); break;
    case 2: memcpy(to, &two, 2); break;
    case 4: memcpy(to, &four, 4); break;
    default: memcpy(to, &value, 8);
    }
}

INLINE void join(const uint8_t *const *planes, uint64_t count, uint64_t width,
                 uint8_t *restrict out) {
    const uint8_t *from[8];
    memcpy(from, planes, width * sizeof *from);
    for (uint64_t i = 0; i < count; i++)
        for (uint64_t k = 0; k < width; k++) out[i * width + k] = from[k][i];
}

/* Makes `count` words of `width` bytes, from that many planes of `count` bytes. */
EXPORT int nb_join(const uint8_t *const *planes, uint64_t count, uint64_t width, uint8_t *out) {
    switch (width) {
    case 1: memcpy(out, planes[0], count); return 1;
    case 2: join(planes, count, 2, out); return 1;
    case 4: join(planes, count, 4, out); return 1;
    case 8: join(planes, count, 8, out); return 1;
    default: return 0;
    }
}

/* Turns steps, with their sign in bit 0, into the elements that they lead to from `value`. */
EXPORT int nb_add_up(uint8_t *words, uint64_t count, uint64_t size, uint64_t value) {
    if (size != 1 && size != 2 && size != 4 && size != 8) return 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t word = load(words + i * size, size);
        value += (word >> 1) ^ (0 - (word & 1));
        store(words + i * size, value, size);
    }
    return 1;
}

INLINE uint64_t keyed(uint64_t key, uint64_t number) {
    uint64_t z = key + (number + 1) * 0x9E3779B97F4A7C15u;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u;
    z = (z ^ z >> 27) * 0x94D049BB133111EBu;
    return (z ^ z >> 31) >> 33 << 33 | number;
}

/* `perm` of FORMAT.md. Hashes are spread evenly, so dealing them out twice, by their first bits and
 * then by the next, leaves little to sort. */
EXPORT int nb_shuffle(uint64_t key, uint64_t count, uint64_t *out) {
    enum { FIRST = 9, SECOND = 12, ROOM = 4096 };
    uint64_t ends[(1 << FIRST) + 1] = {0}, dealt[ROOM];
    if (count > ROOM << FIRST >> 1) return 0;
    for (uint64_t i = 0; i < count; i++) ends[(keyed(key, i) >> (64 - FIRST)) + 1]++;
    for (uint64_t pile = 1; pile <= 1 << FIRST; pile++) ends[pile] += ends[pile - 1];
    for (uint64_t i = 0; i < count; i++) {
        uint64_t item = keyed(key, i);
        out[ends[item >> (64 - FIRST)]++] = item;
    }
    for (uint64_t pile = 0, start = 0; pile < 1 << FIRST; start = ends[pile++]) {
        uint64_t *items = out + start, length = ends[pile] - start, bits = 1;
        uint16_t places[(1 << SECOND) + 1];
        if (length > ROOM) return 0;
        while (bits < SECOND && length >> (bits - 1)) bits++;
        memset(places, 0, ((1u << bits) + 1) * sizeof *places);
        for (uint64_t i = 0; i < length; i++) places[(items[i] << FIRST >> (64 - bits)) + 1]++;
        for (uint64_t i = 1; i < 1u << bits; i++) places[i] = (uint16_t)(places[i] + places[i - 1]);
        for (uint64_t i = 0; i < length; i++)
            dealt[places[items[i] << FIRST >> (64 - bits)]++] = items[i];
        for (uint64_t i = 1; i < length; i++) {
            uint64_t item = dealt[i], at = i;
            for (; at && dealt[at - 1] > item; at--) dealt[at] = dealt[at - 1];
            dealt[at] = item;
        }
        for (uint64_t i = 0; i < length; i++) items[i] = dealt[i] & UINT32_MAX;
    }
    return 1;
}

/* The piece of each row. */
EXPORT int nb_find(const int64_t *firsts, uint64_t pieces, const int64_t *rows, uint64_t count,
                   int32_t *out) {
    if (!pieces || pieces > INT32_MAX) return 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t low = 0;
        for (uint64_t span = pieces; span > 1; span -= span / 2)
            low += firsts[low + span / 2] <= rows[i] ? span / 2 : 0;
        out[i] = (int32_t)low;
    }
    return 1;
}

INLINE int widen(const Piece *piece, uint64_t first, uint64_t count, uint8_t *restrict out,
                 uint64_t size, uint64_t width, uint64_t mode) {
    const uint8_t *restrict words = piece->words + first * width;
    const uint8_t *restrict entries = piece->entries;
    const uint64_t entry_count = piece->entry_count;
    if (mode == BITS && width == size && count > 1) {
        memcpy(out, words, count * size);
    } else if (mode == DICTIONARY && count > 1 && entry_count == 1) { /* as in one-hot rows */
        uint64_t codes = 0, value = load(entries, size);
        for (uint64_t i = 0; i < count; i++) codes |= load(words + i * width, width);
        for (uint64_t i = 0; i < count; i++) store(out + i * size, value, size);
        return !codes;
    } else if (mode == DICTIONARY) {
#pragma GCC unroll 4
        for (uint64_t i = 0; i < count; i++) {
            uint64_t code = load(words + i * width, width);
            if (code >= entry_count) return 0;
            store(out + i * size, load(entries + code * size, size), size);
        }
    } else {
        for (uint64_t i = 0; i < count; i++) {
            uint64_t value = load(words + i * width, width);
            if (mode == FLOAT32) {
                float narrow;
                memcpy(&narrow, words + i * 4, 4);
                double wide = (double)narrow;
                memcpy(&value, &wide, 8);
            }
            store(out + i * size, value, size);
        }
    }
    return 1;
}

/* NULL unless the run lies within its piece. */
INLINE const Piece *locate(const Source *source, const Runs *runs, uint64_t i, uint64_t rows,
                           uint64_t *row) {
    uint64_t part = runs->parts ? (uint64_t)runs->parts[i] : 0;
    if (part >= source->piece_count) return NULL;
    const Piece *piece = source->pieces + part;
    *row = (uint64_t)runs->starts[i] - piece->first;
    return *row <= piece->rows && rows <= piece->rows - *row ? piece : NULL;
}

/* Asking for a block of rows before reading any lets the processor wait for them all at once. */
INLINE int gather_single(const Source source, const Runs runs, uint8_t *out, uint64_t size,
                         uint64_t width, uint64_t mode) {
    const Piece *pieces[BLOCK];
    uint64_t rows[BLOCK];
    for (uint64_t first = 0; first < runs.count; first += BLOCK) {
        uint64_t count = runs.count - first < BLOCK ? runs.count - first : BLOCK;
        for (uint64_t i = 0; i < count; i++) {
            if (!(pieces[i] = locate(&source, &runs, first + i, 1, rows + i))) return 0;
            __builtin_prefetch(pieces[i]->words + rows[i] * width);
        }
        for (uint64_t i = 0; i < count; i++)
            if (!widen(pieces[i], rows[i], 1, out + (first + i) * size, size, width, mode))
                return 0;
    }
    return 1;
}

INLINE int gather(const Source source, const Runs runs, uint8_t *out, uint64_t room, uint64_t size,
                  uint64_t width, uint64_t mode) {
    const Piece *piece;
    uint64_t row, each = source.row_elements;
    if (each == 1 && !runs.lengths)
        return runs.count == room && gather_single(source, runs, out, size, width, mode);
    for (uint64_t i = 0; i < runs.count; i++) {
        uint64_t rows = runs.lengths ? (uint64_t)runs.lengths[i] : 1, next = i + AHEAD;
        if (next < runs.count) {
            uint64_t more = runs.lengths ? (uint64_t)runs.lengths[next] : 1;
            if ((piece = locate(&source, &runs, next, more, &row)))
                for (uint64_t at = 0; at < more * each * width && at < MOST_LINES * LINE;
                     at += LINE)
                    __builtin_prefetch(piece->words + row * each * width + at);
        }
        if (!rows) continue;
        if (rows > room || !(piece = locate(&source, &runs, i, rows, &row)) ||
            !widen(piece, row * each, rows * each, out, size, width, mode))
            return 0;
        out += rows * each * size;
        room -= rows;
    }
    return !room;
}

INLINE int rise(const Source source, const int64_t *offsets, uint64_t rows, int64_t limit,
                uint64_t size, uint64_t width, uint64_t mode) {
    const Piece piece = source.pieces[0];
    for (uint64_t row = 0; row < rows; row++) {
        uint64_t start = (uint64_t)offsets[row], stop = (uint64_t)offsets[row + 1];
        int64_t last = -1, fell = 0;
        if (start > stop || stop > piece.rows) return 0;
        for (uint64_t i = start; i < stop; i++) {
            uint64_t bits = load(piece.words + i * width, width);
            if (mode == DICTIONARY) {
                if (bits >= piece.entry_count) return 0;
                bits = load(piece.entries + bits * size, size);
            }
            int64_t index = size == 4 ? (int32_t)(uint32_t)bits : (int64_t)bits;
            fell |= index <= last;
            last = index;
        }
        if (fell || last >= limit) return 0;
    }
    return 1;
}

#define WHEN(s, w, m, call, ...)                                                                   \
    if (source->size == (s) && source->width == (w) && source->mode == (m))                        \
    return call(*source, __VA_ARGS__, s, w, m)
#define NARROW(s, m, ...)                                                                          \
    WHEN(s, 1, m, __VA_ARGS__);                                                                    \
    WHEN(s, 2, m, __VA_ARGS__);                                                                    \
    WHEN(s, 4, m, __VA_ARGS__)
#define OF_4_OR_8_BYTES(...)                                                                       \
    NARROW(4, BITS, __VA_ARGS__);                                                                  \
    NARROW(8, BITS, __VA_ARGS__);                                                                  \
    NARROW(4, DICTIONARY, __VA_ARGS__);                                                            \
    NARROW(8, DICTIONARY, __VA_ARGS__);                                                            \
    WHEN(8, 8, BITS, __VA_ARGS__)

/* Puts the elements of the runs end to end in `out`, whose `rows` they must fill. */
EXPORT int nb_gather(const Source *source, const int32_t *parts, const int64_t *starts,
                     const int64_t *lengths, uint64_t count, uint8_t *out, uint64_t rows) {
    const Runs runs = {parts, starts, lengths, count};
    OF_4_OR_8_BYTES(gather, runs, out, rows);
    WHEN(8, 4, FLOAT32, gather, runs, out, rows);
    WHEN(1, 1, BITS, gather, runs, out, rows);
    WHEN(2, 1, BITS, gather, runs, out, rows);
    WHEN(2, 2, BITS, gather, runs, out, rows);
    WHEN(2, 1, DICTIONARY, gather, runs, out, rows);
    return 0;
}

/* Whether the indices of each sparse row rise strictly, from 0 to below `limit`. */
EXPORT int nb_rise(const Source *source, const int64_t *offsets, uint64_t rows, int64_t limit) {
    if (rows > INT64_MAX) return 0; /* one less than no offsets */
    if (source->piece_count != 1 || source->row_elements != 1) return 0;
    OF_4_OR_8_BYTES(rise, offsets, rows, limit);
    return 0;
}
