// mrl.bridge.branches.branch_out for a bidder of three layers of 384, one position at a time.
//
// Most inputs are 0, and so are two thirds of the hidden units, so each layer adds up only the rows
// of the others. With 8 bits to a weight in the middle layers, the network fits the cache.

#include <immintrin.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define EACH(j, n) _Pragma("GCC unroll 24") for (int j = 0; j < (n); j++)

enum { WIDTH = 384, OUTPUTS = 80, CALLS = 38, FIRST_BID = 3, TABLES = 4 };
// Where each input starts: the bits of encoding.py, and then the features of features._derive.
enum {
    PASSED = 4, BIDS = 8, CARDS = 428, BITS = 480, STRAIN = BITS, LEVEL = STRAIN + 45,
    HEIGHT = LEVEL + 9, HIGHEST = HEIGHT + 7, DOUBLED = HIGHEST + 12, NAMED = DOUBLED + 4,
    LENGTH = NAMED + 20, STRENGTH = LENGTH + 24, LONGEST = STRENGTH + 18, SHORTEST = LONGEST + 3,
    TOTAL = SHORTEST + 3, CONTROLS, POINTS, FIT = POINTS + 4, FIT_POINTS = FIT + 36,
    INPUTS = FIT_POINTS + 9
};

typedef struct { int8_t rows[WIDTH][WIDTH]; float bias[WIDTH], scale[WIDTH]; } Middle;
typedef struct {
    uint16_t first[INPUTS][WIDTH], last[WIDTH][OUTPUTS];  // In half precision.
    float first_bias[WIDTH], last_bias[OUTPUTS];
    Middle middle[2];
} Network;

typedef struct { int count, index[WIDTH + 16]; float value[WIDTH + 16]; } Sparse;

typedef struct {  // Bids count from 1 here, so that 0 is none. Seats count from North.
    int turn, bid, side, doubles, passes_left, events;
    int8_t event[105], by[105], passed[4], latest[3][4], first[4], named[4][5], declarer[2][5];
} Auction;

typedef struct {  // The caller's. The branches go into the last six, as far as `room` allows.
    const Network *network[2];  // The learner, and the past copy.
    const int8_t *owner, *dealer, *vulnerable, *past_side, *tricks, *imps;
    const int16_t *scores;
    int8_t *obs, *mask, *call, *likeliest;
    float *weight, *gain;
} Arrays;

typedef struct {
    const Arrays *a;
    const int8_t *owner, *vulnerable, *tricks;
    int past_side, other_room[TABLES], length[4][4], points[4][4], found, room;
    float floor, hand[4][WIDTH];  // What each seat's cards add to the first layer.
    struct drand48_data lots;
} Walk;

static inline void put(Sparse *x, int index, float value) {
    x->index[x->count] = index;
    x->value[x->count] = value;
    x->count += value != 0;
}

static inline void put_at_least(Sparse *x, int start, int count, int low, int high) {
    for (int k = low; k <= high && k <= count; k++) put(x, start + k - low, 1);
}

static inline __attribute__((always_inline)) void add_rows(
    const uint16_t *rows, int width, const float *bias, const Sparse *x, float *out) {
    __m512 sum[WIDTH / 16];
    EACH(j, width / 16) sum[j] = _mm512_loadu_ps(bias + 16 * j);
    for (int i = 0; i < x->count; i++) {
        const __m256i *row = (const __m256i *)(rows + x->index[i] * width);
        EACH(j, width / 16) sum[j] += x->value[i] * _mm512_cvtph_ps(_mm256_loadu_si256(row + j));
    }
    EACH(j, width / 16) _mm512_storeu_ps(out + 16 * j, sum[j]);
}

static inline void rectify(const float *units, Sparse *x) {
    __m512i index = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    int count = 0;
    for (int j = 0; j < WIDTH; j += 16, index = _mm512_add_epi32(index, _mm512_set1_epi32(16))) {
        __m512 some = _mm512_loadu_ps(units + j);
        __mmask16 on = _mm512_cmp_ps_mask(some, _mm512_setzero_ps(), _CMP_GT_OQ);
        _mm512_storeu_ps(x->value + count, _mm512_maskz_compress_ps(on, some));
        _mm512_storeu_si512(x->index + count, _mm512_maskz_compress_epi32(on, index));
        count += __builtin_popcount(on);
    }
    x->count = count;
}

// Four rows at a time. Interleaving them shuffles the columns, which the packing has allowed for.
static inline void middle_layer(const Middle *layer, float *units) {
    Sparse x;
    float most = 1e-6f;
    for (int j = 0; j < WIDTH; j++) most = fmaxf(most, units[j]);
    rectify(units, &x);
    memset(x.index + x.count, 0, 64), memset(x.value + x.count, 0, 64);
    int32_t bytes[WIDTH / 4 + 4];
    for (int i = 0; i < x.count; i += 16) {
        __m512i whole = _mm512_cvtps_epi32(_mm512_loadu_ps(x.value + i) * (255 / most));
        _mm_storeu_si128((__m128i *)(bytes + i / 4), _mm512_cvtepi32_epi8(whole));
    }
    for (int start = 0; start < WIDTH; start += 192) {
        __m512i sum[12] = {0}, r[4];
        for (int i = 0; i < x.count; i += 4) EACH(j, 3) {
            EACH(k, 4) r[k] = _mm512_loadu_si512(layer->rows[x.index[i + k]] + start + 64 * j);
            __m512i by = _mm512_set1_epi32(bytes[i / 4]), *s = sum + 4 * j;
            __m512i a = _mm512_unpacklo_epi8(r[0], r[1]), b = _mm512_unpacklo_epi8(r[2], r[3]);
            __m512i c = _mm512_unpackhi_epi8(r[0], r[1]), d = _mm512_unpackhi_epi8(r[2], r[3]);
            s[0] = _mm512_dpbusd_epi32(s[0], by, _mm512_unpacklo_epi16(a, b));
            s[1] = _mm512_dpbusd_epi32(s[1], by, _mm512_unpackhi_epi16(a, b));
            s[2] = _mm512_dpbusd_epi32(s[2], by, _mm512_unpacklo_epi16(c, d));
            s[3] = _mm512_dpbusd_epi32(s[3], by, _mm512_unpackhi_epi16(c, d));
        }
        EACH(j, 12) {
            int at = start + 16 * j;
            __m512 scale = _mm512_loadu_ps(layer->scale + at) * (most / 255);
            __m512 bias = _mm512_loadu_ps(layer->bias + at);
            _mm512_storeu_ps(units + at, _mm512_cvtepi32_ps(sum[j]) * scale + bias);
        }
    }
}

static const Network *network_of(const Walk *w, int seat) {
    return w->a->network[seat % 2 == w->past_side];
}

static void hand_bits(const Walk *w, int seat, Sparse *x) {
    put(x, w->vulnerable[seat % 2], 1), put(x, 2 + w->vulnerable[1 - seat % 2], 1);
    for (int card = 0; card < 52; card++) put(x, CARDS + card, w->owner[card] == seat);
}

static void auction_bits(const Auction *s, Sparse *x) {
    for (int r = 0; r < 4; r++) put(x, PASSED + r, s->passed[(s->turn + r) % 4]);
    for (int e = 0; e < s->events; e++)
        put(x, BIDS + 4 * s->event[e] + ((s->by[e] - s->turn) & 3), 1);
}

static void look_at_hand(Walk *w, int seat) {
    Sparse x;
    int *length = w->length[seat], *points = w->points[seat];
    int total = 0, controls = 0, longest = 0, shortest = 13;
    x.count = 0, hand_bits(w, seat, &x);
    memset(length, 0, 16), memset(points, 0, 16);
    for (int i = 2; i < x.count; i++) {
        int card = x.index[i] - CARDS, worth = card < 36 ? 0 : card / 4 - 8;
        length[card % 4]++, points[card % 4] += worth;
        total += worth, controls += worth > 2 ? worth - 2 : 0;
    }
    for (int suit = 0; suit < 4; suit++) {
        put_at_least(&x, LENGTH + 6 * suit, length[suit], 2, 7);
        put(&x, POINTS + suit, points[suit] / 4.f);
        if (length[suit] > longest) longest = length[suit];
        if (length[suit] < shortest) shortest = length[suit];
    }
    put_at_least(&x, STRENGTH, total, 5, 22);
    put_at_least(&x, LONGEST, longest, 5, 7), put_at_least(&x, SHORTEST, shortest, 1, 3);
    put(&x, TOTAL, (total - 10) / 4.f), put(&x, CONTROLS, (controls - 3) / 2.f);
    const Network *network = network_of(w, seat);
    add_rows(network->first[0], WIDTH, network->first_bias, &x, w->hand[seat]);
}

static void auction_features(const Walk *w, const Auction *s, Sparse *x) {
    int landmarks[9] = {s->bid};
    for (int r = 0; r < 4; r++) {
        int seat = (s->turn + r) % 4;
        landmarks[1 + r] = s->latest[0][seat], landmarks[5 + r] = s->first[seat];
        EACH(k, 3) put(x, HIGHEST + 4 * k + r, s->bid && s->latest[k][seat] == s->bid);
        put(x, DOUBLED + r, s->latest[1][seat] > 0);
        EACH(strain, 5) put(x, NAMED + 5 * r + strain, s->named[seat][strain]);
    }
    put_at_least(x, HEIGHT, (s->bid + 4) / 5, 1, 7);
    for (int i = 0; i < 9; i++) {
        if (!landmarks[i]) continue;
        int strain = (landmarks[i] - 1) % 5;
        put(x, STRAIN + 5 * i + strain, 1), put(x, LEVEL + i, (landmarks[i] + 4) / 5 / 3.f);
        if (strain == 4) continue;
        put_at_least(x, FIT + 4 * i, w->length[s->turn][strain], 2, 5);
        put(x, FIT_POINTS + i, w->points[s->turn][strain] / 4.f);
    }
}

static int legal(const Auction *s, int call) {
    int ours = s->side == s->turn % 2;
    if (call >= FIRST_BID) return call - FIRST_BID >= s->bid;
    return !call || (s->bid && s->doubles == call - 1 && ours == call - 1);
}

// Fills in the logits, and returns the likeliest call.
static int think(const Walk *w, const Auction *s, float *logits) {
    const Network *network = network_of(w, s->turn);
    float units[WIDTH], out[OUTPUTS];
    Sparse x;
    x.count = 0, auction_bits(s, &x), auction_features(w, s, &x);
    add_rows(network->first[0], WIDTH, w->hand[s->turn], &x, units);
    middle_layer(network->middle, units), middle_layer(network->middle + 1, units);
    rectify(units, &x), add_rows(network->last[0], OUTPUTS, network->last_bias, &x, out);
    int likeliest = 0;
    for (int call = 0; call < CALLS; call++) {
        int bid = call - FIRST_BID;
        logits[call] = legal(s, call) ? out[call] : -1e9f;
        if (bid >= s->bid) logits[call] += out[CALLS + (bid - s->bid) / 5 * 5 + bid % 5];
        if (logits[call] > logits[likeliest]) likeliest = call;
    }
    return likeliest;
}

static Auction after(Auction s, int call) {
    int seat = s.turn, strain = (call - FIRST_BID) % 5;
    s.turn = (seat + 1) % 4, s.passes_left = call ? 3 : s.passes_left - 1;
    if (call >= FIRST_BID) {
        s.bid = call - FIRST_BID + 1, s.side = seat % 2;
        if (!s.named[seat][strain]++ && !s.named[seat ^ 2][strain])
            s.declarer[s.side][strain] = seat;
        if (!s.first[seat]) s.first[seat] = s.bid;
    }
    if (call) {
        s.doubles = call < FIRST_BID ? call : 0, s.latest[s.doubles][seat] = s.bid;
        s.event[s.events] = 3 * (s.bid - 1) + s.doubles, s.by[s.events++] = seat;
    }
    s.passed[seat] |= !s.bid;
    return s;
}

// North-South's IMPs against the likeliest auction, which is the first to end.
static float result(Walk *w, const Auction *s, int likeliest) {
    float sum = 0;
    for (int table = 0; table < TABLES; table++) {
        int score = 0, strain = (s->bid - 1) % 5;
        if (s->bid) {
            int taken = w->tricks[20 * table + 5 * s->declarer[s->side][strain] + strain];
            int contract = 2 * (3 * (s->bid - 1) + s->doubles) + w->vulnerable[s->side];
            score = (1 - 2 * s->side) * w->a->scores[14 * contract + taken];
        }
        if (likeliest) w->other_room[table] = score;
        int ahead = score - w->other_room[table], tens = abs(ahead) / 10;
        sum += (ahead < 0 ? -1 : 1) * w->a->imps[tens < 400 ? tens : 400];
    }
    return sum / TABLES;
}

static void record(Walk *w, const Auction *s, int call, int likeliest, float weight, float gain) {
    long row = w->found++;
    if (row >= w->room) return;
    Sparse x;
    x.count = 0, hand_bits(w, s->turn, &x), auction_bits(s, &x);
    memset(w->a->obs + BITS * row, 0, BITS);
    for (int i = 0; i < x.count; i++) w->a->obs[BITS * row + x.index[i]] = 1;
    for (int each = 0; each < CALLS; each++) w->a->mask[CALLS * row + each] = legal(s, each);
    w->a->call[row] = call, w->a->likeliest[row] = likeliest;
    w->a->weight[row] = weight, w->a->gain[row] = gain;
}

// North-South's expected IMPs from here on.
static float value(Walk *w, Auction s, float reach, int main_line) {
    if (!s.passes_left) return result(w, &s, main_line);
    float logits[CALLS], odds[CALLS], sum = 0;
    int likeliest = think(w, &s, logits);
    if (s.turn % 2 == w->past_side) return value(w, after(s, likeliest), reach, main_line);
    for (int call = 0; call < CALLS; call++) {
        float behind = logits[likeliest] - logits[call];
        sum += odds[call] = behind < 14 ? expf(-behind) : 0;
    }
    float usual = value(w, after(s, likeliest), reach / sum, main_line), expected = usual;
    double lot;
    drand48_r(&w->lots, &lot);
    for (int call = 0; call < CALLS; call++) {
        float chance = odds[call] / sum, tried = fminf(chance * reach / w->floor, 1);
        if (call == likeliest || fmax(lot, 1e-6) >= tried) continue;
        float gain = value(w, after(s, call), reach * chance / tried, 0) - usual;
        expected += chance / tried * gain;
        record(w, &s, call, likeliest, reach / tried, s.turn % 2 ? -gain : gain);
    }
    return expected;
}

// Returns the number of branches, which may be more than there was room for.
int branch_out(const Arrays *a, int deals, int room, float floor, long seed) {
    Walk w = {.a = a, .room = room, .floor = floor};
    srand48_r(seed, &w.lots);
    for (int learners_only = 0; learners_only < 2; learners_only++)  // One cache-load at a time.
        for (int d = 0; d < deals; d++) {
            if ((a->past_side[d] < 0) != learners_only) continue;
            w.owner = a->owner + 52 * d, w.vulnerable = a->vulnerable + 2 * d;
            w.tricks = a->tricks + 20 * TABLES * d, w.past_side = a->past_side[d];
            for (int seat = 0; seat < 4; seat++) look_at_hand(&w, seat);
            value(&w, (Auction){.turn = a->dealer[d], .passes_left = 4}, 1, 1);
        }
    return w.found;
}
