// The plain HTTP port: /metrics, /livez and /readyz. Nothing on it comes from a caller.
#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "server/address.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace gemmd {

class HttpServer {
 public:
  // They are called on its threads.
  struct Pages {
    std::function<std::string()> metrics;
    std::function<bool()> live;
    std::function<bool()> ready;
  };

  // Null if it cannot listen.
  static std::unique_ptr<HttpServer> Start(const Address& address, const Pages& pages);
  ~HttpServer();

  const Address& address() const { return address_; }

 private:
  explicit HttpServer(Address address);

  Address address_;
  const std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
};

}  // namespace gemmd
