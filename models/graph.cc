#include "models/graph.h"

#include <algorithm>

#include "elf_core/text.h"
#include "models/json.h"

namespace elf {
namespace {

std::int64_t parse_size(const Json& size) {
  if (size == "batch") return Graph::kBatch;
  if (size.is_null()) return Graph::kVaries;
  require(size.is_number_integer() && size.get<std::int64_t>() >= 0, "{} is not a size",
          size.dump());
  return size.get<std::int64_t>();
}

class Parser {
 public:
  Graph parse(const Json& json) && {
    for (const Json& input : json.at("inputs")) {
      const Graph::Value& value = graph_.values[define(input)];
      require(value.is_batched(), "input '{}' must have the batch as its first axis", value.name);
      ++graph_.inputs;
    }
    require(graph_.inputs > 0, "it has no input");
    for (const Json& operation : json.at("operations")) add_operation(operation);
    for (const Json& output : json.at("outputs")) {
      graph_.outputs.push_back({output.value("name", ""), find(output.at("value"))});
    }
    graph_.returns = json.at("returns").get<std::string>();
    require(!graph_.outputs.empty(), "it has no output");
    return std::move(graph_);
  }

 private:
  int define(const Json& json) {
    Graph::Value value{json.at("name").get<std::string>(), std::nullopt, {}};
    if (json.contains("dtype")) {
      value.dtype = parse_dtype(json.at("dtype").get<std::string>());
      for (const Json& size : json.at("shape")) value.shape.push_back(parse_size(size));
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

  Graph::Item parse_item(const Json& json, std::vector<int>& inputs) const {
    if (json.is_null()) return std::monostate{};
    if (json.is_boolean()) return json.get<bool>();
    if (json.is_number_integer()) return json.get<std::int64_t>();
    if (json.is_number()) return json.get<double>();
    if (json.is_string()) return json.get<std::string>();
    if (json.contains("value")) return Graph::ValueRef{inputs.emplace_back(find(json["value"]))};
    if (json.contains("weight")) return Graph::WeightRef{json["weight"].get<std::string>()};
    if (json.contains("dtype")) return parse_dtype(json["dtype"].get<std::string>());
    if (json.contains("batch")) return Graph::BatchSize{};
    return std::strtod(json.at("float").get<std::string>().c_str(), nullptr);  // inf or nan.
  }

  void add_operation(const Json& json) {
    Graph::Operation operation{json.at("op").get<std::string>(), {}, {}, {}};
    for (const auto& [name, argument] : json.at("arguments").items()) {
      if (!argument.is_array()) {
        operation.arguments.emplace(name, parse_item(argument, operation.inputs));
        continue;
      }
      std::vector<Graph::Item> items;
      for (const Json& item : argument) items.push_back(parse_item(item, operation.inputs));
      operation.arguments.emplace(name, std::move(items));
    }
    for (const Json& output : json.at("outputs")) operation.outputs.push_back(define(output));
    require(!operation.outputs.empty(), "an operation {} has no output", operation.op);
    graph_.operations.push_back(std::move(operation));
  }

  Graph graph_;
  std::map<std::string, int> indices_;
};

}  // namespace

bool Graph::Value::is_batched() const {
  return dtype && !shape.empty() && shape[0] == kBatch &&
         std::all_of(shape.begin() + 1, shape.end(), [](std::int64_t size) { return size >= 0; });
}

void Graph::Value::check(const Tensor& tensor, std::int64_t rows) const {
  const bool fits = std::ranges::equal(shape, tensor.shape, [rows](auto wanted, auto size) {
    return wanted == kVaries || size == (wanted == kBatch ? rows : wanted);
  });
  if (fits && dtype == tensor.dtype) return;
  std::vector<std::string> wanted;
  for (const std::int64_t size : shape) {
    wanted.push_back(size == kVaries ? "any" : std::to_string(size == kBatch ? rows : size));
  }
  fail("'{}' must be {} [{}], not {} {}", name, dtype ? dtype_name(*dtype) : "no tensor",
       comma_list(wanted), dtype_name(tensor.dtype), shape_text(tensor.shape));
}

Graph Graph::parse(std::string_view json) {
  try {
    return Parser().parse(parse_json(json));
  } catch (const Error& error) {
    fail("the graph is invalid: {}", error.what());
  } catch (const Json::exception& error) {
    fail("the graph is invalid: {:.200}", error.what());
  }
}

}  // namespace elf
