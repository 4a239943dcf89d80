// Requests in protobuf's text format, for tests that go around our client.
#pragma once

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/strings/str_cat.h"

namespace gemmd {

template <typename Message>
Message Parse(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

inline std::string Column(int rows) {
  return absl::StrCat("tensor { dtype: DATA_TYPE_FLOAT32 shape: [", rows, ", 1] data: '",
                      std::string(4L * rows, '0'), "' }");
}
inline std::string OuterProduct(int size) {
  return absl::StrCat("transpose_b: true a { ", Column(size), " } b { ", Column(size), " }");
}

inline std::string Doubling(int number) {
  return absl::StrCat("a { tensor { shape: 1 values: ", number, " } } b { tensor { shape: 1 values: 2 } }");
}

}  // namespace gemmd
