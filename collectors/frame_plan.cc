#include "collectors/frame_plan.h"

#include <algorithm>

#include "elf_core/text.h"

namespace elf {
namespace {

constexpr std::string_view kCarryPrefix = "next_";

std::vector<TensorSpec> fixed_keys(const GameSpec& spec) {
  const int choices = spec.choice_count();
  return {{"legal", DType::kBool, {spec.mask_size()}},
          {"reward"},
          {"terminated", DType::kBool},
          {"truncated", DType::kBool},
          {"step", DType::kInt32},
          {"episode_return"},
          {"game", DType::kInt32},
          {"player", DType::kInt32},
          {"seed", DType::kInt64},
          {"noise", DType::kInt64},
          {"action", DType::kInt32, choices == 1 ? Shape{} : Shape{choices}},
          {"real_action", DType::kFloat32, {spec.real_count()}}};
}

bool has(const std::vector<int>& keys, int key) { return std::ranges::count(keys, key) > 0; }

void check_settings(const GameChannel& channel, int players) {
  require_range("its history", channel.history, 1, Channel::kMaxHistory);
  require_range("its overlap", channel.overlap, 0, channel.history - 1);
  require(channel.replies.empty() || (channel.overlap == 0 && !channel.lockstep),
          "overlap and lockstep are for channels without replies");
  require(channel.players != 0, "it has no players");
  require(channel.players == ~PlayerSet{0} || std::uint64_t{channel.players} >> players == 0,
          "the game's players are 0 to {}", players - 1);
}

}  // namespace

FramePlan::FramePlan(const GameSpec& spec, const std::vector<GameChannel>& game_channels)
    : players(spec.players), masked(spec.masked), space(spec) {
  for (TensorSpec& key : fixed_keys(spec)) add_key(std::move(key), keys.size() >= kAction);
  for (const TensorSpec& observation : spec.observations) add_key(observation, false);

  // All the replies come first, since any channel may read them.
  const auto for_each_channel = [&](const auto& visit) {
    for (int index = 0; index < std::ssize(game_channels); ++index) {
      try {
        visit(game_channels[index], index);
      } catch (const Error& error) {
        fail("channel '{}': {}", game_channels[index].name, error.what());
      }
    }
  };
  for_each_channel([&](const GameChannel& channel, int index) {
    check_settings(channel, players);
    routes.push_back(
        {index, {}, {}, channel.history, channel.overlap, channel.players, channel.lockstep});
    for (const TensorSpec& reply : channel.replies) {
      routes.back().replies.push_back(reply_key(reply));
    }
  });
  recorded_keys = keys;
  for (TensorSpec& key : recorded_keys) key.shape = {0};
  for_each_channel([&](const GameChannel& channel, int index) {
    Route& route = routes[index];
    add_inputs(channel, static_cast<int>(spec.observations.size()), route);
    channels.push_back({.name = channel.name,
                        .batch_size = channel.batch_size,
                        .history = channel.history,
                        .timeout = channel.timeout,
                        .collectors = channel.collectors,
                        .server = channel.server});
    for (const int key : route.inputs) channels.back().inputs.push_back(keys[key]);
    for (const int key : route.replies) channels.back().replies.push_back(keys[key]);
  });
  std::ranges::stable_partition(routes, &Route::decides);
  check_each_player_is_answered();
}

int FramePlan::find(const std::string& name) const {
  const auto found = std::ranges::find(keys, name, &TensorSpec::name);
  return found == keys.end() ? -1 : static_cast<int>(found - keys.begin());
}

int FramePlan::add_key(TensorSpec spec, bool is_reply) {
  require(find(spec.name) < 0, "a frame already has a key named '{}'", spec.name);
  keys.push_back(std::move(spec));
  replied.push_back(is_reply);
  return static_cast<int>(keys.size()) - 1;
}

int FramePlan::reply_key(const TensorSpec& reply) {
  if (const int key = find(reply.name); key >= 0 && replied[key]) {
    require(key < kObservations ? element_count(keys[key].shape) > 0
                                : keys[key].dtype == reply.dtype && keys[key].shape == reply.shape,
            "'{}' does not fit the game or an earlier channel, where it is {} {}", reply.name,
            dtype_name(keys[key].dtype), shape_text(keys[key].shape));
    return key;
  }
  const int key = add_key(reply, true);
  if (reply.name.starts_with(kCarryPrefix)) {
    const std::string name = reply.name.substr(kCarryPrefix.size());
    carried.emplace_back(key, add_key({name, reply.dtype, reply.shape}, false));
  }
  return key;
}

void FramePlan::add_inputs(const GameChannel& channel, int observations, Route& route) {
  for (const std::string& name : channel.inputs) {
    const int key = find(name);
    if (key < 0) {
      fail("there is no key '{}' (keys: {})", name, comma_list(names_of(keys)));
    }
    require(!has(route.inputs, key), "it lists '{}' twice", name);
    require(!replied[key] || !route.decides() || route.history > 1,
            "'{}' is not known before the reply; a history would show its earlier values", name);
    route.inputs.push_back(key);
  }
  if (channel.inputs.empty()) {
    for (int index = 0; index < observations; ++index)
      route.inputs.push_back(kObservations + index);
    if (masked) route.inputs.push_back(kLegal);
  }
  needs_noise = needs_noise || has(route.inputs, kNoise);
  if (route.history == 1) return;
  if (!has(route.inputs, kStep)) route.inputs.push_back(kStep);
  for (const int key : route.inputs) recorded_keys[key] = keys[key];
  depth = std::max(depth, route.history);
}

void FramePlan::check_each_player_is_answered() const {
  for (int player = 0; player < players; ++player) {
    std::vector<int> givers(keys.size());
    for (const Route& route : routes) {
      for (const int key : route.replies) givers[key] += contains(route.players, player) ? 1 : 0;
    }
    for (int key = kAction; key < std::ssize(keys); ++key) {
      require(givers[key] <= 1, "player {} gets '{}' more than once", player, keys[key].name);
      require(givers[key] == 1 || key >= kObservations || element_count(keys[key].shape) == 0,
              "no channel gives player {} its '{}'", player, keys[key].name);
    }
  }
}

}  // namespace elf
