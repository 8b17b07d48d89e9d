#include "models/graph.h"

#include <algorithm>
#include <ranges>

#include "selfplay/json.h"

namespace elf {
namespace {

std::int64_t parse_size(const Json& size) {
  if (size == "batch") return Value::kBatch;
  if (size.is_null()) return Value::kVaries;
  const Json& number = size.is_object() ? size.at("batch") : size;
  const std::int64_t least = size.is_object() ? 1 : 0;
  require(number.is_number_integer() && number >= least && number <= Graph::kMaxElements,
          "{} is not a size from 0 to {}", size.dump(), Graph::kMaxElements);
  return number.get<std::int64_t>() * (size.is_object() ? Value::kBatch : 1);
}

class Parser {
 public:
  Graph parse(const Json& json) && {
    for (const Json& input : json.at("inputs")) {
      graph_.inputs.push_back({input.value("key", ""), define(input)});
      const Value& value = graph_.values.back();
      require(value.is_known() && std::ranges::count(value.shape, Value::kBatch) ==
                                      (value.batch_axis() >= 0 ? 1 : 0),
              "input '{}' must have fixed sizes, but for one that is the batch", value.name);
    }
    require(!graph_.inputs.empty(), "it has no input");
    for (const Json& operation : json.at("operations")) add_operation(operation);
    for (const Json& output : json.at("outputs")) {
      graph_.outputs.push_back({output.value("key", ""), find(output.at("value"))});
      const Value& value = graph_.values[graph_.outputs.back().value];
      require(value.dtype.has_value(), "output '{}' is not a tensor", value.name);
      count(value.row_size());
    }
    require(!graph_.outputs.empty(), "it has no output");
    return std::move(graph_);
  }

 private:
  void count(std::int64_t elements) {
    require((total_ += elements) <= Graph::kMaxTotalElements,
            "its values have more than {} elements a row in all", Graph::kMaxTotalElements);
  }

  int define(const Json& json) {
    Value value{json.at("name").get<std::string>(), std::nullopt, {}};
    if (json.contains("dtype")) {
      value.dtype = parse_dtype(json.at("dtype").get<std::string>());
      require(json.at("shape").size() <= Graph::kMaxAxes, "'{}' has more than {} axes", value.name,
              Graph::kMaxAxes);
      for (const Json& size : json.at("shape")) value.shape.push_back(parse_size(size));
      // An empty axis must not hide the others.
      Shape sizes = value.shape_at(1);
      std::ranges::replace(sizes, 0, 1);
      require(element_count(sizes) <= Graph::kMaxElements, "'{}' has more than {} elements a row",
              value.name, Graph::kMaxElements);
      count(value.row_size());
    }
    const auto index = static_cast<int>(graph_.values.size());
    require(indices_.emplace(value.name, index).second, "'{}' is defined twice", value.name);
    graph_.values.push_back(std::move(value));
    return index;
  }

  int find(const Json& name) const {
    const auto found = indices_.find(name.get<std::string>());
    if (found == indices_.end()) fail("{} is used before it is defined", name.dump());
    return found->second;
  }

  Graph::Item parse_item(const Json& json) const {
    if (json.is_null()) return std::monostate{};
    if (json.is_boolean()) return json.get<bool>();
    if (json.is_number_integer()) return json.get<std::int64_t>();
    if (json.is_number()) return json.get<double>();
    if (json.is_string()) return json.get<std::string>();
    if (json.contains("value")) return Graph::ValueRef{find(json["value"])};
    if (json.contains("weight")) return Graph::WeightRef{json["weight"].get<std::string>()};
    if (json.contains("dtype")) return parse_dtype(json["dtype"].get<std::string>());
    if (json.contains("batch")) return Graph::BatchSize{};
    return std::strtod(json.at("float").get<std::string>().c_str(), nullptr);  // inf or nan.
  }

  void add_operation(const Json& json) {
    Graph::Operation operation{json.at("op").get<std::string>(), json.value("module", ""), {}, {}};
    for (const auto& [name, given] : json.at("arguments").items()) {
      Graph::Argument& argument = operation.arguments[name];
      argument.is_list = given.is_array();
      for (const Json& item : argument.is_list ? given : Json::array({given})) {
        argument.items.push_back(parse_item(item));
      }
    }
    for (const Json& output : json.at("outputs")) operation.outputs.push_back(define(output));
    require(!operation.outputs.empty(), "an operation {} has no output", operation.op);
    graph_.operations.push_back(std::move(operation));
  }

  Graph graph_;
  std::map<std::string, int> indices_;
  std::int64_t total_ = 0;
};

}  // namespace

Graph Graph::parse(std::string_view json) {
  try {
    return Parser().parse(parse_json(json));
  } catch (const Error& error) {
    fail("the graph is invalid: {}", error.what());
  } catch (const Json::exception& error) {
    fail("the graph is invalid: {:.200}", error.what());
  }
}

std::vector<int> Graph::Operation::inputs() const {
  std::vector<int> values;
  for (const auto& [name, argument] : arguments) {
    for (const Item& item : argument.items) {
      if (const auto* value = std::get_if<ValueRef>(&item)) values.push_back(value->index);
    }
  }
  return values;
}

const std::string* Graph::Operation::weight_name(const std::string& argument) const {
  const auto found = arguments.find(argument);
  if (found == arguments.end() || found->second.is_list) return nullptr;
  const auto* weight = std::get_if<WeightRef>(found->second.items.data());
  return weight != nullptr ? &weight->name : nullptr;
}

std::vector<int> Graph::output_values() const {
  std::vector<int> indices(outputs.size());
  std::ranges::transform(outputs, indices.begin(), &End::value);
  return indices;
}

std::vector<bool> Graph::needed_values() const {
  std::vector<bool> needed(values.size());
  for (const End& output : outputs) needed[output.value] = true;
  for (const Operation& operation : std::views::reverse(operations)) {
    if (std::ranges::none_of(operation.outputs, [&](int value) { return needed[value]; })) continue;
    for (const int value : operation.inputs()) needed[value] = true;
  }
  return needed;
}

std::vector<int> Graph::needed_operations() const {
  const std::vector<bool> needed = needed_values();
  std::vector<int> indices;
  for (int index = 0; index < std::ssize(operations); ++index) {
    if (std::ranges::any_of(operations[index].outputs, [&](int value) { return needed[value]; })) {
      indices.push_back(index);
    }
  }
  return indices;
}

}  // namespace elf
