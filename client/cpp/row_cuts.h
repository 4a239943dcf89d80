// Cuts a product with many inline rows into smaller ones, so that several connections can carry it and the
// server can work on some rows while others travel.
#pragma once

#include <cstdint>

#include "client/cpp/client.h"

namespace gemmd {

// The rows in each piece, or product.m if it is to go whole. That follows from the shapes and the kind of
// device alone, because a kernel may sum differently for another number of rows.
int64_t RowsInAPiece(const Operands<Argument>& arguments, const Product& product, bool on_gpu);

// Some rows of a tensor, as a matrix. They must start on a block of its scales.
class RowRange final : public TensorSource {
 public:
  // `whole` must outlive it.
  RowRange(const TensorSource& whole, int64_t first_row, int64_t rows);

  const TensorSpec& spec() const override { return spec_; }
  absl::StatusOr<absl::Cord> Read(Part part, int64_t offset, int64_t bytes) const override;

 private:
  const TensorSource* whole_;
  TensorSpec spec_;
  PerPart<int64_t> starts_;
};

}  // namespace gemmd
