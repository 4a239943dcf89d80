// The command-line flags that `gemmd --weights` and `gemmctl put` share.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "tensor/checkpoint/checkpoint.h"

namespace gemmd {

inline CLI::Option* AddDTypeOption(CLI::App& app, const std::string& name, std::optional<DType>& dtype,
                                   const std::string& help) {
  return app
      .add_option_function<std::string>(
          name, [&dtype](const std::string& text) { dtype = ParseDType(text).value(); }, help)
      ->check([](const std::string& text) { return std::string(ParseDType(text).status().message()); })
      ->type_name("TYPE");
}

inline std::vector<CLI::Option*> AddCheckpointFlags(CLI::App& app, CheckpointOptions& options) {
  return {
      app.add_option("--tensor", options.patterns,
                     "Load only layers like this name or glob, with their biases; may be repeated")
          ->allow_extra_args(false),
      app.add_option("--exclude", options.excluded, "Leave out layers like this; may be repeated")
          ->allow_extra_args(false),
      AddDTypeOption(app, "--store-as", options.store_as,
                     "Quantize matrices to int4 or float8_e4m3fn, or round them to a float type"),
      app.add_option("--group-size", options.group_size,
                     "For int4: 32, 64, a multiple of 128 (the default), or 0 for the whole row"),
      app.add_flag(
          "--conv1d,!--no-conv1d", options.conv1d,
          "Whether c_attn, c_fc and c_proj are saved as K x N, as in GPT-2; by default config.json says"),
  };
}

}  // namespace gemmd
