#include "cli/viewer/server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <optional>

#include "cli/viewer/page_files.h"
#include "elf_core/error.h"
#include "elf_core/text.h"

namespace elf::cli::viewer {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Request = http::request<http::string_body>;
using Response = http::response<http::string_body>;

constexpr std::size_t kMaxHeaderBytes = 32 << 10;  // Cookies of other local servers come here too.
constexpr std::size_t kMaxBodyBytes = 16 << 10;
constexpr std::chrono::seconds kPatience{60};  // With a connection, for each request.

Response respond(http::status status, std::string body, std::string_view type = "text/plain") {
  Response response(status, 11, std::move(body));
  response.set(http::field::content_type, fmt::format("{}; charset=utf-8", type));
  response.set(http::field::cache_control, "no-store");
  response.set("X-Content-Type-Options", "nosniff");
  response.set("Content-Security-Policy",
               "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
  response.prepare_payload();
  return response;
}

std::string_view type_of(std::string_view path) {
  if (path.ends_with(".js")) return "text/javascript";
  if (path.ends_with(".css")) return "text/css";
  return path.ends_with(".svg") ? "image/svg+xml" : "text/html";
}

// Any port will do, since a tunnel may show the page on another.
bool is_loopback(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  std::uint16_t port = 0;
  if (colon != std::string_view::npos && parse_number(host.substr(colon + 1), port)) {
    host = host.substr(0, colon);
  }
  return host == "127.0.0.1" || host == "localhost" || host == "[::1]";
}

// Another site can reach loopback from the user's browser: under its own name, which shows in Host,
// or from its own page, which shows in Origin.
Response answer(const Request& request, const Api& api) {
  const std::string host = lower_case(request[http::field::host]);
  if (request.count(http::field::host) != 1 || !is_loopback(host)) {
    return respond(http::status::forbidden, "the Host must be 127.0.0.1 or localhost");
  }
  if (request.count(http::field::origin) > 0 &&
      lower_case(request[http::field::origin]) != "http://" + host) {
    return respond(http::status::forbidden, "the Origin must be this page");
  }

  const std::string_view target = request.target();
  const std::string_view path = target.substr(0, target.find('?'));
  constexpr std::string_view kApi = "/api/";
  if (request.method() == http::verb::post && path.starts_with(kApi)) {
    try {
      return respond(http::status::ok, api(path.substr(kApi.size()), request.body()),
                     "application/json");
    } catch (const std::exception& error) {
      return respond(http::status::bad_request, error.what());
    }
  }
  const auto file = page_files().find(path == "/" ? "/index.html" : path);
  if (request.method() != http::verb::get || file == page_files().end()) {
    return respond(http::status::not_found, "there is no such page");
  }
  return respond(http::status::ok, std::string(file->second), type_of(file->first));
}

Response refusal(const error_code& error) {
  if (error == http::error::body_limit) {
    return respond(http::status::payload_too_large,
                   fmt::format("a request's body may have {} bytes", kMaxBodyBytes));
  }
  if (error == http::error::header_limit) {
    return respond(http::status::request_header_fields_too_large,
                   fmt::format("a request's header may have {} bytes", kMaxHeaderBytes));
  }
  return respond(http::status::bad_request, error.message());
}

// Lives for as long as it reads or writes.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const Api& api)
      : socket_(std::move(socket)), timer_(socket_.get_executor()), api_(api) {}

  void read() {
    timer_.expires_after(kPatience);
    timer_.async_wait([weak = weak_from_this()](error_code error) {
      if (const auto self = weak.lock(); self && !error) error = self->socket_.close(error);
    });
    auto& parser = parser_.emplace();
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(kMaxBodyBytes);
    // Read eagerly, Beast would overlook a declared length that is beyond the limit.
    http::async_read_header(socket_, buffer_, parser, then([this, &parser](error_code error) {
                              if (error) {
                                refuse(error);
                                return;
                              }
                              http::async_read(
                                  socket_, buffer_, parser, then([this, &parser](error_code late) {
                                    late ? refuse(late)
                                         : write(answer(parser.get(), api_), parser.keep_alive());
                                  }));
                            }));
  }

 private:
  // One type for all handlers, so that Beast's templates are compiled once.
  std::function<void(error_code, std::size_t)> then(std::function<void(error_code)> next) {
    return [self = shared_from_this(), next = std::move(next)](error_code error, std::size_t) {
      next(error);
    };
  }

  void refuse(const error_code& error) {
    if (error != http::error::end_of_stream) write(refusal(error), false);
  }

  void write(Response response, bool keep_alive) {
    response_ = std::move(response);
    response_.keep_alive(keep_alive);
    http::async_write(socket_, response_, then([this, keep_alive](error_code error) {
                        if (error) return;
                        if (keep_alive) {
                          read();
                        } else if (!socket_.shutdown(tcp::socket::shutdown_send, error)) {
                          drain();
                        }
                      }));
  }

  // Closing with bytes unread would reset the connection, and the answer could be lost.
  void drain() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(kMaxBodyBytes), then([this](error_code error) {
                              if (!error) drain();
                            }));
  }

  tcp::socket socket_;
  asio::steady_timer timer_;
  const Api& api_;
  boost::beast::flat_buffer buffer_{kMaxHeaderBytes + kMaxBodyBytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  Response response_;
};

void accept_next(tcp::acceptor& acceptor, const Api& api) {
  acceptor.async_accept([&](error_code error, tcp::socket socket) {
    if (!error && !socket.set_option(tcp::no_delay(true), error)) {
      std::make_shared<Connection>(std::move(socket), api)->read();
    }
    accept_next(acceptor, api);
  });
}

tcp::acceptor listen_on(asio::io_context& io, int port) {
  require_range("--port", port, 0, std::numeric_limits<std::uint16_t>::max());
  try {
    return {io, tcp::endpoint(asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(port))};
  } catch (const boost::system::system_error& error) {
    fail("cannot listen on port {}: {}; choose another --port", port, error.code().message());
  }
}

}  // namespace

void serve(int port, const Api& api, const std::function<void(const std::string&)>& on_ready) {
  asio::io_context io(1);
  tcp::acceptor acceptor = listen_on(io, port);
  accept_next(acceptor, api);
  on_ready(fmt::format("http://127.0.0.1:{}/", acceptor.local_endpoint().port()));
  io.run();
}

}  // namespace elf::cli::viewer
