/* The state of a simulated GPU. `machine.py` declares the same Instruction and Launch. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { LANES = 32, MOST_OPERANDS = 8, SECTOR_BYTES = 32 };

/* Bit n stands for thread n of a warp. */
typedef uint32_t Lanes;
#define ALL_LANES UINT32_MAX
#define EACH_LANE for (int lane = 0; lane < LANES; lane++)
#define EACH_LANE_IN(lanes) EACH_LANE if ((lanes) >> lane & 1)

/* A register holds 64 bits for each thread of a warp, whatever its type. */
typedef uint64_t Register[LANES];

/* The register file starts with these. The kernel's arguments and constants follow. */
enum { THREAD_ID, LANE_ID, BLOCK_ID, BLOCK_COUNT, SPECIAL_REGISTERS };

/* How an instruction bears on the schedule. */
enum Kind { ARITHMETIC, MEMORY, COLLECTIVE, BARRIER, BRANCH, RETURN };

enum Fault { NO_FAULT, GLOBAL_BOUNDS, SHARED_BOUNDS, MISALIGNED, DIVERGED, DEADLOCK };

typedef struct Instruction Instruction;
typedef struct Warp Warp;
typedef void Operation(Warp *warp, const Instruction *instruction, Lanes lanes);

struct Instruction {
    Operation *operation;
    int32_t kind;
    int32_t guard; /* a predicate's register, or -1 */
    int32_t guard_is_negated;
    int32_t target; /* of a branch */
    /* A memory access moves `values` numbers of `bytes` each, at `address` + `offset`. */
    int32_t is_shared, address, offset, values, bytes;
    int32_t operands[MOST_OPERANDS]; /* registers, in the order of the text, without the address */
};

typedef struct {
    const Instruction *code;
    const uint64_t *constants; /* the values of the registers after the special ones */
    const uint64_t *tensors;   /* each one's first address, and the one after its last */
    /* For each instruction: the threads that reached it, and those whose guard let them run it. */
    uint64_t *reached, *ran;
    uint64_t *sectors; /* for each instruction: the sectors of global memory that it touched */
    uint64_t random;   /* the generator's state */
    int32_t constant_count, tensor_count, registers, shared_bytes, warps, blocks;
    int32_t splits_warps;
    int32_t fault, faulty_instruction;
} Launch;

typedef struct {
    char *shared;
    int live_threads, warps_at_barrier, barrier;
    Warp *warps;
} Block;

struct Warp {
    Launch *launch;
    Block *block;
    Register *registers;
    Lanes waiting; /* the threads that wait for the rest of the warp */
    int meeting;   /* the instruction at which they wait */
};

#define OPERAND(n) (warp->registers[instruction->operands[n]])
#define OPERATION(name) void name(Warp *warp, const Instruction *instruction, Lanes lanes)

/* Read a register's bits as each type, and make bits of a value of each type. */
#define INTEGER_TYPE(type, c_type, unsigned_type)                                \
    static inline c_type as_##type(uint64_t bits) { return (c_type)bits; }       \
    static inline uint64_t of_##type(c_type value) { return (unsigned_type)value; }
INTEGER_TYPE(s8, int8_t, uint8_t)
INTEGER_TYPE(u8, uint8_t, uint8_t)
INTEGER_TYPE(s16, int16_t, uint16_t)
INTEGER_TYPE(u16, uint16_t, uint16_t)
INTEGER_TYPE(s32, int32_t, uint32_t)
INTEGER_TYPE(u32, uint32_t, uint32_t)
INTEGER_TYPE(s64, int64_t, uint64_t)
INTEGER_TYPE(u64, uint64_t, uint64_t)

static inline int as_pred(uint64_t bits) { return bits & 1; }
static inline uint64_t of_pred(int value) { return value & 1; }

typedef union {
    uint32_t bits;
    float value;
} Float;
static inline float as_f32(uint64_t bits) { return (Float){.bits = bits}.value; }
static inline uint64_t of_f32(float value) { return (Float){.value = value}.bits; }

static inline void write_lanes(Register target, const Register values, Lanes lanes) {
    if (lanes == ALL_LANES) {
        memcpy(target, values, sizeof(Register));
    } else {
        EACH_LANE_IN(lanes) target[lane] = values[lane];
    }
}
