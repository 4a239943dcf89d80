#include "server/telemetry/http_server.h"

#include <httplib.h>

#include <utility>

#include "absl/strings/strip.h"

namespace gemmd {
namespace {

// A connection holds a thread. So each gets one short request, and there are enough that idle ones do not
// keep a probe waiting.
constexpr int kMostThreads = 64;
constexpr int kPatienceSeconds = 2;

httplib::Server::Handler Probe(std::function<bool()> passes) {
  return [passes = std::move(passes)](const httplib::Request& /*request*/, httplib::Response& response) {
    const bool ok = passes();
    response.status = ok ? httplib::OK_200 : httplib::ServiceUnavailable_503;
    response.set_content(ok ? "yes\n" : "no\n", "text/plain");
  };
}

}  // namespace

HttpServer::HttpServer(Address address)
    : address_(std::move(address)), server_(std::make_unique<httplib::Server>()) {}

HttpServer::~HttpServer() { server_->stop(); }

std::unique_ptr<HttpServer> HttpServer::Start(const Address& address, const Pages& pages) {
  std::unique_ptr<HttpServer> self(new HttpServer(address));
  httplib::Server& server = *self->server_;
  server.new_task_queue = [] { return new httplib::ThreadPool(1, kMostThreads, kMostThreads); };
  server.set_keep_alive_max_count(1)
      .set_keep_alive_timeout(kPatienceSeconds)
      .set_read_timeout(kPatienceSeconds)
      .set_payload_max_length(0)
      // Its default, SO_REUSEPORT, would let a second server silently share the port.
      .set_socket_options(
          [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); })
      .Get("/livez", Probe(pages.live))
      .Get("/readyz", Probe(pages.ready))
      .Get("/metrics",
           [metrics = pages.metrics](const httplib::Request& /*request*/, httplib::Response& response) {
             response.set_content(metrics(), "text/plain; version=0.0.4; charset=utf-8");
           });

  const std::string host(absl::StripSuffix(absl::StripPrefix(address.host, "["), "]"));
  if (address.port == 0) self->address_.port = server.bind_to_any_port(host);
  if (address.port == 0 ? self->address_.port < 0 : !server.bind_to_port(host, address.port)) return nullptr;
  self->thread_ = std::jthread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();  // Or stop() could come too early to be heard.
  return self;
}

}  // namespace gemmd
