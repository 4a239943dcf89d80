#include "server/address.h"

#include <arpa/inet.h>

#include "absl/strings/numbers.h"
#include "tensor/text.h"

namespace gemmd {

absl::StatusOr<Address> Address::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  Address address{.host = std::string(text.substr(0, colon))};
  if (colon == std::string_view::npos || address.host.empty() ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > UINT16_MAX) {
    return Invalid(Quoted(text), " is not HOST:PORT, such as 127.0.0.1:50051");
  }
  return address;
}

bool Address::IsLoopback() const {
  in_addr ipv4{};
  if (inet_pton(AF_INET, host.c_str(), &ipv4) == 1) return ntohl(ipv4.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "localhost" || host == "[::1]";
}

std::string Address::ToString() const { return absl::StrCat(host, ":", port); }

}  // namespace gemmd
