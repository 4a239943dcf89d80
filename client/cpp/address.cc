#include "client/cpp/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

std::string Host(std::string_view endpoint) {
  return std::string(absl::StripSuffix(absl::StripPrefix(endpoint.substr(0, endpoint.rfind(':')), "["), "]"));
}

std::string_view Port(std::string_view endpoint) {
  const size_t colon = endpoint.rfind(':');
  return colon == std::string_view::npos ? "" : endpoint.substr(colon + 1);
}

bool IsIp(int family, const std::string& host) {
  in6_addr room{};
  return inet_pton(family, host.c_str(), &room) == 1;
}

bool IsLoopback(std::string_view endpoint) {
  const std::string host = Host(endpoint);
  return host == "localhost" || host == "::1" || (IsIp(AF_INET, host) && host.starts_with("127."));
}

// Each IP:PORT of one family.
std::set<std::string> Resolve(std::string_view endpoint, int family) {
  const addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(Host(endpoint).c_str(), nullptr, &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  std::set<std::string> found;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> ip{};
    getnameinfo(each->ai_addr, each->ai_addrlen, ip.data(), ip.size(), nullptr, 0, NI_NUMERICHOST);
    found.insert(family == AF_INET ? absl::StrCat(ip.data(), ":", Port(endpoint))
                                   : absl::StrCat("[", ip.data(), "]:", Port(endpoint)));
  }
  return found;
}

// A host with both kinds of address is still one replica, so IPv6 counts only where there is no IPv4.
std::set<std::string> Resolve(std::string_view endpoint) {
  std::set<std::string> found = Resolve(endpoint, AF_INET);
  return found.empty() ? Resolve(endpoint, AF_INET6) : found;
}

}  // namespace

absl::StatusOr<ServiceAddress> ServiceAddress::Parse(std::string_view text) {
  if (text.starts_with("http://") || text.starts_with("https://") || text.starts_with("grpc://"))
    return Invalid("the address must be HOST:PORT, not the URL ", Quoted(text));
  ServiceAddress address;
  address.text_ = address.target_ = text;
  for (const std::string_view scheme : {"dns:///", "ipv4:", "ipv6:"}) absl::ConsumePrefix(&text, scheme);
  if (absl::StrContains(text, '/')) return address;

  for (const std::string_view entry : absl::StrSplit(text, ','))
    address.endpoints_.emplace_back(absl::StripAsciiWhitespace(entry));
  address.authority_ = address.endpoints_.front();
  address.loopback_ = text == address.text_ && std::ranges::all_of(address.endpoints_, IsLoopback);
  if (address.is_list()) ABSL_RETURN_IF_ERROR(address.ResolveList());
  return address;
}

absl::Status ServiceAddress::ResolveList() {
  std::set<std::string> all;
  for (const std::string& endpoint : endpoints_) {
    if (uint16_t port = 0; !absl::SimpleAtoi(Port(endpoint), &port))
      return Invalid(Quoted(endpoint), " in the list of replicas is not HOST:PORT");
    std::set<std::string> found = Resolve(endpoint);
    if (found.empty()) return absl::UnavailableError(absl::StrCat("cannot resolve ", Quoted(endpoint)));
    all.merge(found);
  }
  const bool ipv6 = all.begin()->starts_with('[');
  if (std::ranges::any_of(all, [&](const std::string& each) { return each.starts_with('[') != ipv6; }))
    return Invalid("the replicas in ", Quoted(text_), " must be all IPv4 or all IPv6");
  endpoints_.assign(all.begin(), all.end());
  target_ = absl::StrCat(ipv6 ? "ipv6:" : "ipv4:", absl::StrJoin(all, ","));
  return absl::OkStatus();
}

bool ServiceAddress::IsSingle() const {
  if (endpoints_.size() != 1) return false;
  const std::string host = Host(endpoints_.front());
  return host == "localhost" || IsIp(AF_INET, host) || IsIp(AF_INET6, host);
}

std::vector<std::string> ServiceAddress::Replicas() const {
  if (is_list()) return endpoints_;
  if (endpoints_.empty() || IsSingle() || Port(endpoints_.front()).empty()) return {text_};
  const std::set<std::string> found = Resolve(endpoints_.front());
  if (found.size() <= 1) return {text_};
  return {found.begin(), found.end()};
}

}  // namespace gemmd
