// The command line of gemmctl load.
#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/load/sweep.h"
#include "client/cli/load/target_builder.h"

namespace gemmd::load {

struct Flags {
  Recipe recipe;
  std::vector<std::string> mix;  // Each changes `recipe` into one kind of request.
  std::optional<Transport> transport;
  Load load = {.callers = 16, .warm_up = absl::Milliseconds(200)};
  Sweep sweep;
  std::string json_path;
  std::string html_path;

  absl::StatusOr<std::vector<Recipe>> Recipes() const;
  absl::StatusOr<std::vector<Load>> Loads() const;
};

// `flags` must outlive the parsing.
void DeclareFlags(CLI::App& command, Flags& flags);

}  // namespace gemmd::load
