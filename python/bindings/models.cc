#include <pybind11/stl/filesystem.h>

#include "elf_core/cpus.h"
#include "elf_core/thread_pool.h"
#include "models/model.h"
#include "models/safetensors.h"
#include "python/bindings/bindings.h"

namespace elf::python {
namespace {

using Arrays = std::map<std::string, py::array>;

Weights weights_of(const Arrays& arrays) {
  Weights weights;
  for (const auto& [name, array] : arrays) weights.emplace(name, copy_of(array));
  return weights;
}

void save_tensors(const std::filesystem::path& path, const Arrays& arrays,
                  const std::map<std::string, std::string>& metadata) {
  NamedTensors tensors;
  for (const auto& [name, array] : arrays) tensors.emplace(name, borrow(array));
  constexpr std::uint64_t kMostHeaderBytes = 100'000'000;  // That the safetensors package reads.
  const py::gil_scoped_release release;
  write_safetensors(path, tensors, metadata, kMostHeaderBytes);
}

std::shared_ptr<Model> build(std::string graph, const Arrays& weights, const GameType* game,
                             const CompileSettings& settings, const LoadOptions& options) {
  ModelFile file{std::move(graph), {}, {}, weights_of(weights), settings};
  if (game != nullptr) file.set_game(*game);
  return std::make_shared<Model>(std::move(file), options);
}

// An input is read in place if it is row-major or channels-last, and copied otherwise.
Tensor input_of(const py::array& array, bool rows_first) {
  if ((array.flags() & py::array::c_style) != 0) return borrow(array);
  if (array.ndim() != 4 || !rows_first) return copy_of(array);
  const py::array moved = array.attr("transpose")(0, 2, 3, 1);
  if ((moved.flags() & py::array::c_style) == 0) return copy_of(array);
  Tensor tensor = borrow(moved);
  tensor.shape.assign(array.shape(), array.shape() + array.ndim());
  tensor.channels_last = true;
  return tensor;
}

// Writes straight into new arrays, which saves a small model a third of its time. `allocate` gives
// one and its address.
template <class Allocate>
py::list run_in_place(const Model& model, std::span<const Tensor> inputs, ThreadPool& pool,
                      int device, const Allocate& allocate) {
  const Graph& graph = model.graph();
  const std::int64_t rows = batch_of(graph.input_values(), inputs);
  std::vector<Rows> views;
  views.reserve(inputs.size() + graph.outputs.size());
  for (const Tensor& input : inputs) views.push_back(Rows::of(input, rows));
  py::list results;
  for (const Graph::End& output : graph.outputs) {
    const Value& value = graph.values[output.value];
    const DType dtype = value.dtype.value_or(DType::kFloat32);
    const auto [array, address] = allocate(dtype, value.shape_at(rows));
    views.push_back({address, dtype, rows});
    results.append(array);
  }
  const py::gil_scoped_release release;
  model.run(std::span(views).first(inputs.size()), std::span(views).subspan(inputs.size()), rows,
            &pool, device);
  return results;
}

py::list run(const Model& model, const std::vector<py::array>& arrays, ThreadPool& pool) {
  const Graph& graph = model.graph();
  std::vector<Tensor> inputs;
  inputs.reserve(arrays.size());
  for (const py::array& array : arrays) {
    const std::size_t index = inputs.size();
    inputs.push_back(
        input_of(array, index < graph.inputs.size() && graph.values[index].has_rows_first()));
  }
  if (model.runs_in_place()) {
    return run_in_place(model, inputs, pool, 0, [](DType dtype, const Shape& shape) {
      py::array array(numpy_dtype(dtype), shape);
      return std::pair(array, array.mutable_data());
    });
  }
  std::vector<Tensor> outputs;
  {
    const py::gil_scoped_release release;
    outputs = model.run(inputs, &pool);
  }
  py::list results;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const int value = graph.outputs[index].value;
    results.append(value < std::ssize(arrays) ? arrays[value] : to_numpy(outputs[index]));
  }
  return results;
}

// On contiguous torch tensors, which may lie on a GPU. `allocate` makes one from a shape and the
// name of a dtype. Gives nothing if the model needs its inputs in the host's memory.
std::optional<py::list> run_on_tensors(const Model& model, const std::vector<py::object>& tensors,
                                       const py::function& allocate, ThreadPool& pool, int device) {
  if (!model.runs_in_place()) return std::nullopt;
  const auto address = [](const py::object& tensor) {
    return PyLong_AsVoidPtr(tensor.attr("data_ptr")().ptr());
  };
  std::vector<Tensor> inputs;
  for (const py::object& tensor : tensors) {
    const std::string dtype = py::str(tensor.attr("dtype"));
    inputs.push_back({parse_dtype(dtype.substr(dtype.find('.') + 1)),
                      tensor.attr("shape").cast<Shape>(),
                      {std::shared_ptr<void>(), static_cast<std::byte*>(address(tensor))}});
  }
  return run_in_place(model, inputs, pool, device, [&](DType dtype, const Shape& shape) {
    const py::object tensor = allocate(shape, dtype_name(dtype));
    return std::pair(tensor, address(tensor));
  });
}

std::vector<std::string> output_keys(const Model& model) {
  std::vector<std::string> keys(model.graph().outputs.size());
  std::ranges::transform(model.graph().outputs, keys.begin(), &Graph::End::key);
  return keys;
}

void bind_report(py::module_& module) {
  py::class_<Report::Operation>(module, "Operation")
      .def_readonly("name", &Report::Operation::name)
      .def_readonly("op", &Report::Operation::op)
      .def_readonly("module", &Report::Operation::module)
      .def_readonly("reason", &Report::Operation::reason);
  py::class_<Report::Port>(module, "Port")
      .def_readonly("name", &Report::Port::name)
      .def_readonly("type", &Report::Port::type)
      .def_readonly("batch_axis", &Report::Port::batch_axis)
      .def_readonly("shared", &Report::Port::shared);
  using Segment = Report::Segment;
  py::class_<Segment>(module, "Segment")
      .def_readonly("compiled", &Segment::compiled)
      .def_readonly("operations", &Segment::operations)
      .def_readonly("inputs", &Segment::inputs)
      .def_readonly("outputs", &Segment::outputs)
      .def_readonly("steps", &Segment::steps)
      .def_readonly("batch_sizes", &Segment::batch_sizes)
      .def_readonly("weight_bytes", &Segment::weight_bytes)
      .def_readonly("scratch_bytes", &Segment::scratch_bytes)
      .def_readonly("compile_seconds", &Segment::compile_seconds)
      .def_readonly("run_seconds", &Segment::run_seconds);
  py::class_<Report>(module, "Report")
      .def_readonly("segments", &Report::segments)
      .def_readonly("compile_seconds", &Report::compile_seconds)
      .def_readonly("check", &Report::check)
      .def_property_readonly("compiled_share", &Report::compiled_share)
      .def("__repr__", &Report::text);
}

}  // namespace

void bind_models(py::module_& module) {
  module.def("save_tensors", save_tensors);
  bind_report(module);
  py::class_<ThreadPool>(module, "ThreadPool").def(py::init([](int threads) {
    return std::make_unique<ThreadPool>(resolve_threads(threads));
  }));
  using Names = std::vector<std::string>;
  py::class_<CompileSettings>(module, "CompileSettings").def(py::init<Names, Names, int, Shape>());
  py::class_<Placement>(module, "Placement").def(py::init(&Placement::parse));
  py::class_<LoadOptions>(module, "LoadOptions")
      .def(py::init([](bool strict, const std::optional<std::filesystem::path>& dump,
                       const Placement& placement) {
        return LoadOptions{.strict = strict, .dump = dump.value_or(""), .placement = placement};
      }));

  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def(py::init(&build))
      .def_static("load", &Model::load)
      .def("with_weights",
           [](const Model& model, const Arrays& arrays) {
             return model.with_weights(weights_of(arrays));
           })
      .def("run", run)
      .def("run_on_tensors", run_on_tensors)
      .def("save", &Model::save)
      .def("report", &Model::report)
      .def_property_readonly("game", [](const Model& model) { return model.file().game; })
      .def_property_readonly("graph", [](const Model& model) { return model.file().graph; })
      .def_property_readonly("output_keys", output_keys);
}

}  // namespace elf::python
