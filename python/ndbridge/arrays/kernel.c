/* The inner loops of reading. kernel.py loads and calls them, and twin.py has each in numpy.
 *
 * Python owns every buffer, and tells its length. All else may come from a damaged file, so each
 * row, offset and code is checked before it is used. A function returns 0 if one does not fit.
 * Nothing need be aligned but structs and arrays of wider numbers. Numbers are little-endian.
 */
#include <stdint.h>
#include <string.h>

_Static_assert(sizeof(void *) == 8, "Python lays out each struct in words of 8 bytes");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are loaded as they are stored");

#define EXPORT __attribute__((visibility("default")))
/* Callers pass constants, so that the compiler makes one tight loop for each combination. */
#define INLINE static inline __attribute__((always_inline))

enum { AHEAD = 16, BLOCK = 128, LINE = 64, MOST_LINES = 8 };
enum { BITS, DICTIONARY, FLOAT32, FROM_DOUBLE, FROM_INTEGER }; /* as in packed.py */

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

EXPORT int nb_interface(void) { return 2; }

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

/* Decoding chunks: see "Compression" in FORMAT.md, and chunks.py. */

enum { MOST_WORDS = 1 << 16 };
enum { BAD_PLANES = 0, SOUND = 1, BAD_FRAME = -1, BAD_CODE = -2, BAD_FLOAT = -3 };

typedef struct {
    uint64_t start, stop;         /* its bytes in the file */
    uint64_t count, planes, head; /* its words, their bytes, and the bytes before them */
    uint64_t mode, entry_count;
    uint64_t first, last;  /* the words that are wanted */
    uint64_t place, width; /* where they go, and in how many bytes each */
} Chunk;

typedef struct {
    const uint8_t *from[8];
    uint64_t sizes[8];
    uint64_t width; /* the fewest bytes that hold each word */
} Planes;

static uint8_t zeros[MOST_WORDS];

static int find_planes(const uint8_t *file, uint64_t size, const Chunk *chunk, Planes *found) {
    if (chunk->stop > size || chunk->start > chunk->stop || chunk->count > MOST_WORDS) return 0;
    if (chunk->planes > 8 || chunk->head > 8) return 0;
    uint64_t sizes = chunk->start + chunk->head, at = sizes + 4 * chunk->planes;
    if (at > chunk->stop) return 0;
    found->width = 1;
    for (uint64_t k = 0; k < 8; k++) {
        uint64_t bytes = k < chunk->planes ? load(file + sizes + 4 * k, 4) : 0;
        if (bytes > chunk->count || bytes > chunk->stop - at) return 0;
        found->from[k] = bytes ? file + at : zeros;
        found->sizes[k] = bytes;
        while (bytes && found->width <= k) found->width *= 2;
        at += bytes;
    }
    return at == chunk->stop;
}

/* Whether these bytes are exactly one zstd frame that says it holds `count` bytes (RFC 8878). */
static int is_one_frame(const uint8_t *frame, uint64_t size, uint64_t count) {
    if (size < 5 || load(frame, 4) != 0xFD2FB528u) return 0;
    const uint64_t flags = frame[4], is_single = flags >> 5 & 1;
    const uint64_t stated = flags >> 6 ? 1u << (flags >> 6) : is_single;
    uint64_t at = 6 - is_single + ((1u << (flags & 3)) >> 1);
    if (!stated || at + stated > size) return 0;
    if (load(frame + at, stated) + (stated == 2 ? 256 : 0) != count) return 0;
    at += stated;
    for (uint64_t block = 0; !(block & 1);) {
        if (at + 3 > size) return 0;
        block = load(frame + at, 2) | (uint64_t)frame[at + 2] << 16;
        at += 3 + ((block >> 1 & 3) == 1 ? 1 : block >> 3);
    }
    return at + (flags & 4) == size;
}

/* Sets the `width` of each chunk to the least that its words need. */
EXPORT int nb_measure(const uint8_t *file, uint64_t size, Chunk *chunks, uint64_t count) {
    Planes planes;
    for (uint64_t i = 0; i < count; i++) {
        if (!find_planes(file, size, chunks + i, &planes)) return BAD_PLANES;
        chunks[i].width = planes.width;
    }
    return SOUND;
}

INLINE int repeats_the_last(const Chunk *chunks, uint64_t i) {
    return i && chunks[i].start == chunks[i - 1].start && chunks[i].count == chunks[i - 1].count;
}

/* Lays the chunks' frames end to end. `totals` gets their bytes, and the bytes that they hold. */
EXPORT int nb_frames(const uint8_t *file, uint64_t size, const Chunk *chunks, uint64_t count,
                     uint8_t *out, uint64_t room, uint64_t *totals) {
    Planes planes;
    totals[0] = totals[1] = 0;
    for (uint64_t i = 0; i < count; i++) {
        if (repeats_the_last(chunks, i)) continue;
        if (!find_planes(file, size, chunks + i, &planes)) return BAD_PLANES;
        for (uint64_t k = 0; k < 8; k++) {
            const uint64_t bytes = planes.sizes[k];
            if (!bytes || bytes == chunks[i].count) continue;
            if (bytes > room - totals[0]) return BAD_PLANES;
            memcpy(out + totals[0], planes.from[k], bytes);
            if (!is_one_frame(out + totals[0], bytes, chunks[i].count)) return BAD_FRAME;
            totals[0] += bytes;
            totals[1] += chunks[i].count;
        }
    }
    return SOUND;
}

INLINE void join(const Planes planes, uint64_t first, uint64_t last, uint8_t *restrict out,
                 uint64_t width) {
    for (uint64_t i = first; i < last; i++)
        for (uint64_t k = 0; k < width; k++) out[(i - first) * width + k] = planes.from[k][i];
}

/* Follows steps, with their sign in bit 0, from `value` to the elements that are wanted. */
INLINE void add_up(const Planes planes, const Chunk chunk, uint64_t value, uint8_t *restrict out,
                   uint64_t width) {
    for (uint64_t i = 0; i < chunk.last; i++) {
        uint64_t word = 0;
        for (uint64_t k = 0; k < width; k++) word |= (uint64_t)planes.from[k][i] << 8 * k;
        value += (word >> 1) ^ (0 - (word & 1));
        if (i >= chunk.first) store(out + (i - chunk.first) * chunk.width, value, chunk.width);
    }
}

/* A type for each width lets the compiler compare many words at once. */
#define ANY_ABOVE(type, words, count, mask, most)                                                  \
    do {                                                                                           \
        type found = 0;                                                                            \
        for (uint64_t i = 0; i < (count); i++)                                                     \
            found |=                                                                               \
                (type)(load((words) + i * sizeof(type), sizeof(type)) & (mask)) > (type)(most);    \
        return found != 0;                                                                         \
    } while (0)

static int any_above(const uint8_t *words, uint64_t count, uint64_t width, uint32_t mask,
                     uint64_t most) {
    if (width > 4) return 1;
    if (most >> 8 * width) return 0;
    if (width == 1) ANY_ABOVE(uint8_t, words, count, mask, most);
    if (width == 2) ANY_ABOVE(uint16_t, words, count, mask, most);
    ANY_ABOVE(uint32_t, words, count, mask, most);
}

#define BY_WIDTH(width, call, ...)                                                                 \
    switch (width) {                                                                               \
    case 1: call(__VA_ARGS__, 1); break;                                                           \
    case 2: call(__VA_ARGS__, 2); break;                                                           \
    case 4: call(__VA_ARGS__, 4); break;                                                           \
    default: call(__VA_ARGS__, 8);                                                                 \
    }

/* Makes the chunks' words, given the bytes that the frames of `nb_frames` hold. */
EXPORT int nb_words(const uint8_t *file, uint64_t size, const Chunk *chunks, uint64_t count,
                    const uint8_t *inflated, uint64_t left, uint8_t *out, uint64_t room) {
    Planes planes = {0};
    for (uint64_t i = 0; i < count; i++) {
        const Chunk chunk = chunks[i];
        if (!repeats_the_last(chunks, i)) {
            if (!find_planes(file, size, &chunk, &planes)) return BAD_PLANES;
            for (uint64_t k = 0; k < 8; k++) {
                if (!planes.sizes[k] || planes.sizes[k] == chunk.count) continue;
                if (chunk.count > left) return BAD_FRAME;
                planes.from[k] = inflated;
                inflated += chunk.count;
                left -= chunk.count;
            }
        }
        const uint64_t width = chunk.width, wanted = chunk.last - chunk.first;
        if (chunk.first > chunk.last || chunk.last > chunk.count || width < planes.width ||
            width > 8 || width & (width - 1) || chunk.place > room ||
            wanted * width > room - chunk.place)
            return BAD_PLANES;
        uint8_t *to = out + chunk.place;
        if (chunk.head) {
            if (chunk.head != width || width > size || chunk.start > size - width)
                return BAD_PLANES;
            BY_WIDTH(planes.width, add_up, planes, chunk, load(file + chunk.start, width), to)
        } else {
            BY_WIDTH(width, join, planes, chunk.first, chunk.last, to)
        }
        if (chunk.mode == DICTIONARY &&
            (!chunk.entry_count || any_above(to, wanted, width, ~0u, chunk.entry_count - 1)))
            return BAD_CODE;
        if (chunk.mode == FLOAT32 && any_above(to, wanted, width, 0x7FFFFFFF, 0x7F800000))
            return BAD_FLOAT;
    }
    return SOUND;
}

/* Shuffling and gathering rows. */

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

/* The items of each row, in a column with `limit` rows. `ends` gets the offsets of the result. */
EXPORT int nb_under(const int64_t *offsets, uint64_t limit, const int64_t *rows, uint64_t count,
                    int64_t *starts, int64_t *lengths, int64_t *ends) {
    uint64_t total = 0;
    ends[0] = 0;
    for (uint64_t i = 0; i < count; i++) {
        if (i + 2 * AHEAD < count && (uint64_t)rows[i + 2 * AHEAD] < limit)
            __builtin_prefetch(offsets + rows[i + 2 * AHEAD]);
        if ((uint64_t)rows[i] >= limit) return 0;
        uint64_t length = (uint64_t)offsets[rows[i] + 1] - (uint64_t)offsets[rows[i]];
        starts[i] = offsets[rows[i]];
        lengths[i] = (int64_t)length;
        ends[i + 1] = (int64_t)(total += length);
    }
    return 1;
}

/* Turns `count` words into elements. Those of either side lie a `step` of bytes apart. */
INLINE int convert(const uint8_t *restrict words, uint64_t word_step, const Piece dictionary,
                   uint64_t count, uint8_t *restrict out, uint64_t out_step, uint64_t size,
                   uint64_t width, uint64_t mode) {
#pragma GCC unroll 8
    for (uint64_t i = 0; i < count; i++) {
        uint64_t value = load(words + i * word_step, width);
        float narrow;
        double wide;
        if (mode == DICTIONARY) {
            if (value >= dictionary.entry_count) return 0;
            value = load(dictionary.entries + value * size, size);
        } else if (mode == FLOAT32) {
            memcpy(&narrow, &value, 4);
            wide = (double)narrow;
            memcpy(&value, &wide, 8);
        } else if (mode == FROM_DOUBLE) {
            const int was_finite = value << 1 < 0xFFE0000000000000u;
            memcpy(&wide, &value, 8);
            narrow = (float)wide;
            value = load((const uint8_t *)&narrow, 4);
            if ((value & 0x7FFFFFFF) == 0x7F800000 && was_finite) return 0;
        } else if (mode == FROM_INTEGER) {
            narrow = width == 4 ? (float)(int32_t)(uint32_t)value : (float)(int64_t)value;
            value = load((const uint8_t *)&narrow, 4);
        }
        store(out + i * out_step, value, size);
    }
    return 1;
}

INLINE int widen(const Piece piece, uint64_t first, uint64_t count, uint8_t *restrict out,
                 uint64_t size, uint64_t width, uint64_t mode) {
    const uint8_t *restrict words = piece.words + first * width;
    if (mode == BITS && width == size) {
        memcpy(out, words, count * size);
    } else if (mode == BITS) {
        for (uint64_t i = 0; i < count; i++)
            store(out + i * size, load(words + i * width, width), size);
    } else {
        return convert(words, width, piece, count, out, size, size, width, mode);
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
            if (!widen(*pieces[i], rows[i], 1, out + (first + i) * size, size, width, mode))
                return 0;
    }
    return 1;
}

/* A short run goes in whole blocks, which may reach into the next. A loop over just its elements
 * would end where the processor cannot foresee. */
INLINE int gather(const Source source, const Runs runs, uint8_t *out, uint64_t room, uint64_t size,
                  uint64_t width, uint64_t mode) {
    const Piece *piece;
    const uint64_t each = source.row_elements, block = mode == BITS ? 128 / size : 8;
    uint64_t row;
    if (each == 1 && !runs.lengths)
        return runs.count == room && gather_single(source, runs, out, size, width, mode);
    for (uint64_t i = 0; i < runs.count; i++) {
        uint64_t rows = runs.lengths ? (uint64_t)runs.lengths[i] : 1, next = i + AHEAD;
        if (next < runs.count) {
            uint64_t more = runs.lengths ? (uint64_t)runs.lengths[next] : 1;
            if ((piece = locate(&source, &runs, next, more, &row))) {
                const uint8_t *words = piece->words + row * each * width;
                const uint64_t bytes = more * each * width;
                for (uint64_t at = 0; at < bytes && at < MOST_LINES * LINE; at += LINE)
                    __builtin_prefetch(words + at);
                __builtin_prefetch(words + bytes);
            }
        }
        if (!rows) continue;
        if (rows > room || !(piece = locate(&source, &runs, i, rows, &row))) return 0;
        const Piece own = *piece;
        const uint64_t count = rows * each, first = row * each;
        if (count > 512 || count + block > room * each || count + block > own.rows * each - first) {
            if (!widen(own, first, count, out, size, width, mode)) return 0;
        } else {
            for (uint64_t k = 0; k < count; k += block)
                if (!widen(own, first + k, block, out + k * size, size, width, mode)) return 0;
        }
        out += count * size;
        room -= rows;
    }
    return !room;
}

/* Counts where an index is not above the one before, which may only be where a row begins. */
INLINE int rise(const Source source, const int64_t *offsets, uint64_t rows, int64_t limit,
                uint64_t size, uint64_t width, uint64_t mode) {
    enum { ROOM = 2048 };
    const Piece piece = source.pieces[0];
    uint64_t start = (uint64_t)offsets[0], stop = (uint64_t)offsets[rows], row = 0;
    uint8_t found[(ROOM + 1) * 8] = {0};
    if (start > stop || stop > piece.rows) return 0;
#define INDEX(i)                                                                                   \
    (size == 4 ? (int32_t)(uint32_t)load(found + (i) * 4, 4) : (int64_t)load(found + (i) * 8, 8))
    for (uint64_t count = 0; start < stop; start += count) {
        store(found, load(found + count * size, size), size);
        count = stop - start < ROOM ? stop - start : ROOM;
        if (!widen(piece, start, count, found + size, size, width, mode)) return 0;
        uint32_t falls = 0, outside = limit <= 0;
        const int64_t most = size == 4 && limit > INT32_MAX ? INT32_MAX : limit - (limit > 0);
        for (uint64_t i = 0; i < count; i++) {
            falls += INDEX(i + 1) <= INDEX(i);
            outside |= size == 4 ? (uint32_t)INDEX(i + 1) > (uint32_t)most
                                 : (uint64_t)INDEX(i + 1) > (uint64_t)most;
        }
        for (; row < rows && (uint64_t)offsets[row] < start + count; row++) {
            if (offsets[row] > offsets[row + 1] || (uint64_t)offsets[row] < start) return 0;
            const uint64_t at = (uint64_t)offsets[row] - start;
            falls -= offsets[row] < offsets[row + 1] && INDEX(at + 1) <= INDEX(at);
        }
        if (falls || outside) return 0;
    }
    for (; row < rows; row++)
        if ((uint64_t)offsets[row] != stop) return 0;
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
    WHEN(2, 2, DICTIONARY, gather, runs, out, rows);
    return 0;
}

/* Whether the indices of each sparse row rise strictly, from 0 to below `limit`. */
EXPORT int nb_rise(const Source *source, const int64_t *offsets, uint64_t rows, int64_t limit) {
    if (rows > INT64_MAX) return 0; /* one less than no offsets */
    if (source->piece_count != 1 || source->row_elements != 1) return 0;
    OF_4_OR_8_BYTES(rise, offsets, rows, limit);
    return 0;
}

/* Numbering equal items. */

/* Items that lie end to end in `bytes` of `data`: between offsets, or else of one `size`. */
typedef struct {
    const int64_t *offsets;
    const uint8_t *data;
    uint64_t count, bytes, size;
} Items;

typedef struct {
    const uint8_t *data;
    uint64_t size, place;
} Distinct;

INLINE uint64_t hash_of(const uint8_t *data, uint64_t size) {
    const uint64_t factor = 0x9E3779B97F4A7C15u;
    uint64_t hash = size, tail = 0;
    for (uint64_t at = 0; at + 8 < size; at += 8) {
        hash = (hash ^ load(data + at, 8)) * factor;
        hash ^= hash >> 32;
    }
    if (size >= 8)
        tail = load(data + size - 8, 8);
    else if (size >= 4)
        tail = load(data, 4) << 32 | load(data + size - 4, 4);
    else
        for (uint64_t at = 0; at < size; at++) tail = tail << 8 | data[at];
    hash = (hash ^ tail) * factor;
    return (hash ^ hash >> 32) * factor >> 32;
}

/* Gives equal items one code, and lists where each first comes. `slots` are `mask` + 1 zeros.
 * Returns how many are distinct, or 0 if that is more than `limit`. */
EXPORT int nb_number(const Items *lists, uint64_t list_count, uint32_t *slots, uint64_t mask,
                     Distinct *distinct, uint64_t limit, uint16_t *codes) {
    enum { MOST_TRIES = 128 }; /* so that no file can make this slow */
    uint64_t place = 0;
    uint32_t count = 0;
    if (limit > UINT16_MAX + 1) return 0;
    for (const Items *list = lists; list < lists + list_count; list++) {
        const Items items = *list;
        for (uint64_t i = 0; i < items.count; i++, place++) {
            uint64_t start = items.offsets ? (uint64_t)items.offsets[i] : i * items.size;
            uint64_t stop = items.offsets ? (uint64_t)items.offsets[i + 1] : start + items.size;
            if (start > stop || stop > items.bytes) return 0;
            const Distinct item = {items.data + start, stop - start, place};
            uint64_t slot = hash_of(item.data, item.size) & mask;
            for (int tries = 0; slots[slot]; slot = (slot + 1) & mask) {
                const Distinct *other = distinct + slots[slot] - 1;
                if (other->size == item.size && memcmp(other->data, item.data, item.size) == 0)
                    break;
                if (++tries > MOST_TRIES) return 0;
            }
            if (!slots[slot]) {
                if (count == limit) return 0;
                distinct[count] = item;
                slots[slot] = ++count;
            }
            codes[place] = (uint16_t)(slots[slot] - 1);
        }
    }
    return (int)count;
}

/* Records, which hold the values of many columns side by side: see records.py. */

enum { RECORDS = 64, MOST_RECORD_BYTES = 512 };

/* An array on its way into records or out of them. Words of `width` become elements of `size`. */
typedef struct {
    uint8_t *values;
    uint64_t step;
    const uint8_t *valid; /* on the way in, `filler` takes the place of each null */
    uint64_t filler, at;  /* `at` is its place in a record */
    const uint8_t *entries;
    uint64_t entry_count, size, width, mode;
} Lane;

#define LANE(s, w, m)                                                                              \
    case (m) * 256 + (s) * 16 + (w):                                                               \
        return convert(from, from_step, dictionary, count, to, to_step, s, w, m)
#define LANES(s, m)                                                                                \
    LANE(s, 1, m);                                                                                 \
    LANE(s, 2, m);                                                                                 \
    LANE(s, 4, m)

static int move(const Lane *lane, const uint8_t *from, uint64_t from_step, uint64_t count,
                uint8_t *to, uint64_t to_step) {
    const Piece dictionary = {.entries = lane->entries, .entry_count = lane->entry_count};
    switch (lane->mode * 256 + lane->size * 16 + lane->width) {
        LANES(1, BITS);
        LANES(2, BITS);
        LANES(4, BITS);
        LANES(8, BITS);
        LANES(1, DICTIONARY);
        LANES(2, DICTIONARY);
        LANES(4, DICTIONARY);
        LANES(8, DICTIONARY);
        LANE(8, 8, BITS);
        LANE(8, 4, FLOAT32);
        LANE(4, 8, FROM_DOUBLE);
        LANE(4, 4, FROM_INTEGER);
        LANE(4, 8, FROM_INTEGER);
    default: return 0;
    }
}

INLINE void fill(const uint8_t *valid, uint64_t count, uint64_t filler, uint8_t *to, uint64_t step,
                 uint64_t size) {
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t kept = 0 - (uint64_t)(valid[i] != 0);
        store(to + i * step, (load(to + i * step, size) & kept) | (filler & ~kept), size);
    }
}

/* Writes the records of the lanes' rows from `first` to `last`. */
EXPORT int nb_pack(const Lane *lanes, uint64_t lane_count, uint64_t first, uint64_t last,
                   uint8_t *records, uint64_t stride) {
    for (uint64_t row = first; row < last; row += RECORDS, records += RECORDS * stride) {
        const uint64_t count = last - row < RECORDS ? last - row : RECORDS;
        for (const Lane *lane = lanes; lane < lanes + lane_count; lane++) {
            const uint8_t *from = lane->values + row * lane->step;
            uint8_t *to = records + lane->at;
            if (row + 3 * RECORDS <=
                last) /* there are too many lanes for the processor to follow */
                for (uint64_t at = 0; at < RECORDS * lane->step; at += LINE)
                    __builtin_prefetch(from + 2 * RECORDS * lane->step + at);
            if (lane->at + lane->size > stride || !move(lane, from, lane->step, count, to, stride))
                return 0;
            if (lane->valid)
                BY_WIDTH(lane->size, fill, lane->valid + row, count, lane->filler, to, stride)
        }
        if (count < RECORDS) break;
    }
    return 1;
}

/* Fills the lanes from the picked records, of which there are `limit`, and 16 more bytes. */
EXPORT int nb_spread(const Lane *lanes, uint64_t lane_count, const uint8_t *records, uint64_t limit,
                     uint64_t stride, const int64_t *picks, uint64_t total) {
    uint8_t near[RECORDS * MOST_RECORD_BYTES + 16];
    if (stride > MOST_RECORD_BYTES) return 0;
    for (uint64_t row = 0; row < total; row += RECORDS) {
        const uint64_t count = total - row < RECORDS ? total - row : RECORDS;
        for (uint64_t i = 0; i < count; i++) {
            const uint64_t pick = (uint64_t)picks[row + i], later = row + i + AHEAD;
            if (later < total && (uint64_t)picks[later] < limit)
                for (uint64_t at = 0; at < stride + LINE; at += LINE)
                    __builtin_prefetch(records + (uint64_t)picks[later] * stride +
                                       (at < stride ? at : stride));
            if (pick >= limit) return 0;
            for (uint64_t at = 0; at < stride; at += 16)
                memcpy(near + i * stride + at, records + pick * stride + at, 16);
        }
        for (const Lane *lane = lanes; lane < lanes + lane_count; lane++)
            if (lane->at + lane->width > stride ||
                !move(lane, near + lane->at, stride, count, lane->values + row * lane->step,
                      lane->step))
                return 0;
    }
    return 1;
}
