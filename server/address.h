// An address to listen on.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gemmd {

struct Address {
  // "HOST:PORT", with an IPv6 host in brackets. Port 0 asks for any free one.
  static absl::StatusOr<Address> Parse(std::string_view text);

  // Whether only this machine can reach it.
  bool IsLoopback() const;
  std::string ToString() const;

  std::string host;
  int port = 0;
};

}  // namespace gemmd
