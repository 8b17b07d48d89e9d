#include "cli/viewer/course.h"

#include "elf_core/error.h"
#include "elf_core/text.h"
#include "games/go/go.h"

namespace elf::cli::viewer {
namespace {

constexpr std::size_t kMostOptions = 12;
constexpr std::int64_t kMostNumbersShown = 1024;

std::string observation_text(const GameSpec& spec, const Game& game, int player) {
  const Table table(spec.observations, 1);
  game.observe(player, table.row(0));
  std::string text;
  for (const TensorSpec& key : spec.observations) {
    const Tensor numbers =
        table.tensors()[&key - spec.observations.data()].converted(DType::kFloat64);
    const std::int64_t columns = key.shape.empty() ? 1 : key.shape.back();
    text += key.name;
    for (std::int64_t index = 0; index < std::min(numbers.size(), kMostNumbersShown); ++index) {
      text += fmt::format("{} {:.3g}", index % columns == 0 ? "\n " : "",
                          numbers.data<double>()[index]);
    }
    text += numbers.size() > kMostNumbersShown ? " ...\n" : "\n";
  }
  return text;
}

}  // namespace

Thought abridged(Thought thought) {
  std::ranges::stable_sort(thought.options, std::greater{}, [](const Thought::Option& option) {
    return std::tuple(option.visits, option.value, option.policy);
  });
  thought.options.resize(std::min(thought.options.size(), kMostOptions));
  thought.options.shrink_to_fit();
  return thought;
}

Course::Course(GameType type, std::uint64_t seed)
    : players(type.spec().players), type_(std::move(type)), seed_(seed), playback_(type_, seed) {
  for (const bool discrete : {true, false}) {
    for (const ActionSpec& part : type_.spec().actions) {
      if ((part.choices > 0) == discrete) parts_.insert(parts_.end(), part.count, &part);
    }
  }
  for (Picture::Side& side : playback_.game().picture(kAllSeeing).sides) {
    sides_.push_back(std::move(side.name));
  }
  while (sides_.size() < players.size())
    sides_.push_back(fmt::format("Player {}", sides_.size() + 1));
}

Course::Course(const Transcript& transcript) : Course(GameType(transcript.game), transcript.seed) {
  if (transcript.players.size() == players.size()) players = transcript.players;
  const std::ptrdiff_t opening = std::ssize(transcript.moves) - std::ssize(transcript.notes);
  const std::optional<Notation>& notation = playback_.notation();
  try {
    for (const std::string& move : transcript.moves) {
      Step step{move};
      if (notation && length() >= opening) {
        const Transcript::Note& note = transcript.notes[length() - opening];
        Thought thought{note.value};
        for (const auto& [name, share] : note.policy) {
          thought.options.push_back({notation->move(name), share});
        }
        step.thoughts[std::countr_zero(go_to(length()).acting())] = abridged(std::move(thought));
      }
      append(std::move(step));
    }
    playback_.require_end(transcript.returns);
    if (result.empty()) resign(std::countr_zero(go_to(length()).acting()));
  } catch (const Error& error) {
    notice = fmt::format("This record does not play back: {}", error.what());
  }
}

Course::Course(const go::Record& record)
    : Course(GameType(fmt::format("go:size={},komi={}", record.size, record.komi)), 0) {
  players = {record.black, record.white};
  comment = record.comment;
  result = record.result;
  for (const go::Record::Step& step : record.steps) {
    if (steps_.empty() && !step.move) {
      first_edits_.push_back(step);
      comment += comment.empty() ? step.comment : '\n' + step.comment;
      continue;
    }
    edits_.push_back(step);
    Step& added = steps_.emplace_back(Step{.labels = {"", ""}, .comment = step.comment});
    added.labels[step.move ? step.move->color : go::kBlack] =
        step.move ? go::point_name(step.move->point) : "set-up";
  }
}

void Course::edit(const go::Record::Step& step) {
  auto& game = dynamic_cast<go::Go&>(playback_.game());
  go::Position position = game.position();
  step.apply(position);
  position.resume(position.mover());  // The record has its own result.
  game.set_position(position);
}

const Game& Course::go_to(int step, const std::function<void()>& on_tick) {
  require_range("the step", step, 0, length());
  int at = std::exchange(cursor_, kNowhere);  // It stays so if the game throws.
  if (at > step) {
    playback_.restart(seed_);
    for (const go::Record::Step& first : first_edits_) edit(first);
    at = 0;
  }
  for (; at < step; ++at) {
    if (edits_.empty()) {
      playback_.read_step(steps_[at].move);
      playback_.step(on_tick);
    } else {
      edit(edits_[at]);
    }
  }
  cursor_ = step;
  return playback_.game();
}

std::string Course::text(int viewer) const {
  const std::string own = playback_.game().text();
  return own.empty() ? observation_text(type_.spec(), playback_.game(), std::max(viewer, 0)) : own;
}

std::string Course::label(int choice, const ActionSpec* part) const {
  if (const auto& notation = playback_.notation()) return notation->name(choice);
  const std::vector<std::string>& labels = (part != nullptr ? part : parts_[0])->labels;
  return labels.empty() ? std::to_string(choice) : labels[choice];
}

std::string Course::describe(const Action& action) const {
  if (!action.choices.empty() && action.choices[0] < 0) return "script";
  std::vector<std::string> words;
  for (const int choice : action.choices) words.push_back(label(choice, parts_[words.size()]));
  for (const float real : action.reals) words.push_back(fmt::format("{:.3g}", real));
  return comma_list(words);
}

std::vector<Course::Slot> Course::slots(int player) {
  std::vector<std::uint8_t> mask(type_.spec().mask_size());
  go_to(length()).write_mask(player, mask);
  std::vector<Slot> slots;
  auto allowed = mask.begin();
  for (const ActionSpec* part : parts_) {
    Slot& slot = slots.emplace_back(Slot{part});
    for (int choice = 0; choice < part->choices; ++choice) {
      if (*allowed++ != 0) slot.legal.push_back(choice);
    }
  }
  return slots;
}

std::string Course::read_action(int player, std::string_view text) {
  const std::vector<Slot> offered = slots(player);
  const std::vector<std::string_view> words = split(text, offered.size() == 1 ? "" : ",");
  require(words.size() == offered.size(), "a move has {} part(s) here, not {}", offered.size(),
          words.size());
  std::vector<std::string> numbers;
  for (const Slot& slot : offered) {
    const std::string word = lower_case(words[numbers.size()]);
    const auto found = std::ranges::find_if(
        slot.legal, [&](int choice) { return lower_case(label(choice, slot.part)) == word; });
    require(slot.part->choices == 0 || found != slot.legal.end(), "'{:.40}' is no legal {} here",
            words[numbers.size()], slot.part->name);
    const bool as_given = slot.part->choices == 0 || type_.searchable();
    numbers.push_back(as_given ? word : std::to_string(*found));
  }
  std::string action = comma_list(numbers);
  playback_.read_action(player, action);
  return action;
}

void Course::append(Step step) {
  const Game& game = go_to(length());
  try {
    playback_.read_step(step.move);
  } catch (const Error& error) {
    fail("move {}, '{:.40}': {}", length() + 1, step.move, error.what());
  }
  for (int player = 0; player < std::ssize(players); ++player) {
    const bool acts = contains(game.acting(), player);
    step.labels.push_back(acts ? describe(playback_.joint().all()[player]) : "");
  }
  steps_.push_back(std::move(step));
  go_to(length());
  if (playback_.over()) result = outcome();
}

std::string Course::outcome() const {
  const std::vector<double>& earned = returns();
  const std::optional<float> verdict = playback_.game().verdict();
  if (earned.size() == 1) {
    const char* word = !verdict ? "" : *verdict > 0 ? "Won. " : *verdict < 0 ? "Lost. " : "";
    return fmt::format("{}Return {:.6g}", word, earned[0]);
  }
  const auto best = std::ranges::max_element(earned);
  const bool judged = verdict && earned.size() == 2;
  if (judged ? verdict == 0 : std::ranges::count(earned, *best) > 1) return "Draw";
  return fmt::format("{} wins", sides_[judged ? int{verdict < 0} : best - earned.begin()]);
}

void Course::resign(int player) { result = fmt::format("{} resigns", sides_[player]); }

void Course::cut(int length) {
  require_range("the step", length, 0, this->length());
  if (length < this->length()) result.clear();
  notice.clear();
  steps_.resize(length);
  if (cursor_ > length) cursor_ = kNowhere;
}

void Course::restart(std::uint64_t seed) {
  cut(0);
  result.clear();
  seed_ = seed;
  cursor_ = kNowhere;
}

}  // namespace elf::cli::viewer
