#pragma once

#include <cmath>

#include "kernels/cuda/intrinsics.cuh"

// Loading, storing and summing numbers of each precision.
namespace elf::gpu {

constexpr int kWarp = 32;

constexpr int per_word(Precision precision) { return 4 / bytes_of(precision); }

// Loaded or stored with as few instructions as can be.
template <int Count>
struct alignas(Count >= 4 ? 16 : 4 * Count) Words {
  ELF_DEVICE static const Words& at(const void* start, std::int64_t word) {
    return *reinterpret_cast<const Words*>(static_cast<const Word*>(start) + word);
  }
  ELF_DEVICE void store(void* start, std::int64_t word) const {
    *reinterpret_cast<Words*>(static_cast<Word*>(start) + word) = *this;
  }

  // The bits of a number, at the low end.
  template <Precision P>
  ELF_DEVICE Word bits(int index) const {
    if constexpr (P == Precision::kFloat32) return words[index];
    return index % 2 == 0 ? words[index / 2] & 0xffff : words[index / 2] >> 16;
  }

  Word words[Count];
};

ELF_DEVICE float decode(Precision precision, Word bits) {
  if (precision == Precision::kFloat16) return from_half(bits);
  return as_float(precision == Precision::kFloat32 ? bits : bits << 16);
}

ELF_DEVICE Word encode(Precision precision, float x) {
  if (precision == Precision::kFloat32) return as_word(x);
  return precision == Precision::kFloat16 ? to_half(x) : to_bfloat(x);
}

ELF_DEVICE float load(Precision precision, const void* start, std::int64_t index) {
  if (precision == Precision::kFloat32) return static_cast<const float*>(start)[index];
  return decode(precision, static_cast<const std::uint16_t*>(start)[index]);
}

ELF_DEVICE void store(Precision precision, void* start, std::int64_t index, float x) {
  if (precision == Precision::kFloat32) {
    static_cast<float*>(start)[index] = x;
  } else {
    static_cast<std::uint16_t*>(start)[index] = static_cast<std::uint16_t>(encode(precision, x));
  }
}

// Lets NaN through.
ELF_DEVICE float larger(float a, float b) { return a > b || std::isnan(a) ? a : b; }

// As `mma`. TF32 keeps 11 bits, so a float32 is cut in two, and three products make up one.
template <Precision P>
ELF_DEVICE void accumulate(float (&c)[4], const Word (&a)[4], Word b0, Word b1) {
  if constexpr (P == Precision::kFloat32) {
    const auto high = [](Word x) { return x & 0xffffe000; };
    const auto low = [&](Word x) { return as_word(as_float(x) - as_float(high(x))); };
    const Word highs[4] = {high(a[0]), high(a[1]), high(a[2]), high(a[3])};
    const Word lows[4] = {low(a[0]), low(a[1]), low(a[2]), low(a[3])};
    mma<P>(c, lows, high(b0), high(b1));
    mma<P>(c, highs, low(b0), low(b1));
    mma<P>(c, highs, high(b0), high(b1));
  } else {
    mma<P>(c, a, b0, b1);
  }
}

// Every lane of the warp gets the result.
ELF_DEVICE float warp_sum(float x) {
  for (int mask = kWarp / 2; mask > 0; mask /= 2) x += shuffle_xor(x, mask);
  return x;
}

ELF_DEVICE float warp_max(float x) {
  for (int mask = kWarp / 2; mask > 0; mask /= 2) x = larger(x, shuffle_xor(x, mask));
  return x;
}

}  // namespace elf::gpu
