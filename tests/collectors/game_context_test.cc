#include "collectors/game_context.h"

#include <atomic>
#include <map>
#include <set>
#include <thread>

#include "collectors/stall_watch.h"
#include "elf_core/seating.h"
#include "tests/support.h"
#include "tests/toy_games.h"

namespace elf {
namespace {

using namespace std::chrono_literals;
using Bytes = std::vector<std::byte>;
using Frame = std::map<std::string, Bytes>;
using Seat = std::pair<int, int>;  // A game and a player.
using Window = std::vector<Frame>;

template <class T>
Bytes bytes_of(std::span<T> values) {
  const auto bytes = std::as_bytes(values);
  return {bytes.begin(), bytes.end()};
}

template <class T>
Bytes byte_copy(T value) {
  return bytes_of(std::span(&value, 1));
}

template <class T>
T number(const Frame& frame, const std::string& key) {
  T value{};
  std::memcpy(&value, frame.at(key).data(), sizeof(T));
  return value;
}

// The player: its action follows from the frame alone, and so is the same in the replay.
void decide(const GameSpec& spec, const Frame& frame, Decision decision) {
  Rng rng(number<std::uint64_t>(frame, "seed"),
          number<int>(frame, "step") * kMaxPlayers + number<int>(frame, "player"));
  ActionSpace(spec).draw(reinterpret_cast<const std::uint8_t*>(frame.at("legal").data()), rng,
                         decision);
}

// What each player of one game sees, by a plain loop over a single Game.
void replay(const GameType& type, const GameRun& run, int index, std::map<Seat, Window>& seen) {
  const GameSpec& spec = type.spec();
  std::uint64_t seed = first_seed(run.seed, index);
  for (int episode = 0; episode < run.episodes; ++episode, seed = next_seed(seed)) {
    const auto game = type.create(seed);
    std::vector<float> unreported(spec.players);
    std::vector<int> steps(spec.players);
    for (bool running = true; running;) {
      running = game->status() == Status::kRunning;
      JointAction joint(spec);
      for (int player = 0; player < spec.players; ++player) {
        if (running && !contains(game->acting(), player)) continue;
        const Table observation(spec.observations, 1);
        game->observe(player, observation.row(0));
        std::vector<std::uint8_t> legal(spec.mask_size(), 1);
        if (running) game->write_mask(player, legal);
        Frame frame = {{"game", byte_copy(index)},
                       {"player", byte_copy(player)},
                       {"seed", byte_copy(seed)},
                       {"memo", byte_copy(static_cast<float>(steps[player]))},
                       {"step", byte_copy(steps[player]++)},
                       {"reward", byte_copy(std::exchange(unreported[player], 0))},
                       {"terminated", byte_copy(game->status() == Status::kTerminated)},
                       {"truncated", byte_copy(game->status() == Status::kTruncated)},
                       {"legal", bytes_of(std::span(legal))}};
        for (std::size_t key = 0; key < spec.observations.size(); ++key) {
          frame[spec.observations[key].name] = bytes_of(observation.row(0).get<std::byte>(key));
        }
        decide(spec, frame, joint.of(player));
        frame["action"] = bytes_of(joint.of(player).choices);
        frame["real_action"] = bytes_of(joint.of(player).reals);
        seen[{index, player}].push_back(frame);
      }
      std::vector<float> rewards(spec.players);
      if (running) game->step(joint.all(), rewards);
      for (int player = 0; player < spec.players; ++player) unreported[player] += rewards[player];
    }
  }
}

// The rows that a channel owes one player.
std::vector<Window> expected_rows(const GameChannel& channel, const Window& frames) {
  const auto count = static_cast<int>(frames.size());
  const bool decides = !channel.replies.empty();
  const auto window = [&](int start, int earliest, int end) {
    Window rows;
    for (int at = start; at < start + channel.history; ++at) {
      const bool real = at >= earliest && at < end;
      Frame& row = rows.emplace_back();
      for (const std::string& key : channel.inputs) {
        const bool undecided = decides && at == end - 1 && key.ends_with("action");
        row[key] = real && !undecided ? frames[at].at(key) : Bytes(frames[0].at(key).size());
      }
      if (!real) row["step"] = byte_copy(-1);
    }
    return rows;
  };
  std::vector<Window> rows;
  for (int at = 0; decides && at < count; ++at) {
    rows.push_back(window(at + 1 - channel.history, at - number<int>(frames[at], "step"), at + 1));
  }
  for (int at = 0; !decides && (at == 0 || at + channel.overlap < count);
       at += channel.history - channel.overlap) {
    rows.push_back(window(at, at, count));
  }
  return rows;
}

// Plays through a context, and keeps every row.
class Recorder {
 public:
  Recorder(GameType type, std::vector<GameChannel> channels)
      : type_(std::move(type)), channels_(std::move(channels)) {}

  void take(const Batch& batch) {
    const GameChannel& channel = channels_[batch.channel];
    for (int row = 0; row < batch.rows; ++row) {
      Window window(channel.history);
      for (int time = 0; time < channel.history; ++time) {
        for (std::size_t key = 0; key < channel.inputs.size(); ++key) {
          window[time][channel.inputs[key]] =
              bytes_of(batch.inputs.row(batch.input_row(time, row)).get<std::byte>(key));
        }
      }
      const Frame& own = channel.replies.empty() ? window.front() : window.back();
      if (!channel.replies.empty()) {
        const Row replies = batch.replies.row(row);
        replies.get<float>(0)[0] = number<float>(own, "memo") + 1;
        decide(type_.spec(), own,
               {replies.get<std::int32_t>(1), replies.get<float>(channel.replies.size() - 1)});
      }
      const std::scoped_lock lock(mutex_);
      rows_[{batch.channel, {number<int>(own, "game"), number<int>(own, "player")}}].push_back(
          window);
    }
  }

  void expect_the_replay(const GameRun& run) {
    std::map<Seat, Window> seen;
    for (int game = 0; game < run.games; ++game) replay(type_, run, game, seen);
    std::size_t streams = 0;
    for (int index = 0; index < std::ssize(channels_); ++index) {
      for (const auto& [seat, frames] : seen) {
        if (!contains(channels_[index].players, seat.second)) continue;
        ++streams;
        // Batches of different devices and consumers may overtake each other.
        std::vector<Window> expected = expected_rows(channels_[index], frames);
        std::vector<Window>& actual = rows_[{index, seat}];
        ASSERT_EQ(actual.size(), expected.size()) << "channel " << index << ", game " << seat.first;
        ASSERT_TRUE(std::ranges::is_permutation(actual, expected)) << "channel " << index;
      }
    }
    EXPECT_EQ(rows_.size(), streams);
  }

 private:
  GameType type_;
  std::vector<GameChannel> channels_;
  std::mutex mutex_;
  std::map<std::pair<int, Seat>, std::vector<Window>> rows_;
};

GameChannel random_channel(const GameSpec& spec, bool decides, PlayerSet players, Rng& rng) {
  constexpr std::array kSizes = {1, 2, 3, 7, 8, 9, 31, 32, 33, 255, 256, 257};
  GameChannel channel{.name = "any",
                      .batch_size = kSizes[rng.below(kSizes.size())],
                      .inputs = {"game", "player", "seed", "step", "reward", "terminated",
                                 "truncated", "legal", "memo"},
                      .history = rng.below(2) == 0 ? 1 : 2 + rng.below(9),
                      .players = players,
                      .timeout = rng.below(3) == 0 ? 50us : 0us,
                      .collectors = rng.below(4)};
  for (const TensorSpec& observation : spec.observations)
    channel.inputs.push_back(observation.name);
  if (!decides || channel.history > 1) {
    channel.inputs.insert(channel.inputs.end(), {"action", "real_action"});
  }
  if (!decides) {
    channel.overlap = rng.below(channel.history);
    channel.lockstep = rng.below(3) == 0;
    return channel;
  }
  channel.replies = {{"next_memo"}};
  if (spec.choice_count() > 0) channel.replies.push_back({"action"});
  if (spec.real_count() > 0) channel.replies.push_back({"real_action"});
  return channel;
}

TEST(GameContext, EveryRowEqualsASingleGameReplay) {
  const GameType connect4("connect4:rows=4,columns=4");
  const std::vector<GameType> types = {GameType("cartpole:max_steps=15"),
                                       GameType("aim"),
                                       GameType("roshambo:rounds=3"),
                                       connect4,
                                       with_shuffled_seats(connect4),
                                       against_script(connect4, "simple"),
                                       type_of<Stones>("stones=3"),
                                       type_of<Drift>(),
                                       type_of<Skirmish>()};
  for (std::uint64_t seed = 0; seed < 108; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const GameType& type = types[seed % types.size()];
    const bool apart = type.spec().players == 2 && rng.below(2) == 0;
    std::vector channels = {random_channel(type.spec(), true, apart ? 0b01 : ~0U, rng)};
    if (apart) channels.push_back(random_channel(type.spec(), true, 0b10, rng));
    for (int count = rng.below(3); count > 0; --count) {
      channels.push_back(random_channel(type.spec(), false, rng.below(3) == 0 ? 1 : ~0U, rng));
    }
    std::ranges::shuffle(channels, rng);
    Recorder recorder(type, channels);
    for (GameChannel& channel : channels) {
      if (rng.below(4) == 0) channel.server = [&](const Batch& batch) { recorder.take(batch); };
    }
    const GameRun run{.games = seed % 37 == 0 ? 257 : 1 + rng.below(20),
                      .seed = seed,
                      .episodes = 1 + rng.below(3),
                      .threads = 1 + rng.below(4),
                      .devices = std::vector<Device>(1 + rng.below(3))};
    const auto context = start_games(type, channels, run);
    std::vector<std::jthread> consumers(1 + rng.below(2));
    for (std::jthread& consumer : consumers) {
      consumer = std::jthread([&] {
        while (Batch* batch = context->next()) {
          recorder.take(*batch);
          context->reply(*batch);
        }
      });
    }
    consumers.clear();
    ASSERT_TRUE(context->done());
    ASSERT_NO_FATAL_FAILURE(recorder.expect_the_replay(run));
  }
}

GameChannel actor(int batch_size) { return {"actor", batch_size, {}, {{"action"}}}; }

TEST(GameContext, InLockstepTheGamesPlayOnlyBetweenFullBatches) {
  std::atomic<int> decisions = 0;
  GameChannel served = actor(16);
  served.server = [&](const Batch& batch) { decisions += batch.rows; };
  const GameChannel train{.name = "train", .batch_size = 50, .history = 5, .lockstep = true};
  const auto context =
      start_games(GameType("cartpole"), {served, train}, {.games = 50, .threads = 3});
  for (int round = 1; round <= 20; ++round) {
    Batch* batch = context->next();
    ASSERT_EQ(batch->rows, 50);
    EXPECT_ERROR(context->next(), "channel 'train' waits for the reply to 1 batch");
    ASSERT_EQ(decisions, round * 5 * 50);
    context->reply(*batch);
  }
}

TEST(GameContext, CollectorsDefaultToTheGamesOverTheBatchSizes) {
  const auto collectors = [](int games, int given = 0) {
    const GameChannel train{.name = "train", .batch_size = 4, .collectors = given};
    return start_games(GameType("echo"), {actor(12), train}, {.games = games})
        ->channels()[1]
        .collectors;
  };
  EXPECT_EQ(collectors(3), 1);
  EXPECT_EQ(collectors(64), 4);
  EXPECT_EQ(collectors(10'000), 16);
  EXPECT_EQ(collectors(64, 7), 7);
}

TEST(GameContext, AnUnfitReplyIsRefusedAndCanBeMended) {
  const auto context = start_games(GameType("echo"), {actor(4)}, {.games = 4, .threads = 1});
  Batch* batch = context->next();
  *batch->replies.data<std::int32_t>(0, 2) = 2;
  EXPECT_ERROR(context->reply(*batch), "'action' for game 2 is unfit: 'bit' must be from 0 to 1");
  *batch->replies.data<std::int32_t>(0, 2) = 1;
  context->reply(*batch);
  EXPECT_THAT(std::span(context->next()->inputs.data<std::int32_t>(0), 4),
              testing::ElementsAre(0, 0, 1, 0));
}

TEST(GameContext, RefusesChannelsThatDoNotFit) {
  const auto start = [](const std::vector<GameChannel>& channels) {
    start_games(GameType("connect4"), channels, {});
  };
  EXPECT_ERROR(start({}), "no channel gives player 0 its 'action'");
  EXPECT_ERROR(start({actor(1), actor(1)}), "player 0 gets 'action' more than once");
  EXPECT_ERROR(start({actor(1), {"train", 1, {"bored"}}}), "'train': there is no key 'bored'");
  EXPECT_ERROR(start({{"a", 1, {"action"}, {{"action"}}}}), "not known before the reply");
  EXPECT_ERROR(start({{"a", 1, {}, {{"action"}, {"reward"}}}}), "already has a key named 'reward'");
  EXPECT_ERROR(start({{"a", 1, {}, {{"real_action"}}}}), "does not fit the game");
  EXPECT_ERROR(start({actor(1), {.name = "t", .history = 3, .overlap = 3}}), "overlap");
  EXPECT_ERROR(start({actor(1), {.name = "t", .players = 0b100}}), "players are 0 to 1");
  EXPECT_ERROR(start({actor(1), {.name = "t", .batch_size = 1 << 20, .history = 1 << 16}}),
               "this machine has");
}

TEST(StallWatch, NamesAStuckWorkerAndWhatEachChannelWaitsFor) {
  std::atomic<bool> entered = false;
  std::atomic<bool> freed = false;
  GameChannel served = actor(1);
  served.server = [&](const Batch&) {
    entered = true;
    entered.notify_all();
    freed.wait(false);
  };
  const auto context = start_games(GameType("echo"), {served, {"train", 8}}, {.threads = 1});
  entered.wait(false);
  StallWatch watch(0s);
  EXPECT_EQ(watch.check(*context), std::nullopt);
  EXPECT_THAT(watch.check(*context).value_or(""),
              testing::ContainsRegex("worker 0 has been inside one call.*channel 'train' waits for "
                                     "rows from the games .it has 0 of 8"));
  EXPECT_FALSE(context->stop(1ms));
  freed = true;
  freed.notify_all();
}

TEST(StallWatch, IsQuietWhileGamesMove) {
  const auto context = start_games(GameType("echo"), {actor(1)}, {.threads = 1});
  StallWatch watch(0s);
  for (int step = 0; step < 10; ++step) {
    context->reply(*context->next());
    EXPECT_EQ(watch.check(*context), std::nullopt);
  }
}

}  // namespace
}  // namespace elf
