#include "server/security/tokens.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

constexpr size_t kShortestToken = 16;
constexpr std::string_view kScheme = "Bearer ";

// Its time says nothing of how much of a guess was right.
bool SameSecret(std::string_view first, std::string_view second) {
  return first.size() == second.size() && CRYPTO_memcmp(first.data(), second.data(), first.size()) == 0;
}

}  // namespace

absl::Status Tokens::Replace(std::string_view file) {
  if (absl::StrContains(file, '\0')) return Invalid("it is not UTF-8 text; was it saved as UTF-16?");
  std::vector<std::pair<std::string, Role>> roles;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(absl::StripPrefix(file, "\xEF\xBB\xBF"), '\n')) {
    ++number;
    std::vector<std::string_view> words = absl::StrSplit(line, absl::ByAsciiWhitespace(), absl::SkipEmpty());
    words.erase(std::ranges::find(words, '#', [](std::string_view word) { return word[0]; }), words.end());
    if (words.empty()) continue;
    const bool writes = absl::EqualsIgnoreCase(words[0], "write");
    if (words.size() != 2 || !(writes || absl::EqualsIgnoreCase(words[0], "compute")))
      return Invalid("line ", number, R"( must be "compute TOKEN" or "write TOKEN")");
    const std::string_view token = words[1];
    if (token.size() < kShortestToken || !std::ranges::all_of(token, absl::ascii_isgraph) ||
        token.find_first_of("\"'") != std::string_view::npos) {
      return Invalid("the token on line ", number, " must be at least ", kShortestToken,
                     " ASCII characters, without quotes; `openssl rand -hex 32` makes one");
    }
    const Role role = writes ? Role::kWrite : Role::kCompute;
    if (std::ranges::any_of(roles,
                            [&](const auto& known) { return known.first == token && known.second != role; }))
      return Invalid("the token on line ", number, " has another role on an earlier line");
    roles.emplace_back(token, role);
  }
  if (roles.empty()) return Invalid("it holds no tokens");
  const absl::MutexLock lock(mutex_);
  roles_ = std::move(roles);
  return absl::OkStatus();
}

absl::Status Tokens::Check(std::string_view authorization, Role needed) const {
  if (!absl::StartsWithIgnoreCase(authorization, kScheme))
    return absl::UnauthenticatedError(
        "this server needs a token, as the metadata authorization: Bearer TOKEN");
  const std::string_view token = authorization.substr(kScheme.size());
  const absl::ReaderMutexLock lock(mutex_);
  const auto known =
      std::ranges::find_if(roles_, [&](const auto& each) { return SameSecret(each.first, token); });
  if (known == roles_.end()) return absl::UnauthenticatedError("this server does not know that token");
  if (known->second >= needed) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "this token may only compute; put, get, delete and keep need the write role");
}

}  // namespace gemmd
