// What the RPC adapters work with.
#pragma once

#include "kernels/registry.h"
#include "server/engine/engine.h"
#include "server/engine/planner.h"
#include "server/rpc/call_gate.h"
#include "server/store/tensor_store.h"

namespace gemmd {

struct Backend {
  Resources& resources;
  const Registry& registry;
  Planner& planner;
  TensorStore& store;
  Engine& engine;
  Metrics& metrics;
  CallGate& gate;
};

}  // namespace gemmd
