#pragma once

#include "games/rts/unit.h"

namespace elf::rts::mini {

// A deposit's hit points are its stock.
inline constexpr Kind kDeposit{
    .id = 0, .letter = 'D', .hp = 1000, .defence = 1000, .look = Look::kGold};
inline constexpr Kind kWorker{.id = 1,
                              .letter = 'W',
                              .hp = 50,
                              .sight = 3,
                              .speed = 0.1F,
                              .attack = 2,
                              .range = 1,
                              .cooldown = 10,
                              .cost = 50,
                              .build_time = 40};
inline constexpr Kind kMelee{.id = 2,
                             .letter = 'M',
                             .hp = 100,
                             .defence = 1,
                             .sight = 3,
                             .speed = 0.1F,
                             .attack = 15,
                             .range = 1,
                             .cooldown = 15,
                             .cost = 100};
inline constexpr Kind kRanged{.id = 3,
                              .letter = 'R',
                              .hp = 50,
                              .sight = 5,
                              .speed = 0.2F,
                              .attack = 10,
                              .range = 5,
                              .cooldown = 10,
                              .cost = 100};
inline constexpr Kind kBarracks{
    .id = 4, .letter = 'K', .hp = 200, .defence = 1, .sight = 5, .cost = 200, .build_time = 50};
inline constexpr Kind kBase{
    .id = 5, .letter = 'B', .hp = 500, .defence = 2, .sight = 5, .cost = 500, .build_time = 50};
inline constexpr int kKinds = 6;

inline bool is_soldier(const Unit& unit) { return unit.is(kMelee) || unit.is(kRanged); }

}  // namespace elf::rts::mini
