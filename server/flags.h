// The server's command line.
#pragma once

#include <optional>
#include <string>

#include "server/server.h"
#include "server/telemetry/log.h"
#include "tensor/checkpoint/checkpoint.h"

namespace gemmd {

struct Flags {
  ServerOptions server;
  std::optional<std::string> weights_path;
  CheckpointOptions weights;
  absl::Duration drain_delay;
  LogFormat log_format = LogFormat::kText;
};

// Returns an exit status if it has printed help or an error, and there is nothing more to do.
std::optional<int> ParseFlags(int argc, char** argv, Flags& flags);

}  // namespace gemmd
