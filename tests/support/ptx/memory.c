/* Loads, stores and atomic additions. Each checks its bounds and its alignment. */
#include "machine.h"

static int is_in_a_tensor(const Launch *launch, uint64_t start, uint64_t end) {
    for (int tensor = 0; tensor < launch->tensor_count; tensor++) {
        const uint64_t *bounds = launch->tensors + 2 * tensor;
        if (bounds[0] <= start && end <= bounds[1]) return 1;
    }
    return 0;
}

static int distinct_sectors(char *const *places, Lanes lanes) {
    uint64_t sectors[LANES];
    int count = 0;
    EACH_LANE_IN(lanes) {
        uint64_t sector = (uint64_t)places[lane] / SECTOR_BYTES;
        int earlier = count - 1;
        while (earlier >= 0 && sectors[earlier] != sector) earlier--;
        if (earlier < 0) sectors[count++] = sector;
    }
    return count;
}

/* Find where each thread's access lies in the host's memory. Gives 0 after a fault. */
static int locate(Warp *warp, const Instruction *instruction, Lanes lanes, char **places) {
    Launch *launch = warp->launch;
    uint64_t size = instruction->values * instruction->bytes;
    EACH_LANE_IN(lanes) {
        uint64_t address = warp->registers[instruction->address][lane] + instruction->offset;
        if (instruction->is_shared) {
            address = (uint32_t)address;
            if (address + size > (uint64_t)launch->shared_bytes) launch->fault = SHARED_BOUNDS;
            places[lane] = warp->block->shared + address;
        } else {
            if (!is_in_a_tensor(launch, address, address + size)) launch->fault = GLOBAL_BOUNDS;
            places[lane] = (char *)address;
        }
        if (address & (size - 1)) launch->fault = MISALIGNED;
    }
    if (!instruction->is_shared) {
        launch->sectors[instruction - launch->code] += distinct_sectors(places, lanes);
    }
    return launch->fault == NO_FAULT;
}

/* `statement` runs for each thread and each `value` of its vector, which lies at `place`. */
#define ACCESS(name, c_type, statement)                                                  \
    OPERATION(name) {                                                                    \
        char *places[LANES];                                                             \
        if (!locate(warp, instruction, lanes, places)) return;                           \
        EACH_LANE_IN(lanes) for (int value = 0; value < instruction->values; value++) {  \
            c_type *place = (c_type *)places[lane] + value;                              \
            statement;                                                                   \
        }                                                                                \
    }

/* A load into a wider register extends the number as its type says. */
#define LOAD_AND_STORE(type, c_type)                          \
    ACCESS(ld_##type, c_type, OPERAND(value)[lane] = *place)  \
    ACCESS(st_##type, c_type, *place = OPERAND(value)[lane])
LOAD_AND_STORE(u8, uint8_t)
LOAD_AND_STORE(u16, uint16_t)
LOAD_AND_STORE(u32, uint32_t)
LOAD_AND_STORE(s32, int32_t)
LOAD_AND_STORE(u64, uint64_t)

/* `atom` gives the earlier values back, so its own come after those among the operands. */
#define ATOMIC_ADDITION(type, c_type)                                                  \
    ACCESS(red_add_##type, c_type, *place += as_##type(OPERAND(value)[lane]))          \
    ACCESS(atom_add_##type, c_type, {                                                  \
        c_type earlier = *place;                                                       \
        *place += as_##type(OPERAND(instruction->values + value)[lane]);               \
        OPERAND(value)[lane] = of_##type(earlier);                                     \
    })
ATOMIC_ADDITION(f32, float)
ATOMIC_ADDITION(u32, uint32_t)
