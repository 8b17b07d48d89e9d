#include "collectors/context.h"

#include <atomic>
#include <csignal>
#include <future>
#include <latch>
#include <set>
#include <thread>

#include "collectors/event_loop.h"
#include "elf_core/random.h"
#include "tests/support.h"

namespace elf {
namespace {

using namespace std::chrono_literals;
using Actors = std::vector<std::unique_ptr<Actor>>;

constexpr std::int64_t kRowsPerActor = 1000;  // Tickets are actor * kRowsPerActor + row.

Channel channel(int batch_size, bool replies = true) {
  Channel spec{"test", batch_size, {{"ticket", DType::kInt64}}};
  if (replies) spec.replies = {{"answer", DType::kInt64}};
  return spec;
}

// Sends numbered tickets over the channels in turn, and checks that each answer is its own.
class Sender final : public Actor {
 public:
  Sender(std::int64_t number, int rows, int channels, std::atomic<int>& answers)
      : ticket_(number * kRowsPerActor - 1), left_(rows), channels_(channels), answers_(answers) {}

  Request advance() override {
    return {left_-- == 0 ? Request::kDone : static_cast<int>(++ticket_ % channels_)};
  }
  void write(const Slice& slice) override {
    *slice.batch.inputs.data<std::int64_t>(0, slice.first) = ticket_;
  }
  void read(const Slice& slice) override {
    require(*slice.batch.replies.data<std::int64_t>(0, slice.first) == -ticket_ - 1,
            "ticket {} got another's answer", ticket_);
    ++answers_;
  }

 private:
  std::int64_t ticket_;
  int left_;
  int channels_;
  std::atomic<int>& answers_;
};

// Never needs a model, and never ends.
struct Busy final : Actor {
  Request advance() override { return {Request::kYield}; }
  void write(const Slice& /*slice*/) override {}
  void read(const Slice& /*slice*/) override {}
};

class ContextTest : public testing::Test {
 protected:
  Actors senders(int count, int rows, int channels = 1) {
    Actors actors;
    for (int number = 0; number < count; ++number) {
      actors.push_back(std::make_unique<Sender>(number, rows, channels, answers_));
    }
    return actors;
  }

  void answer(Batch& batch) {
    const std::scoped_lock lock(mutex_);
    ASSERT_GT(batch.rows, 0);
    ASSERT_LE(batch.rows, batch.inputs.rows());
    for (int row = 0; row < batch.rows; ++row) {
      const std::int64_t ticket = batch.inputs.row(row).get<std::int64_t>()[0];
      EXPECT_TRUE(tickets_.insert(ticket).second) << "ticket " << ticket << " came twice";
      if (batch.replies.specs().empty()) continue;
      std::int64_t& reply = batch.replies.row(row).get<std::int64_t>()[0];
      EXPECT_EQ(reply, 0) << "replies start zeroed";
      reply = -ticket - 1;
      ++answered_;
    }
  }

  void consume(Context& context) {
    while (Batch* batch = context.next()) {
      answer(*batch);
      context.reply(*batch);
    }
  }

  std::mutex mutex_;
  std::set<std::int64_t> tickets_;
  int answered_ = 0;
  std::atomic<int> answers_ = 0;
};

TEST_F(ContextTest, NoChoiceOfSizesLosesDoublesOrHangs) {
  const std::vector<int> sizes = {1, 2, 3, 7, 8, 9, 31, 32, 33, 255, 256, 257};
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    std::vector<Channel> channels(1 + rng.below(3));
    for (Channel& spec : channels) {
      spec = channel(sizes[rng.below(sizes.size())], rng.below(3) > 0);
      spec.collectors = rng.below(4);
      spec.timeout = rng.below(3) == 0 ? 50us : 0us;
      if (rng.below(4) == 0) spec.server = [this](Batch& batch) { answer(batch); };
    }
    const int actors = sizes[rng.below(sizes.size())];
    const int rows = rng.below(12);
    tickets_.clear();
    std::vector<Device> devices(1 + rng.below(3));
    for (Device& device : devices) device.streams = rng.below(3);
    Context context(channels, senders(actors, rows, static_cast<int>(channels.size())),
                    1 + rng.below(5), devices);
    std::vector<std::jthread> consumers(1 + rng.below(2));
    for (std::jthread& consumer : consumers) consumer = std::jthread([&] { consume(context); });
    consumers.clear();
    ASSERT_TRUE(context.wait(0s));
    ASSERT_EQ(std::ssize(tickets_), actors * rows);
    ASSERT_EQ(answers_, answered_);
  }
}

TEST_F(ContextTest, BatchesAreFullWhenTheSizesAllow) {
  Context context({channel(16)}, senders(64, 10), 3);
  int batches = 0;
  for (; Batch* batch = context.next(); ++batches) {
    // No actor can be done within ten batches. Later ones may lack those that are.
    EXPECT_TRUE(batch->rows == 16 || batches >= 10);
    answer(*batch);
    context.reply(*batch);
  }
  EXPECT_EQ(answers_, 640);
}

TEST_F(ContextTest, EachDeviceHasItsOwnMemoryAndItsOwnActors) {
  std::array<int, 2> allocations{};
  std::vector<Device> devices(2);
  for (int device = 0; device < 2; ++device) {
    devices[device].allocator = [&count = allocations[device]](std::size_t bytes) {
      ++count;
      return allocate_aligned(bytes);
    };
  }
  Context context({channel(4)}, senders(16, 20), 3, devices);
  while (Batch* batch = context.next()) {
    for (int row = 0; row < batch->rows; ++row) {
      EXPECT_EQ(batch->inputs.row(row).get<std::int64_t>()[0] / kRowsPerActor % 2, batch->device);
    }
    answer(*batch);
    context.reply(*batch);
  }
  // Two collectors a device, each with one input and one reply, allocated once.
  EXPECT_THAT(allocations, testing::Each(4));
}

TEST_F(ContextTest, GamesFillOneBatchWhileEachStreamRunsAnother) {
  // Every stream of both devices must be inside the server at once, or none gets past the latch.
  std::latch all_inside(4);
  std::atomic<int> calls = 0;
  Channel served = channel(4);
  served.server = [&](Batch& batch) {
    if (calls++ < 4) all_inside.arrive_and_wait();
    for (int row = 0; row < batch.rows; ++row)
      EXPECT_EQ(batch.inputs.row(row).get<std::int64_t>()[0] / kRowsPerActor % 2, batch.device);
    answer(batch);
  };
  Context context({served}, senders(32, 10), 1, std::vector<Device>(2, {.streams = 2}));
  ASSERT_TRUE(context.wait());
  EXPECT_EQ(answers_, 320);
}

TEST_F(ContextTest, AnErrorOnAStreamStopsTheContext) {
  Channel served = channel(4);
  served.server = [](Batch&) { fail("out of memory"); };
  Context context({served}, senders(8, 10), 2, {{.streams = 2}});
  EXPECT_ERROR(context.wait(), "out of memory");
}

TEST_F(ContextTest, ATimeOutSendsABatchThatBusyWorkersWouldHold) {
  for (const auto timeout : {0ms, 2ms}) {
    Channel spec = channel(8);
    spec.timeout = timeout;
    Actors actors = senders(3, 1);
    actors.push_back(std::make_unique<Busy>());
    Context context({spec}, std::move(actors), 1);
    const Batch* batch = context.next(timeout == 0ms ? Seconds(50ms) : Context::kForever);
    EXPECT_EQ(batch != nullptr ? batch->rows : 0, timeout == 0ms ? 0 : 3);
  }
}

TEST_F(ContextTest, AChannelWithoutRepliesBlocksOnlyWhenItsBuffersAreTaken) {
  Channel spec = channel(4, false);
  spec.collectors = 2;
  Context context({spec}, senders(1, 9), 1);
  Batch* first = context.next();
  EXPECT_EQ(first->rows, 4);
  EXPECT_EQ(context.next()->rows, 4);
  EXPECT_EQ(context.next(20ms), nullptr);
  context.reply(*first);
  EXPECT_EQ(context.next()->rows, 1);
}

TEST_F(ContextTest, ASecondReplyIsAnError) {
  Context context({channel(2)}, senders(2, 1), 1);
  Batch* batch = context.next();
  answer(*batch);
  context.reply(*batch);
  EXPECT_ERROR(context.reply(*batch), "already has its reply");
}

TEST_F(ContextTest, AnErrorStopsEverythingAndReachesTheCaller) {
  Actors actors = senders(8, 5);
  actors.push_back(std::make_unique<Busy>());
  Context context({channel(1)}, std::move(actors), 3);
  context.reply(*context.next());  // With no answer written.
  EXPECT_ERROR(context.wait(), "another's answer");
  EXPECT_ERROR(context.next(), "another's answer");
}

TEST_F(ContextTest, StopWakesAWaitingConsumer) {
  Context context({channel(4)}, senders(4, 5), 2);
  ASSERT_NE(context.next(), nullptr);
  auto second = std::async(std::launch::async, [&] { return context.next(); });
  context.stop();
  EXPECT_EQ(second.get(), nullptr);
  EXPECT_TRUE(context.wait());
}

TEST_F(ContextTest, RefusesBadSizes) {
  EXPECT_ERROR(Context({channel(0)}, senders(1, 1)), "batch size of channel 'test'");
  EXPECT_ERROR(Context({channel(1)}, senders(1, 1), -1), "threads");
}

TEST(EventLoop, CallsBackOnASignal) {
  std::promise<int> received;
  EventLoop loop;
  loop.on_interrupt([&](int signal) { received.set_value(signal); });
  ASSERT_EQ(std::raise(SIGTERM), 0);
  EXPECT_EQ(received.get_future().get(), SIGTERM);
}

}  // namespace
}  // namespace elf
