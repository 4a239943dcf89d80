#include "client/cli/load/load.h"

#include <array>

#include "absl/strings/str_cat.h"

namespace gemmd::load {

std::string_view Name(Transport transport) {
  constexpr std::array kNames = {"unary", "stream", "bundles", "client"};
  return kNames[static_cast<size_t>(transport)];
}

std::string Load::Label() const {
  if (rate >= 1000) return absl::StrCat(static_cast<int64_t>(rate), "/s");
  if (rate > 0) return absl::StrCat(rate, "/s");
  return absl::StrCat(callers, IsStream(transport) ? " stream" : " caller", callers == 1 ? "" : "s",
                      window == 1 ? "" : absl::StrCat(" x ", window));
}

Load ShareOf(const Load& load, int index, int count) {
  // Rate and requests follow the callers, so that every caller has the same work.
  const auto callers_before = [&](int thread) { return load.callers * thread / count; };
  const auto requests_before = [&](int thread) {
    const int callers = callers_before(thread);
    return load.requests / load.callers * callers + load.requests % load.callers * callers / load.callers;
  };
  Load share = load;
  share.callers = callers_before(index + 1) - callers_before(index);
  share.rate = load.rate * share.callers / load.callers;
  share.requests = requests_before(index + 1) - requests_before(index);
  return share;
}

}  // namespace gemmd::load
