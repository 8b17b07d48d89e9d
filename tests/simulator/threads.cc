// A GPU's threads, on fibers. Blocks run from the last to the first. A warp runs on alone until it
// reaches a barrier, and odd blocks take their warps backwards, so that a race gives a wrong
// result.

#include "tests/simulator/threads.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "elf_core/coroutine.h"
#include "kernels/cuda/numbers.cuh"

namespace elf::gpu {
namespace {

enum class State : std::uint8_t { kAtProduct, kAtShuffle, kAtBarrier, kDone };

struct Thread {
  std::unique_ptr<Coroutine> fiber;
  State state = State::kDone;
  std::array<Word, 6> operands{};
  float* sums = nullptr;
};

struct Block {
  const Launch* launch = nullptr;
  const Call* call = nullptr;
  int index = 0;
  int current = 0;
  Precision precision{};
  std::shared_ptr<std::byte> shared;
  std::vector<Thread> threads;
};

// Never destroyed, since its fibers never return. The caller holds a lock.
Block& block() {
  static Block& only = *new Block;
  return only;
}

Thread& stop_at(State state) {
  Thread& thread = block().threads[block().current];
  thread.state = state;
  thread.fiber->suspend();
  return thread;
}

// The fragments of PTX's mma.m16n8k16, and of mma.m16n8k8 for TF32.
void multiply_fragments(std::span<Thread> warp, Precision precision) {
  const int numbers = per_word(precision);
  float a[16][16] = {};
  float b[16][8] = {};
  for (int lane = 0; lane < kWarp; ++lane) {
    for (int n = 0; n < 6 * numbers; ++n) {
      const int word = n / numbers;
      const Word bits = warp[lane].operands[word];
      const float x =
          decode(precision, numbers == 1 ? bits & 0xffffe000 : bits >> n % 2 * 16 & 0xffff);
      const int k = (lane % 4 + (word < 4 ? word / 2 : word - 4) * 4) * numbers + n % numbers;
      (word < 4 ? a[lane / 4 + word % 2 * 8][k] : b[k][lane / 4]) = x;
    }
  }
  for (int row = 0; row < 16; ++row) {
    std::array<float, 8> sums{};
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) sums[column] += a[row][k] * b[k][column];
    }
    for (int column = 0; column < 8; ++column)
      warp[row % 8 * 4 + column / 2].sums[row / 8 * 2 + column % 2] += sums[column];
  }
}

// Returns whether it stopped at a barrier.
bool run_warp(int first) {
  const std::span warp(&block().threads[first], kWarp);
  while (true) {
    for (block().current = first; block().current < first + kWarp; ++block().current)
      warp[block().current - first].fiber->resume();
    const State state = warp[0].state;
    // On a GPU, a warp whose lanes meet at different instructions would hang.
    if (std::ranges::count(warp, state, &Thread::state) < kWarp) std::abort();
    if (state == State::kDone || state == State::kAtBarrier) return state == State::kAtBarrier;
    if (state == State::kAtProduct) multiply_fragments(warp, block().precision);
    if (state != State::kAtShuffle) continue;
    for (Word lane = 0; lane < kWarp; ++lane)
      warp[lane].operands[2] = warp[lane ^ warp[lane].operands[1]].operands[0];
  }
}

}  // namespace

void simulate(const Launch& launch, const Call& call) {
  Block& now = block();
  while (std::ssize(now.threads) < launch.threads) {
    const auto work = [&now] {
      for (;; stop_at(State::kDone)) now.launch->kernel(*now.call);
    };
    now.threads.push_back({Coroutine::on_fiber(work, 1 << 17)});
  }
  now.launch = &launch;
  now.call = &call;
  now.shared = allocate_aligned(launch.shared_bytes);
  const int warps = launch.threads / kWarp;
  for (now.index = launch.blocks - 1; now.index >= 0; --now.index) {
    std::fill_n(now.shared.get(), launch.shared_bytes, std::byte{0xff});
    for (int waiting = warps; waiting > 0;) {
      waiting = 0;
      for (int n = 0; n < warps; ++n)
        waiting += run_warp((now.index % 2 == 0 ? n : warps - 1 - n) * kWarp) ? 1 : 0;
      if (waiting % warps != 0) std::abort();
    }
  }
}

int thread_index() { return block().current; }
int block_index() { return block().index; }
int block_count() { return block().launch->blocks; }
void barrier() { stop_at(State::kAtBarrier); }
Word* shared_memory() { return reinterpret_cast<Word*>(block().shared.get()); }

float shuffle_xor(float x, int mask) {
  block().threads[block().current].operands = {as_word(x), static_cast<Word>(mask)};
  return as_float(stop_at(State::kAtShuffle).operands[2]);
}

void warp_product(Precision precision, float (&c)[4], const Word (&a)[4], Word b0, Word b1) {
  Thread& thread = block().threads[block().current];
  thread.operands = {a[0], a[1], a[2], a[3], b0, b1};
  thread.sums = c;
  block().precision = precision;
  stop_at(State::kAtProduct);
}

// The compiler's _Float16 would be a slow library call.
float from_half(Word low) {
  const Word sign = (low & 0x8000) << 16;
  const Word rest = (low & 0x7fff) << 13;
  const bool finite = (low & 0x7c00) != 0x7c00;
  return finite ? as_float(sign | rest) * 0x1p112F : as_float(sign | 0x7f800000 | rest);
}

Word to_half(float x) { return std::bit_cast<std::uint16_t>(static_cast<_Float16>(x)); }

Word to_bfloat(float x) {
  return std::isnan(x) ? 0x7fff : (as_word(x) + 0x7fff + (as_word(x) >> 16 & 1)) >> 16;
}

}  // namespace elf::gpu
