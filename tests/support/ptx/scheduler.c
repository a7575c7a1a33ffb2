/* Runs a kernel's blocks, a few at a time, in a random order that the hardware could take.
 *
 * A group is some threads of one warp that stand at the same instruction. After each memory access
 * another group may run, and a group may split in two, as a warp may since Volta. Threads meet
 * again only at a shuffle, a reduction or a barrier.
 */
#include "machine.h"

enum { RESIDENT_BLOCKS = 4, SPLIT_ONE_IN = 16 };

typedef struct {
    Warp *warp;
    Lanes lanes;
    int next; /* the instruction that it runs next */
} Group;

/* The groups that can run. */
typedef struct {
    Group *groups;
    int count;
} Ready;

static uint32_t draw(Launch *launch) {
    launch->random = launch->random * 6364136223846793005ULL + 1442695040888963407ULL;
    return launch->random >> 32;
}

static void make_ready(Ready *ready, Warp *warp, Lanes lanes, int next) {
    if (lanes) ready->groups[ready->count++] = (Group){warp, lanes, next};
}

static Lanes guarded(const Warp *warp, const Instruction *instruction, Lanes lanes) {
    if (instruction->guard < 0) return lanes;
    Lanes set = 0;
    EACH_LANE set |= (Lanes)as_pred(warp->registers[instruction->guard][lane]) << lane;
    return lanes & (instruction->guard_is_negated ? ~set : set);
}

/* Whether these threads are the last of their warp to arrive. */
static int completes_warp(Warp *warp, Lanes lanes, int at) {
    if (warp->waiting && warp->meeting != at) warp->launch->fault = DIVERGED;
    warp->meeting = at;
    warp->waiting |= lanes;
    if (warp->waiting != ALL_LANES) return 0;
    warp->waiting = 0;
    return 1;
}

static void arrive_at_barrier(Ready *ready, Warp *warp, int at) {
    Block *block = warp->block;
    if (block->warps_at_barrier && block->barrier != at) warp->launch->fault = DIVERGED;
    block->barrier = at;
    if (++block->warps_at_barrier < warp->launch->warps) return;
    block->warps_at_barrier = 0;
    for (int number = 0; number < warp->launch->warps; number++) {
        make_ready(ready, block->warps + number, ALL_LANES, at + 1);
    }
}

/* Run a group until it has accessed memory, must wait, or ends. */
static void run_group(Ready *ready, Group group) {
    Warp *warp = group.warp;
    Launch *launch = warp->launch;
    Lanes lanes = group.lanes;
    for (int at = group.next; lanes && launch->fault == NO_FAULT; at++) {
        const Instruction *instruction = launch->code + at;
        Lanes active = guarded(warp, instruction, lanes);
        launch->faulty_instruction = at;
        launch->reached[at] += __builtin_popcount(lanes);
        launch->ran[at] += __builtin_popcount(active);
        if (!active) continue;
        switch (instruction->kind) {
        case ARITHMETIC:
            instruction->operation(warp, instruction, active);
            break;
        case MEMORY:
            instruction->operation(warp, instruction, active);
            make_ready(ready, warp, lanes, at + 1);
            return;
        case COLLECTIVE:
            make_ready(ready, warp, lanes & ~active, at + 1);
            if (!completes_warp(warp, active, at)) return;
            lanes = ALL_LANES;
            instruction->operation(warp, instruction, lanes);
            /* The scheduler may split the warp again before its next access. */
            if (launch->splits_warps && draw(launch) % SPLIT_ONE_IN == 0) {
                make_ready(ready, warp, lanes, at + 1);
                return;
            }
            break;
        case BARRIER:
            make_ready(ready, warp, lanes & ~active, at + 1);
            if (completes_warp(warp, active, at)) arrive_at_barrier(ready, warp, at);
            return;
        case BRANCH:
            make_ready(ready, warp, lanes & ~active, at + 1);
            lanes = active;
            at = instruction->target - 1;
            break;
        case RETURN:
            warp->block->live_threads -= __builtin_popcount(active);
            lanes &= ~active;
        }
    }
}

/* Half of the time the last group goes on, so that some threads get far ahead of the others. */
static Group take_group(Launch *launch, Ready *ready) {
    int chosen = draw(launch) % 2 ? ready->count - 1 : (int)(draw(launch) % ready->count);
    Group group = ready->groups[chosen];
    ready->groups[chosen] = ready->groups[--ready->count];
    if (launch->splits_warps && draw(launch) % SPLIT_ONE_IN == 0) {
        Lanes behind = group.lanes & draw(launch);
        make_ready(ready, group.warp, behind, group.next);
        group.lanes &= ~behind;
    }
    return group;
}

/* Memory that a kernel has not written yet reads as NaN, or as -1. */
static void poison(void *memory, size_t bytes) { memset(memory, 0xff, bytes); }

static void set_up_warp(Launch *launch, Block *block, int number) {
    Register *registers = malloc(launch->registers * sizeof(Register));
    poison(registers, launch->registers * sizeof(Register));
    EACH_LANE {
        registers[THREAD_ID][lane] = number * LANES + lane;
        registers[LANE_ID][lane] = lane;
        registers[BLOCK_COUNT][lane] = launch->blocks;
    }
    for (int constant = 0; constant < launch->constant_count; constant++) {
        EACH_LANE registers[SPECIAL_REGISTERS + constant][lane] = launch->constants[constant];
    }
    block->warps[number] = (Warp){launch, block, registers};
}

static void start_block(Launch *launch, Ready *ready, Block *block, int block_id) {
    poison(block->shared, launch->shared_bytes);
    block->live_threads = launch->warps * LANES;
    for (Warp *warp = block->warps; warp < block->warps + launch->warps; warp++) {
        EACH_LANE warp->registers[BLOCK_ID][lane] = block_id;
        make_ready(ready, warp, ALL_LANES, 0);
    }
}

void run_kernel(Launch *launch) {
    Block blocks[RESIDENT_BLOCKS];
    Ready ready = {malloc(RESIDENT_BLOCKS * launch->warps * LANES * sizeof(Group))};
    int started = 0;
    for (Block *block = blocks; block < blocks + RESIDENT_BLOCKS; block++) {
        *block = (Block){malloc(launch->shared_bytes), .warps = malloc(launch->warps * sizeof(Warp))};
        for (int number = 0; number < launch->warps; number++) set_up_warp(launch, block, number);
        if (started < launch->blocks) start_block(launch, &ready, block, started++);
    }
    while (ready.count && launch->fault == NO_FAULT) {
        Group group = take_group(launch, &ready);
        run_group(&ready, group);
        if (!group.warp->block->live_threads && started < launch->blocks) {
            start_block(launch, &ready, group.warp->block, started++);
        }
    }
    for (Block *block = blocks; block < blocks + RESIDENT_BLOCKS; block++) {
        if (block->live_threads && launch->fault == NO_FAULT) launch->fault = DEADLOCK;
        for (int number = 0; number < launch->warps; number++) free(block->warps[number].registers);
        free(block->warps);
        free(block->shared);
    }
    free(ready.groups);
}
