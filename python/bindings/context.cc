#include "collectors/stall_watch.h"
#include "elf_core/text.h"
#include "models/policy.h"
#include "python/bindings/bindings.h"

namespace elf::python {
namespace {

// A context, shared between its Python object and the batches that it has lent. The GIL guards it.
class Session {
 public:
  Session(const GameType& type, const std::vector<GameChannel>& channels, const GameRun& run,
          double stall_seconds, py::object wrap)
      : wrap_(std::move(wrap)), watch_(Seconds(stall_seconds)) {
    const py::gil_scoped_release release;
    context_ = start_games(type, channels, run);
  }

  ~Session() {
    // A worker that is stuck in a game cannot be joined.
    if (!close()) std::ignore = context_.release();
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  Context& context() { return *context_; }
  bool closed() const { return closed_; }
  // With a device it is an input for that one, and without a reply, which stays in place.
  py::object wrap(const py::array& array, std::optional<int> device = {}) const {
    return wrap_.is_none() ? py::object(array) : wrap_(array, device);
  }

  // Returns whether the workers have ended.
  bool close() noexcept {
    closed_ = true;
    try {
      {
        const py::gil_scoped_release release;
        if (!context_->stop(Seconds(0.5))) return false;
      }
      context_->discard_actors();
      return true;
    } catch (...) {
      return false;  // In a forked child.
    }
  }

  Batch* next(std::optional<double> timeout) {
    require(!closed_, "the context is closed");
    if (!forgotten_.empty()) {
      close();
      fail("{}", forgotten_);
    }
    const auto look = [this] {
      if (const auto report = watch_.check(*context_)) {
        if (PyErr_WarnEx(PyExc_RuntimeWarning, report->c_str(), 2) != 0) {
          throw py::error_already_set();
        }
      }
    };
    look();
    const py::gil_scoped_release release;
    return context_->next(timeout ? Seconds(*timeout) : Context::kForever, [&] {
      const py::gil_scoped_acquire acquire;
      if (PyErr_CheckSignals() != 0) {
        context_->stop();
        closed_ = true;
        throw py::error_already_set();
      }
      look();
    });
  }

  void forget(std::string message) { forgotten_ = std::move(message); }

 private:
  py::object wrap_;
  StallWatch watch_;
  std::unique_ptr<Context> context_;
  bool closed_ = false;
  std::string forgotten_;
};

std::size_t find_key(const Table& table, std::string_view name, std::string_view kind) {
  const auto found = std::ranges::find(table.specs(), name, &TensorSpec::name);
  if (found != table.specs().end()) return found - table.specs().begin();
  const std::vector<std::string> names = names_of(table.specs());
  throw py::key_error(fmt::format("this channel has no {} '{}' (it has: {})", kind, name,
                                  names.empty() ? "none" : comma_list(names)));
}

// A batch from when Python takes it until it gives it back.
class Loan {
 public:
  Loan(std::shared_ptr<Session> session, Batch& batch)
      : session_(std::move(session)),
        batch_(&batch),
        channel_(session_->context().channels()[batch.channel]),
        device_(batch.device),
        rows_(batch.rows),
        given_(channel_.replies.size()) {}

  ~Loan() {
    try {
      finish();
    } catch (const std::exception& error) {
      session_->forget(error.what());
    }
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  const Channel& channel() const { return channel_; }
  int device() const { return device_; }
  int rows() const { return rows_; }

  py::object input(std::string_view name) const {
    const Table& inputs = batch().inputs;
    const Tensor& tensor = inputs.tensors()[find_key(inputs, name, "input")];
    Shape shape = tensor.shape;
    shape[0] = channel_.batch_size;
    shape.insert(shape.begin(), channel_.history);
    Shape strides = strides_of(tensor.dtype, shape);
    shape[1] = rows_;
    return session_->wrap(view_of(tensor, std::move(shape), std::move(strides)), device_);
  }

  py::object out(std::string_view name) {
    const std::size_t key = find_key(batch().replies, name, "reply");
    given_[key] = true;
    return session_->wrap(to_numpy(batch().replies.tensors()[key].first_rows(rows_)));
  }

  void reply(const py::kwargs& arrays) {
    const Table& replies = batch().replies;
    for (const auto& [name, numbers] : arrays) {
      const std::size_t key = find_key(replies, name.cast<std::string_view>(), "reply");
      const Tensor to = replies.tensors()[key].first_rows(rows_);
      given_[key] = false;
      try {
        copy_numbers(numbers, to.dtype, to.shape, to.memory.get());
      } catch (const Error& error) {
        refuse(key, fmt::format("is unfit: {}", error.what()));
      }
      given_[key] = true;
    }
    for (std::size_t key = 0; key < given_.size(); ++key) {
      if (!given_[key]) refuse(key, "is missing");
    }
    if (!session_->closed()) session_->context().reply(batch());
    batch_ = nullptr;
  }

  // Gives back a batch that needs no reply, and throws if it lacks one.
  void finish() {
    if (batch_ == nullptr || session_->closed()) return;
    if (!given_.empty()) refuse(0, "is missing, since reply() was not called");
    reply({});
  }

 private:
  Batch& batch() const {
    if (batch_ == nullptr) fail("this batch of channel '{}' has been given back", channel_.name);
    return *batch_;
  }

  [[noreturn]] void refuse(std::size_t key, std::string_view fault) const {
    require(!session_->closed(), "the context is closed");
    fail("channel '{}': the reply '{}' for {} and {} more {}", channel_.name,
         channel_.replies[key].name, Context::name_of_first_row(batch()), rows_ - 1, fault);
  }

  std::shared_ptr<Session> session_;
  Batch* batch_;
  const Channel& channel_;
  int device_;
  int rows_;
  std::vector<bool> given_;  // By reply key.
};

void bind_settings(py::module_& module) {
  py::class_<Policy, std::shared_ptr<Policy>>(module, "Policy")
      .def(py::init<const GameType&, std::shared_ptr<Model>, bool>())
      .def("set_model",
           [](Policy& policy, const std::shared_ptr<Model>& model) { policy.set_model(model); });

  py::class_<GameChannel>(module, "Channel")
      .def(py::init([](std::string name, int batch_size, std::vector<std::string> inputs,
                       std::vector<TensorSpec> replies, int history, int overlap,
                       std::optional<PlayerSet> players, bool lockstep, double timeout,
                       int collectors, const std::shared_ptr<Policy>& policy) {
        GameChannel channel{std::move(name),
                            batch_size,
                            std::move(inputs),
                            std::move(replies),
                            history,
                            overlap,
                            players.value_or(~PlayerSet{0}),
                            lockstep,
                            Seconds(timeout),
                            collectors};
        if (policy) Policy::attach(policy, channel);
        return channel;
      }));
}

py::dict counters_of(Session& session) {
  using namespace py::literals;
  const Counters counters = session.context().counters();
  const py::dict channels;
  for (const ChannelCounters& each : counters.channels) {
    channels[py::str(each.name)] =
        py::make_tuple(each.batch_size, each.batches, each.rows, each.busy.count());
  }
  return py::dict("seconds"_a = counters.elapsed.count(),
                  "games_waited"_a = counters.games_waited.count(),
                  "consumers_waited"_a = counters.consumers_waited.count(),
                  "waits"_a = counters.describe_waits(), "channels"_a = channels);
}

}  // namespace

void bind_context(py::module_& module) {
  bind_settings(module);

  py::class_<Loan>(module, "Batch", "Rows of one channel, lent until `reply` gives them back.")
      .def_property_readonly("channel", [](const Loan& loan) { return loan.channel().name; })
      .def_property_readonly("device", &Loan::device, "An index into the context's devices.")
      .def_property_readonly("size", &Loan::rows, "The number of rows.")
      .def("keys", [](const Loan& loan) { return names_of(loan.channel().inputs); })
      .def("__getitem__", &Loan::input, "A view of an input, as [history, size, ...].")
      .def("out", &Loan::out, "A view of a reply, as [size, ...], to be written in place.")
      .def("reply", &Loan::reply, "Gives the batch back, with each reply that `out` has not.")
      .def("_finish", &Loan::finish);

  py::class_<Session, std::shared_ptr<Session>>(module, "Context")
      .def(py::init([](const GameType& type, const std::vector<GameChannel>& channels, int games,
                       std::uint64_t seed, int episodes, int threads, const Placement& placement,
                       double stall_seconds, py::object wrap) {
        const GameRun run{games, seed, episodes, threads, placement.devices()};
        return std::make_shared<Session>(type, channels, run, stall_seconds, std::move(wrap));
      }))
      .def("next",
           [](const std::shared_ptr<Session>& session, std::optional<double> timeout) {
             Batch* batch = session->next(timeout);
             return batch != nullptr ? std::make_unique<Loan>(session, *batch) : nullptr;
           })
      .def("done", [](Session& session) { return session.closed() || session.context().done(); })
      .def_property_readonly("closed", &Session::closed)
      .def("counters", counters_of)
      .def("close", &Session::close);
}

}  // namespace elf::python
