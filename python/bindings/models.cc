#include <pybind11/stl/filesystem.h>

#include "elf_core/cpus.h"
#include "elf_core/thread_pool.h"
#include "models/model.h"
#include "python/bindings/bindings.h"

namespace elf::python {
namespace {

using Arrays = std::map<std::string, py::array>;

Weights weights_of(const Arrays& arrays) {
  Weights weights;
  for (const auto& [name, array] : arrays) weights.emplace(name, copy_of(array));
  return weights;
}

std::shared_ptr<Model> build(std::string graph, const Arrays& weights, const GameType* game) {
  ModelFile file{std::move(graph), {}, {}, weights_of(weights)};
  if (game != nullptr) file.set_game(*game);
  return std::make_shared<Model>(std::move(file));
}

// An input is read in place if it is row-major or channels-last, and copied otherwise.
Tensor input_of(const py::array& array) {
  if ((array.flags() & py::array::c_style) != 0) return borrow(array);
  if (array.ndim() != 4) return copy_of(array);
  const py::array moved = array.attr("transpose")(0, 2, 3, 1);
  if ((moved.flags() & py::array::c_style) == 0) return copy_of(array);
  Tensor tensor = borrow(moved);
  tensor.shape.assign(array.shape(), array.shape() + array.ndim());
  tensor.channels_last = true;
  return tensor;
}

py::list run(const Model& model, const std::vector<py::array>& arrays, ThreadPool& pool) {
  std::vector<Tensor> inputs(arrays.size());
  std::ranges::transform(arrays, inputs.begin(), input_of);
  std::vector<Tensor> outputs;
  {
    const py::gil_scoped_release release;
    outputs = model.run(inputs, &pool);
  }
  py::list results;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const int value = model.graph().outputs[index].value;
    results.append(value < model.graph().inputs ? arrays[value] : to_numpy(outputs[index]));
  }
  return results;
}

std::vector<std::string> output_names(const Model& model) {
  std::vector<std::string> names(model.graph().outputs.size());
  std::ranges::transform(model.graph().outputs, names.begin(), &Graph::Output::name);
  return names;
}

}  // namespace

void bind_models(py::module_& module) {
  py::class_<ThreadPool>(module, "ThreadPool").def(py::init([](int threads) {
    return std::make_unique<ThreadPool>(resolve_threads(threads));
  }));

  py::class_<SegmentReport>(module, "Segment")
      .def_readonly("compiled", &SegmentReport::compiled)
      .def_readonly("steps", &SegmentReport::steps)
      .def_readonly("operations", &SegmentReport::operations)
      .def_readonly("reasons", &SegmentReport::reasons);

  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def(py::init(&build))
      .def_static("load", &Model::load)
      .def("with_weights",
           [](const Model& model, const Arrays& arrays) {
             return model.with_weights(weights_of(arrays));
           })
      .def("run", run)
      .def("save",
           [](const Model& model, const std::filesystem::path& path) { model.file().write(path); })
      .def("report", &Model::report)
      .def_property_readonly("game", [](const Model& model) { return model.file().game; })
      .def_property_readonly("returns", [](const Model& model) { return model.graph().returns; })
      .def_property_readonly("output_names", output_names);
}

}  // namespace elf::python
