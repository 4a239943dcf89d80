#include "tensor/checkpoint/repack.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "tensor/quantize.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

constexpr uint32_t kLowNibbles = 0x0f0f0f0f;
constexpr uint32_t kOnes = 0x11111111;

// Files do not promise to align their arrays.
uint32_t Word(const uint8_t* words, int64_t index) {
  uint32_t word = 0;
  std::memcpy(&word, words + index * sizeof(word), sizeof(word));
  return word;
}

// Each row of `array` gives `made_bytes` bytes through `convert(from, to)`, which returns a Status.
template <typename Convert>
PartReader ByRows(FileArray array, int64_t made_bytes, Convert convert) {
  return [=, array = std::move(array)](int64_t offset, int64_t bytes) -> absl::StatusOr<absl::Cord> {
    const int64_t saved_bytes = ByteCount(array.spec().dtype, array.spec().columns());
    const int64_t first = offset / made_bytes;
    const int64_t rows = CeilDiv(offset + bytes, made_bytes) - first;
    ABSL_ASSIGN_OR_RETURN(absl::Cord saved,
                          array.Read(Part::kValues, first * saved_bytes, rows * saved_bytes));
    const auto* from = reinterpret_cast<const uint8_t*>(saved.Flatten().data());
    std::string made(rows * made_bytes, '\0');
    auto* to = reinterpret_cast<uint8_t*>(made.data());
    for (int64_t row = 0; row < rows; ++row)
      ABSL_RETURN_IF_ERROR(convert(from + row * saved_bytes, to + row * made_bytes));
    return absl::Cord(std::move(made)).Subcord(offset - first * made_bytes, bytes);
  };
}

constexpr uint8_t Unsigned(uint8_t signed_value) { return signed_value + kInt4DefaultZero; }

absl::Status CheckInt4Range(const uint8_t* values, int64_t count) {
  uint8_t bits = 0;
  for (int64_t i = 0; i < count; ++i) bits |= Unsigned(values[i]);
  return bits < 16 ? absl::OkStatus()
                   : Invalid("it is said to have 4 bits, but holds a value outside -8 to 7");
}

// The following two are written so that the compiler uses vector instructions.

// Deals `count` words out, byte by byte, to four rows.
void DealBytes(const uint32_t* __restrict words, int64_t count, uint8_t* __restrict first,
               uint8_t* __restrict second, uint8_t* __restrict third, uint8_t* __restrict fourth) {
  for (int64_t i = 0; i < count; ++i) {
    first[i] = words[i];
    second[i] = words[i] >> 8;
    third[i] = words[i] >> 16;
    fourth[i] = words[i] >> 24;
  }
}

// Two words hold two neighbouring inputs of eight outputs, which make one canonical byte in each of eight
// rows.
void SpreadPairs(const uint8_t* words, int64_t pairs, const NibbleOrder& order, uint8_t* to,
                 int64_t row_bytes) {
  constexpr int64_t kRun = 256;
  std::array<uint32_t, kRun> even;
  std::array<uint32_t, kRun> odd;
  for (int64_t first = 0; first < pairs; first += kRun) {
    const int64_t count = std::min(kRun, pairs - first);
    for (int64_t i = 0; i < count; ++i) {
      const uint32_t low = Word(words, 2 * (first + i));
      const uint32_t high = Word(words, 2 * (first + i) + 1);
      even[i] = (low & kLowNibbles) | (high & kLowNibbles) << 4;
      odd[i] = (low >> 4 & kLowNibbles) | (high & ~kLowNibbles);
    }
    const auto row = [&](int nibble) { return to + order[nibble] * row_bytes + first; };
    DealBytes(even.data(), count, row(0), row(2), row(4), row(6));
    DealBytes(odd.data(), count, row(1), row(3), row(5), row(7));
  }
}

}  // namespace

PartReader AsSaved(FileArray array) {
  return [array = std::move(array)](int64_t offset, int64_t bytes) {
    return array.Read(Part::kValues, offset, bytes);
  };
}

PartReader ValuesPackedAlongK(FileArray words, int64_t k) {
  if (k % 8 == 0) return AsSaved(std::move(words));
  const int64_t row_bytes = ByteCount(DType::kInt4, k);
  return ByRows(std::move(words), row_bytes, [=](const uint8_t* from, uint8_t* to) {
    std::copy_n(from, row_bytes, to);
    if (k % 2 == 1) to[k / 2] &= 15;
    return absl::OkStatus();
  });
}

PartReader ValuesPackedAlongN(FileArray words, NibbleOrder order) {
  const int64_t k = words.spec().columns();
  const int64_t row_bytes = ByteCount(DType::kInt4, k);
  return ByRows(std::move(words), 8 * row_bytes, [=](const uint8_t* from, uint8_t* to) {
    SpreadPairs(from, k / 2, order, to, row_bytes);
    if (k % 2 == 1) {
      const std::array<uint32_t, 2> last = {Word(from, k - 1), 0};
      SpreadPairs(reinterpret_cast<const uint8_t*>(last.data()), 1, order, to + k / 2, row_bytes);
    }
    return absl::OkStatus();
  });
}

PartReader UnpackedValues(FileArray bytes) {
  const int64_t k = bytes.spec().columns();
  return ByRows(std::move(bytes), ByteCount(DType::kInt4, k), [k](const uint8_t* from, uint8_t* to) {
    const int64_t pairs = k / 2;
    for (int64_t i = 0; i < pairs; ++i) to[i] = Unsigned(from[2 * i]) | Unsigned(from[2 * i + 1]) << 4;
    if (k % 2 == 1) to[pairs] = Unsigned(from[k - 1]);
    return CheckInt4Range(from, k);
  });
}

PartReader ZerosPackedAlongN(FileArray words, NibbleOrder order, ZeroOffset offset) {
  const int64_t groups = words.spec().columns();
  const uint32_t word_offset = offset == ZeroOffset::kWholeWord ? kOnes : 0;
  const uint32_t nibble_offset = offset == ZeroOffset::kEachNibble ? 1 : 0;
  return ByRows(std::move(words), 8 * groups, [=](const uint8_t* from, uint8_t* to) {
    for (int nibble = 0; nibble < 8; ++nibble) {
      uint8_t* row = to + order[nibble] * groups;
      for (int64_t group = 0, count = groups; group < count; ++group)
        row[group] = (((Word(from, group) + word_offset) >> 4 * nibble) + nibble_offset) & 15;
    }
    return absl::OkStatus();
  });
}

PartReader UnpackedZeros(FileArray bytes) {
  const int64_t groups = bytes.spec().columns();
  return ByRows(std::move(bytes), groups, [groups](const uint8_t* from, uint8_t* to) {
    std::transform(from, from + groups, to, Unsigned);
    return CheckInt4Range(from, groups);
  });
}

}  // namespace gemmd
