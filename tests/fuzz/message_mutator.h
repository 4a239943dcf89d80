// Random changes to a protobuf message that leave it one of its type.
#pragma once

#include <google/protobuf/message.h>

#include <random>
#include <vector>

namespace gemmd {

// `root`, and every message within it.
std::vector<google::protobuf::Message*> MessagesIn(google::protobuf::Message& root);

// Sets, adds, copies or removes one field, anywhere within `root`.
void Mutate(google::protobuf::Message& root, std::minstd_rand& random);

}  // namespace gemmd
