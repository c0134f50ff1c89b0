#include "blocks.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

constexpr size_t kGuardBytes = 256;

thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;
thread_local __align__(
    16) unsigned char sapwood_shared_memory[emulation::kMaxSharedBytes + kGuardBytes];

// Saves this stack's registers and its top in `*from`, and resumes the stack whose top is `to`.
// swapcontext would do, but its system call makes the tests fifty times slower.
extern "C" void sapwood_switch_stack(void** from, void* to);
asm(R"(
  .pushsection .text
  .hidden sapwood_switch_stack
  .globl sapwood_switch_stack
sapwood_switch_stack:
  pushq %rbx; pushq %rbp; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbp; popq %rbx
  ret
  .popsection
)");

namespace emulation {
namespace {

constexpr unsigned kWarp = 32;
constexpr size_t kSavedRegisters = 6;
constexpr size_t kStackWords = 4096 + 8;  // the odd line keeps the stacks out of one cache set
constexpr unsigned char kGarbage = 0xa5;

enum class State { kReady, kAtWarpBarrier, kAtBlockBarrier, kDone };

struct Fibre {
  void* top;
  State state;
  unsigned offered;  // to the other lanes
};

struct Machine {
  std::unique_ptr<void*[]> stacks{new void*[kMaxThreads * kStackWords]};
  Fibre fibres[kMaxThreads];
  unsigned exchanged[kWarp];  // what the running warp's lanes offered at their last barrier
  void* scheduler;
  const std::function<void()>* thread;
  unsigned launches = 0;
  bool partial_warp = false;
};

thread_local std::unique_ptr<Machine> machine;

void give_way(State state) {
  Fibre& fibre = machine->fibres[threadIdx.x];
  fibre.state = state;
  sapwood_switch_stack(&fibre.top, machine->scheduler);
}

void start() {
  (*machine->thread)();
  give_way(State::kDone);
}

void reset(unsigned index) {
  void** end = &machine->stacks[(index + 1) * kStackWords];
  end[-1] = nullptr;  // where `start` would return to, which also aligns its frame
  end[-2] = reinterpret_cast<void*>(start);
  machine->fibres[index] = {end - 2 - kSavedRegisters, State::kReady, 0};
}

unsigned in_turn(unsigned step, unsigned count, bool backwards) {
  return backwards ? count - 1 - step : step;
}

// Runs a warp as far as it can go, so that it gets ahead of the others wherever it is allowed to.
bool run_warp(unsigned warp, bool backwards) {
  Fibre* lanes = machine->fibres + warp * kWarp;
  for (;;) {
    for (unsigned step = 0; step < kWarp; ++step) {
      threadIdx.x = warp * kWarp + in_turn(step, kWarp, backwards);
      sapwood_switch_stack(&machine->scheduler, machine->fibres[threadIdx.x].top);
    }
    const auto agrees = [&](const Fibre& lane) { return lane.state == lanes[0].state; };
    if (!std::all_of(lanes, lanes + kWarp, agrees)) return false;
    if (lanes[0].state != State::kAtWarpBarrier) return true;
    for (unsigned lane = 0; lane < kWarp; ++lane) machine->exchanged[lane] = lanes[lane].offered;
  }
}

const char* run_block(size_t shared_bytes, bool backwards) {
  std::memset(sapwood_shared_memory, kGarbage, shared_bytes + kGuardBytes);
  for (unsigned index = 0; index < blockDim.x; ++index) reset(index);
  const unsigned warps = blockDim.x / kWarp;
  for (unsigned done = 0; done < warps;) {
    for (unsigned step = 0; step < warps; ++step) {
      const unsigned warp = in_turn(step, warps, backwards);
      if (!run_warp(warp, backwards)) return "a warp's lanes reached different barriers";
      done += machine->fibres[warp * kWarp].state == State::kDone;
    }
    if (done != 0 && done != warps) return "some warps ended while others were at a barrier";
  }
  const unsigned char* guard = sapwood_shared_memory + shared_bytes;
  if (std::count(guard, guard + kGuardBytes, kGarbage) != kGuardBytes) {
    return "a block wrote past its shared memory";
  }
  return std::exchange(machine->partial_warp, false) ? "only whole warps are emulated" : nullptr;
}

void exchange(unsigned lanes, unsigned value) {
  machine->partial_warp |= lanes != 0xffffffff;
  machine->fibres[threadIdx.x].offered = value;
  give_way(State::kAtWarpBarrier);
}

}  // namespace

const char* run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  if (!machine) machine = std::make_unique<Machine>();
  machine->thread = &thread;
  blockDim = config.blockDim, gridDim = config.gridDim;
  const unsigned variant = machine->launches++ * 0x9e3779b1u >> 30;
  for (unsigned step = 0; step < config.gridDim.x; ++step) {
    blockIdx.x = in_turn(step, config.gridDim.x, variant & 1);
    if (const char* fault = run_block(config.dynamicSmemBytes, (variant / 2 + step) & 1))
      return fault;
  }
  return nullptr;
}

}  // namespace emulation

void __syncthreads() { emulation::give_way(emulation::State::kAtBlockBarrier); }

unsigned __shfl_sync(unsigned lanes, unsigned value, int source) {
  emulation::exchange(lanes, value);
  return emulation::machine->exchanged[source % emulation::kWarp];
}

unsigned __ballot_sync(unsigned lanes, int vote) {
  emulation::exchange(lanes, vote != 0);
  unsigned votes = 0;
  for (unsigned lane = 0; lane < emulation::kWarp; ++lane) {
    votes |= emulation::machine->exchanged[lane] << lane;
  }
  return votes;
}
