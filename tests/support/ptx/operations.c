/* What each instruction computes. `add.rn.f32` is the function `add_f32`, and so on.
 *
 * An instruction that has no function here is refused when a kernel is assembled. Approximate
 * instructions, such as `ex2.approx`, are as exact as the C library.
 */
#include "machine.h"

/* An operation on each thread's own values. X, Y and Z read its sources as some type. */
#define X(type) as_##type(OPERAND(1)[lane])
#define Y(type) as_##type(OPERAND(2)[lane])
#define Z(type) as_##type(OPERAND(3)[lane])
#define ELEMENTWISE(name, type, expression)              \
    OPERATION(name) {                                    \
        Register results;                                \
        EACH_LANE results[lane] = of_##type(expression); \
        write_lanes(OPERAND(0), results, lanes);         \
    }

#define NUMBER(T)                                   \
    ELEMENTWISE(mov_##T, T, X(T))                   \
    ELEMENTWISE(add_##T, T, X(T) + Y(T))            \
    ELEMENTWISE(sub_##T, T, X(T) - Y(T))            \
    ELEMENTWISE(mul_##T, T, X(T) * Y(T))            \
    ELEMENTWISE(neg_##T, T, -X(T))                  \
    ELEMENTWISE(selp_##T, T, Z(pred) ? X(T) : Y(T)) \
    ELEMENTWISE(setp_eq_##T, pred, X(T) == Y(T))    \
    ELEMENTWISE(setp_lt_##T, pred, X(T) < Y(T))     \
    ELEMENTWISE(setp_le_##T, pred, X(T) <= Y(T))    \
    ELEMENTWISE(setp_gt_##T, pred, X(T) > Y(T))     \
    ELEMENTWISE(setp_ge_##T, pred, X(T) >= Y(T))    \
    ELEMENTWISE(setp_ne_##T, pred, X(T) < Y(T) || X(T) > Y(T))

/* A shift by the whole width or more leaves only the sign, and is undefined in C. */
#define INTEGER(T, BITS)                                                            \
    NUMBER(T)                                                                       \
    ELEMENTWISE(mad_##T, T, X(T) * Y(T) + Z(T))                                     \
    ELEMENTWISE(min_##T, T, X(T) < Y(T) ? X(T) : Y(T))                              \
    ELEMENTWISE(max_##T, T, X(T) > Y(T) ? X(T) : Y(T))                              \
    ELEMENTWISE(shr_##T, T, Y(u32) < BITS ? X(T) >> Y(u32) : X(T) < 0 ? -1 : 0)     \
    ELEMENTWISE(cvt_f32_##T, f32, X(T))

#define LOGIC(T)                         \
    ELEMENTWISE(and_##T, T, X(T) & Y(T)) \
    ELEMENTWISE(or_##T, T, X(T) | Y(T))  \
    ELEMENTWISE(xor_##T, T, X(T) ^ Y(T)) \
    ELEMENTWISE(not_##T, T, ~X(T))

#define INTEGERS(BITS)     \
    INTEGER(s##BITS, BITS) \
    INTEGER(u##BITS, BITS) \
    LOGIC(u##BITS)         \
    ELEMENTWISE(shl_u##BITS, u##BITS, Y(u32) < BITS ? X(u64) << Y(u32) : 0)

INTEGERS(16)
INTEGERS(32)
INTEGERS(64)
LOGIC(pred)
ELEMENTWISE(mov_pred, pred, X(pred))

#define CONVERSION(TO, FROM) ELEMENTWISE(cvt_##TO##_##FROM, TO, X(FROM))
CONVERSION(u16, u32)
CONVERSION(u16, u64)
CONVERSION(u32, u16)
CONVERSION(u32, u64)
CONVERSION(u64, u16)
CONVERSION(u64, u32)
CONVERSION(s32, s16)
CONVERSION(s64, s32)

ELEMENTWISE(mul_wide_s32, s64, (int64_t)X(s32) * Y(s32))
ELEMENTWISE(mul_wide_u32, u64, (uint64_t)X(u32) * Y(u32))
ELEMENTWISE(mad_wide_s32, s64, (int64_t)X(s32) * Y(s32) + Z(s64))
ELEMENTWISE(mad_wide_u32, u64, (uint64_t)X(u32) * Y(u32) + Z(u64))
ELEMENTWISE(popc_u32, u32, __builtin_popcount(X(u32)))

#define HALVES(WHOLE, HALF, BITS)                                                  \
    ELEMENTWISE(mov_pack_##WHOLE, WHOLE, (uint64_t)Y(HALF) << BITS | X(HALF))      \
    OPERATION(mov_unpack_##WHOLE) {                                                \
        EACH_LANE_IN(lanes) {                                                      \
            OPERAND(0)[lane] = of_##HALF(Y(WHOLE));                                \
            OPERAND(1)[lane] = of_##HALF(Y(WHOLE) >> BITS);                        \
        }                                                                          \
    }
HALVES(u32, u16, 16)
HALVES(u64, u32, 32)

/* Z bits of X, from bit Y on. */
ELEMENTWISE(bfe_u32, u32, (uint64_t)X(u32) >> (Y(u8) & 63) & ((1ULL << (Z(u8) & 63)) - 1))

/* Each four bits of the selector pick one of eight bytes, or that byte's sign. */
static uint32_t permuted(uint64_t bytes, uint32_t selector) {
    uint32_t result = 0;
    for (int place = 0; place < 4; place++, selector >>= 4) {
        uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
        if (selector & 8) byte = byte & 0x80 ? 0xff : 0;
        result |= byte << 8 * place;
    }
    return result;
}
ELEMENTWISE(prmt_u32, u32, permuted((uint64_t)Y(u32) << 32 | X(u32), Z(u32)))

NUMBER(f32)
ELEMENTWISE(fma_f32, f32, fmaf(X(f32), Y(f32), Z(f32)))
ELEMENTWISE(div_f32, f32, X(f32) / Y(f32))
ELEMENTWISE(rcp_f32, f32, 1 / X(f32))
ELEMENTWISE(min_f32, f32, fminf(X(f32), Y(f32)))
ELEMENTWISE(max_f32, f32, fmaxf(X(f32), Y(f32)))
ELEMENTWISE(abs_f32, f32, fabsf(X(f32)))
ELEMENTWISE(sqrt_f32, f32, sqrtf(X(f32)))
ELEMENTWISE(rsqrt_f32, f32, 1 / sqrtf(X(f32)))
ELEMENTWISE(ex2_f32, f32, exp2f(X(f32)))
ELEMENTWISE(lg2_f32, f32, log2f(X(f32)))
ELEMENTWISE(cvt_rmi_f32_f32, f32, floorf(X(f32)))

/* A comparison that ends in u is also true if either number is NaN. */
ELEMENTWISE(setp_equ_f32, pred, !(X(f32) < Y(f32) || X(f32) > Y(f32)))
ELEMENTWISE(setp_neu_f32, pred, !(X(f32) == Y(f32)))
ELEMENTWISE(setp_ltu_f32, pred, !(X(f32) >= Y(f32)))
ELEMENTWISE(setp_leu_f32, pred, !(X(f32) > Y(f32)))
ELEMENTWISE(setp_gtu_f32, pred, !(X(f32) <= Y(f32)))
ELEMENTWISE(setp_geu_f32, pred, !(X(f32) < Y(f32)))
ELEMENTWISE(setp_nan_f32, pred, isunordered(X(f32), Y(f32)))
ELEMENTWISE(setp_num_f32, pred, !isunordered(X(f32), Y(f32)))

/* Collectives run once the whole warp has arrived. Operand 3 of a shuffle divides the warp into
 * segments, and bounds the source. A thread whose source is out of bounds keeps its own value. */
#define SHUFFLE(name, source_lane, is_in_bounds)                       \
    OPERATION(name) {                                                  \
        Register results;                                              \
        EACH_LANE {                                                    \
            int step = Y(u32) & 31, segment = Z(u32) >> 8 & 31;        \
            int bound = (lane & segment) | (Z(u32) & 31 & ~segment);   \
            int source = source_lane;                                  \
            results[lane] = OPERAND(1)[is_in_bounds ? source : lane];  \
        }                                                              \
        write_lanes(OPERAND(0), results, lanes);                       \
    }
SHUFFLE(shfl_bfly_u32, lane ^ step, source <= bound)
SHUFFLE(shfl_up_u32, lane - step, source >= bound)
SHUFFLE(shfl_idx_u32, (lane & segment) | (step & ~segment), source <= bound)

#define REDUCTION(name, T, combined)                           \
    OPERATION(name) {                                          \
        int64_t total = as_##T(OPERAND(1)[0]);                 \
        for (int lane = 1; lane < LANES; lane++) total = combined; \
        EACH_LANE OPERAND(0)[lane] = of_##T(total);            \
    }
REDUCTION(redux_add_s32, s32, total + X(s32))
REDUCTION(redux_max_s32, s32, total > X(s32) ? total : X(s32))

/* The threads have met, which is all that this asks for. */
OPERATION(bar_warp) {}
