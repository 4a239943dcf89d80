// A real gemmd process on a loopback port. It takes the GPU if the machine has one.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "client/cpp/client.h"
#include "gemmd/v1/matmul.grpc.pb.h"
#include "tests/support/process.h"
#include "tests/support/testing.h"

namespace gemmd {

class ServerTest : public testing::Test {
 protected:
  void SetUp() override { Start({}); }

  // Replaces any server that is running.
  void Start(const std::vector<std::string>& flags, const std::vector<std::string>& program = {"gemmd"});
  // The same, but without connecting client().
  void Launch(const std::vector<std::string>& flags, const std::vector<std::string>& program = {"gemmd"});

  // Each has a connection of its own, and never tries a call again.
  std::unique_ptr<v1::MatmulService::Stub> Stub() const;
  // `request` is in protobuf's text format.
  absl::Status Matmul(const std::string& request) const;
  // The whole reply from the metrics port.
  std::string HttpGet(const std::string& path) const;

  const Client& client() const { return *client_; }
  v1::GetServerInfoResponse Info() const { return client().Info().value(); }

  // For what the server does in its own time. Gives up after ten seconds.
  static bool Eventually(const std::function<bool()>& condition);
  bool MemoryComesBack() const;
  void ExpectStillServing() const;

  std::unique_ptr<Process> server_;
  std::string address_;
  std::string metrics_address_;
  std::unique_ptr<Client> client_;
};

}  // namespace gemmd
