#include "collectors/event_loop.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <thread>

namespace elf {

namespace asio = boost::asio;
using boost::system::error_code;

struct EventLoop::Asio {
  asio::io_context io;
  asio::executor_work_guard<asio::io_context::executor_type> work{io.get_executor()};
  std::jthread thread{[this] { io.run(); }};
};

EventLoop::EventLoop() : asio_(std::make_unique<Asio>()) {}

EventLoop::~EventLoop() { asio_->io.stop(); }

void EventLoop::call_at(Clock::time_point time, std::function<void()> callback) {
  const auto timer = std::make_shared<asio::steady_timer>(asio_->io, time);
  timer->async_wait([timer, callback = std::move(callback)](const error_code& error) {
    if (!error) callback();
  });
}

void EventLoop::on_interrupt(std::function<void(int)> callback) {
  const auto signals = std::make_shared<asio::signal_set>(asio_->io, SIGINT, SIGTERM);
  signals->async_wait([signals, callback = std::move(callback)](const error_code& error, int code) {
    if (!error) callback(code);
  });
}

}  // namespace elf
