#include "cli/viewer/site.h"

#include <cmath>

#include "cli/output.h"
#include "cli/viewer/server.h"
#include "selfplay/json.h"

namespace elf::cli::viewer {
namespace {

using Query = elf::Json;  // It never rounds to a whole number.

constexpr int kMostFrames = 120;  // Asked for at once. The step that holds the last is finished.
constexpr int kMostListed = 100;
constexpr int kStepsAhead = 64;

double shortened(double number) { return std::round(number * 1e4) / 1e4; }
Json shortened(const std::optional<double>& number) {
  return number ? Json(shortened(*number)) : Json();
}

int whole_number(const Query& query, const char* key, int fallback, int low, int high) {
  const int number = query.value(key, fallback);
  require_range(key, number, low, high);
  return number;
}

Json to_json(const Picture::Area& area) {
  return {shortened(area.x), shortened(area.y), shortened(area.width), shortened(area.height)};
}

Json to_json(const Course& course, const Thoughts& thoughts) {
  Json all = Json::array();
  for (const auto& [player, thought] : thoughts) {
    Json options = Json::array();
    for (const auto& [choice, policy, visits, value] : thought.options) {
      options.push_back({{"move", choice},
                         {"label", course.label(choice)},
                         {"policy", shortened(policy)},
                         {"visits", visits},
                         {"value", shortened(value)}});
    }
    all.push_back({{"player", player}, {"value", shortened(thought.value)}, {"options", options}});
  }
  return all;
}

// Of the game as it stands. `step` counts the steps that are complete.
Json frame_of(const Course& course, const Game& game, int viewer, int step, bool whole) {
  const Picture picture = game.picture(viewer);
  Json frame = {{"step", step},
                {"whole", whole},
                {"seconds", picture.seconds},
                {"has_fog", picture.has_fog},
                {"acting", whole && game.status() == Status::kRunning ? game.acting() : 0},
                {"sides", Json::array()}};
  for (std::size_t player = 0; player < course.players.size(); ++player) {
    const std::string earned = fmt::format("return {:.4g}", course.returns()[player]);
    const Picture::Side side =
        player < picture.sides.size()
            ? picture.sides[player]
            : Picture::Side{.name = "", .note = course.type().searchable() ? "" : earned};
    frame["sides"].push_back({{"color", side.color}, {"note", side.note}});
  }
  if (picture.empty()) {
    frame["text"] = course.text(viewer);
    return frame;
  }
  Json figures = Json::array();
  for (const auto& [form, area, color, radius, thickness, text] : picture.figures) {
    figures.push_back({form, to_json(area), color, shortened(radius), shortened(thickness), text});
  }
  Json spots = Json::array();
  for (const auto& [move, area] : picture.spots) {
    if (whole) spots.push_back({move, to_json(area)});
  }
  frame["picture"] = {{"frame", to_json(picture.frame)},
                      {"background", picture.background},
                      {"figures", std::move(figures)},
                      {"spots", std::move(spots)}};
  return frame;
}

// The frame at a step or, given a `count`, about that many after it: of one moment in `every`.
Json film(Course& course, const Query& query) {
  int step = whole_number(query, "step", 0, 0, course.length());
  const int count = whole_number(query, "count", 0, 0, kMostFrames);
  const int every = whole_number(query, "every", 1, 1, 1000);
  const int viewer =
      whole_number(query, "viewer", kAllSeeing, kAllSeeing, course.type().spec().players - 1);
  const Game& game = course.go_to(step);
  Json frames = Json::array();
  int moments = 0;  // Since the last frame.
  const auto shoot = [&](bool whole) {
    Json& frame = frames.emplace_back(frame_of(course, game, viewer, step, whole));
    frame["moments"] = std::exchange(moments, 0);
  };
  if (count == 0) shoot(true);
  for (bool last = count == 0 || step == course.length(); !last;) {
    course.go_to(step + 1, [&] {
      if (++moments >= every) shoot(false);
    });
    last = ++step == course.length() || std::ssize(frames) + 1 >= count;
    if (++moments >= every || last) shoot(true);
  }
  return frames;
}

// Steps never change within an epoch, so those that the page knows are left out.
Json state_of(const Course& course, int epoch, const Query& query) {
  const int first =
      query.value("epoch", -1) == epoch ? whole_number(query, "known", 0, 0, course.length()) : 0;
  Json steps = Json::array();
  for (const Course::Step& step : std::span(course.steps()).subspan(first)) {
    steps.push_back({{"labels", step.labels},
                     {"thoughts", to_json(course, step.thoughts)},
                     {"comment", step.comment}});
  }
  Json players = Json::array();
  for (int player = 0; player < std::ssize(course.players); ++player) {
    players.push_back({{"side", course.side(player)}, {"name", course.players[player]}});
  }
  return {{"epoch", epoch},
          {"game", course.type().name()},
          {"turns", course.type().searchable()},
          {"players", players},
          {"comment", course.comment},
          {"result", course.result},
          {"notice", course.notice},
          {"first", first},
          {"steps", std::move(steps)}};
}

Json offer_of(Sitting& sitting) {
  Json offer = Json::array();
  for (const auto& [part, legal] : sitting.course.slots(sitting.seat())) {
    Json& slot =
        offer.emplace_back(Json{{"name", part->name}, {"low", part->low}, {"high", part->high}});
    for (const int choice : legal)
      slot["moves"].push_back({choice, sitting.course.label(choice, part)});
  }
  return offer;
}

Json answer_player(Sitting& sitting, std::string_view name, const Query& query) {
  Course& course = sitting.course;
  const auto step = [&] {
    return whole_number(query, "step", 0, 0, std::numeric_limits<int>::max());
  };
  if (name == "film") {
    // The page may not know yet that the steps which it asks for are gone.
    return query.value("epoch", sitting.epoch()) == sitting.epoch() ? film(course, query)
                                                                    : Json::array();
  }
  if (name == "move") {
    sitting.move(step(), query.at("move").get<std::string>());
  } else if (name == "undo") {
    sitting.undo();
  } else if (name == "swap") {
    sitting.swap_sides();
  } else if (name == "restart") {
    sitting.restart();
  } else if (name == "watch") {
    sitting.watch(query.at("watching").get<bool>(), step());
  } else {
    require(name == "state", "there is no call '{:.40}'", name);
    sitting.wishes = {step(), kStepsAhead, query.value("hints", false),
                      query.value("ownership", false)};
  }
  Json state = state_of(course, sitting.epoch(), query);
  Json owners = Json::array();
  for (const double owner : sitting.ownership()) owners.push_back(shortened(owner));
  state["play"] = {{"seat", sitting.seat()},
                   {"watching", sitting.watching()},
                   {"busy", sitting.next_task() != Sitting::Task{}},
                   {"offer", sitting.awaits_person() ? offer_of(sitting) : Json()},
                   {"thoughts", to_json(course, sitting.thoughts)},
                   {"has_ownership", sitting.has_ownership()},
                   {"ownership", {{"step", sitting.wishes.shown}, {"cells", owners}}}};
  return state;
}

Json summary_of(const Transcript& record) {
  return {{"title", record.game},
          {"players", record.players},
          {"length", record.moves.size()},
          {"returns", record.returns}};
}

Json summary_of(const go::Record& record) {
  const auto is_move = [](const go::Record::Step& step) { return step.move.has_value(); };
  return {{"players", Json::array({record.black, record.white})},
          {"length", std::ranges::count_if(record.steps, is_move)},
          {"result", record.result}};
}

// Keeps the game that was asked for last.
class Shelf {
 public:
  Shelf(Library& library, std::string title) : library_(library), title_(std::move(title)) {}

  Json answer(std::string_view name, const Query& query) {
    if (name == "games") return list(query);
    require(name == "state" || name == "film", "there is no call '{:.40}'", name);
    // A game's number serves as its epoch.
    const int game = whole_number(query, name == "film" ? "epoch" : "game", 0, 0,
                                  std::numeric_limits<int>::max());
    try {
      if (game != game_) open(game);
    } catch (const Error& error) {
      return name == "film" ? Json::array() : Json{{"epoch", game}, {"notice", error.what()}};
    }
    return name == "film" ? film(*course_, query) : state_of(*course_, game, query);
  }

 private:
  void open(int game) {
    while (game >= library_.size() && !library_.complete()) library_.find_more();
    course_ = std::visit([](const auto& record) { return std::make_unique<Course>(record); },
                         library_.read(game));
    game_ = game;
  }

  Json list(const Query& query) {
    const int first = whole_number(query, "first", 0, 0, std::numeric_limits<int>::max());
    const int count = whole_number(query, "count", 0, 0, kMostListed);
    library_.find_more();
    Json games = Json::array();
    for (int game = first; game < library_.size() && game - first < count; ++game) {
      try {
        games.push_back(
            std::visit([](const auto& record) { return summary_of(record); }, library_.read(game)));
        games.back().emplace("title", library_.file_name(game));
      } catch (const Error& error) {
        games.push_back({{"title", library_.file_name(game)}, {"fault", error.what()}});
      }
    }
    return {{"title", title_},
            {"size", library_.size()},
            {"complete", library_.complete()},
            {"games", games}};
  }

  Library& library_;
  std::string title_;
  int game_ = -1;
  std::unique_ptr<Course> course_;
};

void serve_json(int port, bool as_json,
                const std::function<Json(std::string_view, const Query&)>& answer) {
  const auto api = [&](std::string_view name, const std::string& body) {
    return json_text(answer(name, parse_json(body)));
  };
  serve(port, api, [as_json](const std::string& address) {
    print_line(as_json ? json_text({{"url", address}}) : address);
    fmt::print(stderr, "Open that address in a browser. Ctrl-C stops.\n");
  });
}

}  // namespace

Site::Site(Arguments& arguments) : arguments_(arguments) {
  arguments.option("--port", port_, "On 127.0.0.1. 0 takes a free one");
}

void Site::serve(Session& session) const {
  serve_json(port_, arguments_.json(), [&](std::string_view name, const Query& query) {
    return session.visit([&](Sitting& sitting) { return answer_player(sitting, name, query); });
  });
}

void Site::serve(Library& library, const std::string& title) const {
  Shelf shelf(library, title);
  serve_json(port_, arguments_.json(), std::bind_front(&Shelf::answer, &shelf));
}

}  // namespace elf::cli::viewer
